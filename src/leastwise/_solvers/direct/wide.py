"""Least squares and ridge for more columns than rows, through the n × n matrix `K = AAᵀ`.

By the Woodbury identity, `W = Aᵀ(K + α)⁻¹C`. A column that is penalised far less than the others
would drown them in K. Such *nearly free* columns are fitted first, by generalised least squares
with `(K + α)⁻¹` as the weights, and the rest to what they leave of C.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._backends import Array, Backend, Floats
from ..._data import reduce_blocks
from ..._digest import cholesky
from ..penalty import HEAVIEST
from ..problem import Problem
from .base import Direct, Fits
from .inverse import penalised_whitener

# A column is nearly free if the root of its penalty is this many times under the usual.
_NEARLY_FREE = 100
# Eigenvalues under this share of the largest are found again, from the rows.
_WEAK = 1e-6
_MOST_READS = 4
# One step of iterative refinement follows, so K may lose more digits than a Gram matrix may.
_MOST_INFLATION = 1e6


class _Resolvent(NamedTuple):
    """`(K + α)⁻¹ = basis · diag(gains) · basisᵀ`."""

    basis: Array
    gains: Array
    real_gains: Array
    """The same, but 0 in directions that are only rounding."""


class Wide(Direct):
    """`null` is a unit vector that is known to be at right angles to every column."""

    def __init__(
        self, problem: Problem, roots: Floats | None, backend: Backend, null: Floats | None = None
    ) -> None:
        super().__init__(problem, roots, backend)
        units, self._null = problem.units, null
        ordered = np.sort(self.roots[units.usable])
        # In these units, enough columns have a norm of 1 or more to span the rows.
        spanning = np.concat([ordered[len(problem.C) - (null is not None) - 1 :], ordered[-1:]])
        self._unit = float(next(iter(spanning[spanning > 0]), 1.0))
        roots = self.roots / self._unit
        is_free = units.usable & (roots * _NEARLY_FREE < 1)
        # A nearly free coefficient is the sum of two: one with the usual penalty, which goes into
        # K, and one with the rest. Their prior variances, 1 / root², add up to its own.
        self._free, free_roots = np.flatnonzero(is_free), roots[is_free]
        self._free_roots = free_roots / np.sqrt(1 - free_roots**2)
        self._prior_sd = np.where(is_free, 1.0, np.where(units.usable, 1 / roots, 0.0))
        self._A = problem.operator(backend, units.to_coef * self._prior_sd)
        self._rounding = np.where(units.usable, units.rounding, 0.0)
        self._C = backend.asarray(problem.C)

    def fits(self, alphas: Floats) -> Fits:
        backend, xp, A, k = self.backend, self.backend.xp, self._A, self._C.shape[1]
        scaled = list(map(self._scaled, alphas))
        # For one alpha, Cholesky is quicker than an eigendecomposition.
        factored = self._factored(scaled[0]) if len(scaled) == 1 and self._null is None else None
        resolvents = [factored] if factored else list(map(self._spectral, scaled))
        free, left, _ = zip(*map(self._fit_free, resolvents), strict=True)
        # The alphas stand side by side, so that each product reads the rows once.
        basis, alpha = resolvents[0].basis, backend.asarray(np.repeat(scaled, k))
        gains = xp.repeat(xp.concat([it.real_gains for it in resolvents], axis=1), k, axis=1)
        residual = xp.concat(left, axis=1)
        dual = basis @ (gains * (basis.mT @ residual))
        Z = A.transposed_times(dual)
        # One refinement doubles the correct digits.
        residual -= A.times(Z) + alpha * dual
        Z += A.transposed_times(basis @ (gains * (basis.mT @ residual)))
        W = backend.to_numpy(Z) * self._prior_sd[:, None]
        W[self._free] += backend.to_numpy(xp.concat(free, axis=1))
        W *= self.problem.units.to_coef[:, None]
        coefs = W.reshape(len(W), -1, k).swapaxes(0, 1)
        if alphas[0]:
            return Fits(coefs)
        rank = int(xp.count_nonzero(resolvents[0].real_gains))
        return Fits(coefs, rank=rank, collinear=np.flatnonzero(self.problem.units.usable).tolist())

    def left_out_errors(self, alpha: float) -> Floats:
        """Each row's error, times the root of its share, when it is left out of the fit.

        That is `(PC)ᵢ / Pᵢᵢ` for `P = (1 − hat) / α`, which does not cancel as α nears 0.
        """
        backend, xp, alpha = self.backend, self.backend.xp, self._scaled(alpha) or 1e-30
        basis, gains, _ = resolvent = self._spectral(alpha)
        _, left, spanned = self._fit_free(resolvent)
        spanned = basis @ (xp.sqrt(gains) * spanned)
        diagonal = self._squared_basis @ gains - xp.sum(spanned * spanned, axis=1, keepdims=True)
        if self._null is not None:
            diagonal -= backend.asarray(self._null[:, None] ** 2) / (self._lift + alpha)
        return np.asarray(backend.to_numpy(basis @ (gains * (basis.mT @ left)) / diagonal))

    def _scaled(self, alpha: float) -> float:
        return float(min(np.sqrt(alpha / self.problem.rows.weight) * self._unit, HEAVIEST) ** 2)

    def _fit_free(self, resolvent: _Resolvent) -> tuple[Array, Array, Array]:
        """The nearly free coefficients, what they leave of C, and the directions that they span."""
        backend, xp, C = self.backend, self.backend.xp, self._C
        if not len(self._free):
            return C[:0, :], C, C[:, :0]
        basis, root_gains = resolvent.basis, xp.sqrt(resolvent.gains)
        H = root_gains * (basis.mT @ self._free_columns)
        norms = xp.linalg.vector_norm(H, axis=0)
        roots, rounding = map(backend.asarray, (self._free_roots, self._rounding[self._free]))
        P, spanned = penalised_whitener(H / norms, roots / norms, rounding, backend)
        P = P / norms[:, None]
        spanned = H @ P if spanned is None else spanned
        W = P @ (spanned.mT @ (root_gains * (basis.mT @ C)))
        return W, C - self._free_columns @ W, spanned

    @cached_property
    def _free_columns(self) -> Array:
        return self.problem.operator(self.backend).restricted(self._free).formed()

    def _factored(self, alpha: float) -> _Resolvent | None:
        backend, xp = self.backend, self.backend.xp
        identity = xp.eye(self._K.shape[0], dtype=xp.float64, device=backend.device)
        factor = cholesky(self._K + alpha * identity, backend)
        if factor is None or not factor.inflation.max() <= _MOST_INFLATION:
            return None
        root = factor.inverse.mT
        noise = float(np.sum((self._rounding * self._prior_sd) ** 2))
        ones = xp.ones_like(root[:, :1])
        return _Resolvent(root, ones, ones) if noise * xp.sum(root * root) < 1 else None

    def _spectral(self, alpha: float) -> _Resolvent:
        xp, (values, vectors, real) = self.backend.xp, self._spectrum
        gains = 1 / (xp.where(real, values, 0.0) + alpha)
        return _Resolvent(vectors, gains[:, None], xp.where(real, gains, 0.0)[:, None])

    @cached_property
    def _K(self) -> Array:
        return self._outer(None)

    @cached_property
    def _lift(self) -> float:
        return float(self.backend.xp.mean(self.backend.xp.linalg.diagonal(self._K))) or 1.0

    @cached_property
    def _squared_basis(self) -> Array:
        return self._spectrum[1] ** 2

    @cached_property
    def _spectrum(self) -> tuple[Array, Array, Array]:
        """The eigenvalues and eigenvectors of K, and which are more than rounding."""
        backend, xp, K = self.backend, self.backend.xp, self._K
        if self._null is not None:  # an eigenvalue of its own keeps it out of the weak ones
            null = backend.asarray(self._null[:, None])
            K = K + self._lift * null * null.mT
        values, vectors = xp.linalg.eigh(K)
        rounding = self._rounding * self._prior_sd
        q = K.shape[0]
        least = float(rounding[rounding > 0].min(initial=np.inf)) ** 2
        for _ in range(_MOST_READS):
            largest = float(values[q - 1])
            if largest < least or not (q := int(xp.count_nonzero(values[:q] < _WEAK * largest))):
                break
            values[:q], rotation = xp.linalg.eigh(self._outer(vectors[:, :q]))
            vectors[:, :q] = vectors[:, :q] @ rotation
        # The rule for the rank of tall data: a direction v is null if σ ≤ Σ rounding·|v|.
        real = values > float(np.sum(rounding**2))
        if q := K.shape[0] - int(xp.count_nonzero(real)):
            sized = xp.abs(self._A.transposed_times(vectors[:, :q]))
            real[:q] = values[:q] > xp.maximum(backend.asarray(rounding) @ sized, 0.0)
            real[:q] &= values[:q] > least
        return values, vectors, real

    def _outer(self, rotation: Array | None) -> Array:
        """`BBᵀ` for `B = rotationᵀA`, from a block of columns at a time."""
        n_rows, p = self._A.shape

        def product(columns: slice) -> Array:
            if rotation is None:
                return self._A.restricted(columns).outer()
            block = rotation.mT @ self._A.restricted(columns).formed()
            return block @ block.mT

        least = min(2 * n_rows, 4096)
        return reduce_blocks(product, _add_into, p, 8 * n_rows, self.backend, least_rows=least)


def _add_into(total: Array, part: Array) -> Array:
    total += part
    return total
