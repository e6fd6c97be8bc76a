"""Ridge and least squares for wide data, through the n × n matrix `K = AAᵀ`.

The light columns' coefficients are `Aᵀ(K + α)⁻¹e`, where e is what the heavy ones leave of the
target. Heavy columns are those penalised so little that they would drown the others in K.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._backends import Array, Backend, Floats
from .._data import fold_blocks
from .design import Design
from .inverse import penalised_whitener, safe_inverse_root
from .penalty import HEAVIEST
from .standardise import Standardised

_HEAVY = 100
# Eigenvalues under this share of the largest are found again, from the rows.
_WEAK = 1e-6
_MOST_READS = 4
_MOST_INFLATION = 1e6


class _Resolvent(NamedTuple):
    """`(K + α)⁻¹ = basis · diag(gains) · basisᵀ`."""

    basis: Array
    gains: Array
    real_gains: Array
    """The same, but 0 in directions that are only rounding."""


class Dual:
    """Minimises `‖RW − C‖² + α·‖roots · W‖²`.

    `null` is a unit vector that is known to be at right angles to every column.
    """

    def __init__(
        self, problem: Standardised, roots: Floats, backend: Backend, null: Floats | None = None
    ) -> None:
        self.problem, self.backend, self._null = problem, backend, null
        n_rows = problem.rows.shape[0]
        rank = n_rows - (null is not None)
        ordered = np.sort(roots[problem.usable])
        # In these units, enough columns have a norm of 1 or more to span the rows.
        spanning = np.concat([ordered[rank - 1 :], ordered[-1:]])
        self._unit = float(next(iter(spanning[spanning > 0]), 1.0))
        roots = roots / self._unit
        is_heavy = problem.usable & (roots * _HEAVY < 1)
        # A heavy coefficient is the sum of a light one and a rest, whose 1/root² add up to its own.
        self._heavy, heavy_roots = np.flatnonzero(is_heavy), roots[is_heavy]
        self._heavy_roots = heavy_roots / np.sqrt(1 - heavy_roots**2)
        self._reach = np.where(is_heavy, 1.0, np.where(problem.usable, 1 / roots, 0.0))
        self._light = Design.of(problem.rows, problem.to_coef * self._reach, backend)
        self._rounding = np.zeros(len(roots))
        self._rounding[problem.usable] = problem.rounding
        self._C = backend.asarray(problem.C)
        self.rank = n_rows

    def coefs(self, alphas: Floats, *, once: bool = False) -> Floats:
        """Of shape (alphas, p, k). With `once`, this is the only alpha, so Cholesky is quicker."""
        backend, xp, light, k = self.backend, self.backend.xp, self._light, self._C.shape[1]
        scaled = list(map(self._scaled, alphas))
        resolvents = [(once and self._factored(a)) or self._spectral(a) for a in scaled]
        heavy, left, _ = zip(*map(self._fit_heavy, resolvents), strict=True)
        # The alphas stand side by side, so that each product reads the rows once.
        basis, alpha = resolvents[0].basis, backend.asarray(np.repeat(scaled, k))
        gains = xp.repeat(xp.concat([it.real_gains for it in resolvents], axis=1), k, axis=1)
        residual = xp.concat(left, axis=1)
        dual = basis @ (gains * (basis.mT @ residual))
        Z = light.transposed_times(dual)
        # One refinement doubles the correct digits.
        residual -= light.times(Z) + alpha * dual
        Z += light.transposed_times(basis @ (gains * (basis.mT @ residual)))
        W = backend.to_numpy(Z) * self._reach[:, None]
        W[self._heavy] += backend.to_numpy(xp.concat(heavy, axis=1))
        W *= self.problem.to_coef[:, None]
        return np.asarray(W.reshape(len(W), -1, k).swapaxes(0, 1))

    def left_out_errors(self, alpha: float) -> Floats:
        """Each target's root mean squared error when each row is left out of the fit in turn.

        That error is `(PC)ᵢ / Pᵢᵢ` for `P = (1 − hat) / α`, which does not cancel as α nears 0.
        """
        backend, xp, alpha = self.backend, self.backend.xp, self._scaled(alpha)
        basis, gains, _ = resolvent = self._spectral(alpha)
        _, left, spanned = self._fit_heavy(resolvent)
        spanned = basis @ (xp.sqrt(gains) * spanned)
        diagonal = self._squared_basis @ gains - xp.sum(spanned * spanned, axis=1, keepdims=True)
        if self._null is not None:
            diagonal -= backend.asarray(self._null[:, None] ** 2) / (self._lift + alpha)
        y_scale = self.problem.y_scale
        errors = basis @ (gains * (basis.mT @ left)) / diagonal / backend.asarray(y_scale)
        return np.asarray(np.sqrt(backend.to_numpy(xp.sum(errors * errors, axis=0))) * y_scale)

    def _scaled(self, alpha: float) -> float:
        return float(min(np.sqrt(alpha) * self._unit, HEAVIEST) ** 2)

    def _fit_heavy(self, resolvent: _Resolvent) -> tuple[Array, Array, Array]:
        """Their coefficients, what they leave of C, and the directions in which they take it."""
        backend, xp, C = self.backend, self.backend.xp, self._C
        if not len(self._heavy):
            return C[:0, :], C, C[:, :0]
        basis, root_gains = resolvent.basis, xp.sqrt(resolvent.gains)
        H = root_gains * (basis.mT @ self._heavy_columns)
        norms = xp.linalg.vector_norm(H, axis=0)
        roots, rounding = map(backend.asarray, (self._heavy_roots, self._rounding[self._heavy]))
        P = penalised_whitener(H / norms, roots / norms, rounding, backend) / norms[:, None]
        spanned = H @ P
        W = P @ (spanned.mT @ (root_gains * (basis.mT @ C)))
        return W, C - self._heavy_columns @ W, spanned

    @cached_property
    def _heavy_columns(self) -> Array:
        problem, heavy = self.problem, self._heavy
        columns = Design.of(problem.rows[:, heavy], problem.to_coef[heavy], self.backend)
        return columns.columns(slice(None))

    def _factored(self, alpha: float) -> _Resolvent | None:
        backend, xp = self.backend, self.backend.xp
        identity = xp.eye(self._K.shape[0], dtype=xp.float64, device=backend.device)
        root = safe_inverse_root(self._K + alpha * identity, backend, _MOST_INFLATION)
        noise = float(np.sum((self._rounding * self._reach) ** 2))
        if root is None or not noise * xp.sum(root * root) < 1:
            return None
        return _Resolvent(root, ones := xp.ones_like(root[:, :1]), ones)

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
        rounding = self._rounding * self._reach
        q, least = K.shape[0], float(rounding[rounding > 0].min(initial=np.inf)) ** 2
        for _ in range(_MOST_READS):
            largest = float(values[q - 1])
            if largest < least or not (q := int(xp.count_nonzero(values[:q] < _WEAK * largest))):
                break
            values[:q], rotation = xp.linalg.eigh(self._outer(vectors[:, :q]))
            vectors[:, :q] = vectors[:, :q] @ rotation
        # The rule for the rank of tall data: a direction v is null if σ ≤ Σ rounding·|v|.
        real = values > float(np.sum(rounding**2))
        if q := K.shape[0] - int(xp.count_nonzero(real)):
            sized = xp.abs(self._light.transposed_times(vectors[:, :q]))
            real[:q] = values[:q] > xp.maximum(backend.asarray(rounding) @ sized, 0.0)
            real[:q] &= values[:q] > least
        self.rank = int(xp.count_nonzero(real))
        return values, vectors, real

    def _outer(self, rotation: Array | None) -> Array:
        """`BBᵀ` for `B = rotationᵀA`, from a block of columns at a time."""
        n_rows, p = self._light.shape

        def product(columns: slice) -> Array:
            if rotation is None:
                return self._light.outer(columns)
            block = rotation.mT @ self._light.columns(columns)
            return block @ block.mT

        least = min(2 * n_rows, 4096)
        return fold_blocks(product, _add_into, p, 8 * n_rows, self.backend, least_rows=least)


def _add_into(total: Array, part: Array) -> Array:
    total += part
    return total
