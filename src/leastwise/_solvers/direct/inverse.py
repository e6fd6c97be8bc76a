"""Invert a factor as far as its rounding allows."""

from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np

from ..._backends import Array, Backend
from ..._digest import MOST_INFLATION, cholesky


class Inverse(NamedTuple):
    """`R · basis = Q · triangle`. With no `basis` and `Q`, R is `triangle` itself."""

    triangle: Array
    basis: Array | None = None
    """Orthonormal columns that span the rows of R."""
    Q: Array | None = None
    collinear: Sequence[int] = ()

    @property
    def rank(self) -> int:
        return int(self.triangle.shape[0])

    def solve(self, C: Array, backend: Backend) -> Array:
        """The W of least norm that minimises `‖RW − C‖`."""
        W = C if self.Q is None else self.Q.mT @ C
        if self.rank:
            W = backend.solve_triangular(self.triangle, W, lower=False)
        return W if self.basis is None else self.basis @ W

    def whitener(self, backend: Backend) -> Array:
        """P, such that the columns of RP are orthonormal."""
        P = backend.invert_triangular(self.triangle, lower=False) if self.rank else self.triangle
        return P if self.basis is None else self.basis @ P


def invert(R: Array, rounding: Array, backend: Backend) -> Inverse:
    """R is wide or upper triangular. Its columns have norm 1, and are known to `rounding`."""
    xp = backend.xp
    n_rows, p = R.shape
    if p == 0:
        return Inverse(R[:0, :], Q=R)
    if n_rows == p and _is_far_from_singular(R, rounding, backend):
        return Inverse(R)

    is_kept, directions = resolved_directions(R, rounding, xp)
    (kept,) = xp.nonzero(is_kept)
    rank = kept.shape[0]
    if rank == p:
        return Inverse(R)
    if rank == 0:
        return Inverse(R[:0, :0], R[:0, :].mT, R[:, :0], list(range(p)))

    basis, _ = xp.linalg.qr(xp.take(directions, kept, axis=0).mT)
    Q, triangle = xp.linalg.qr(R @ basis)
    collinear = collinear_columns(1 - xp.sum(basis * basis, axis=1), rounding, xp)
    return Inverse(triangle, basis, Q, np.flatnonzero(backend.to_numpy(collinear)).tolist())


def resolved_directions(R: Array, rounding: Array, xp: ModuleType) -> tuple[Array, Array]:
    """Rows that span those of R, or of each R in a stack, and which are more than rounding."""
    # In these units rounding moves each column by up to 1, and so Rv by up to ‖v‖₁.
    units = rounding[..., None, :]
    _, singular_values, directions = xp.linalg.svd(R / units, full_matrices=False)
    return singular_values > xp.sum(xp.abs(directions), axis=-1), directions * units


def collinear_columns(outside: Array, rounding: Array, xp: ModuleType) -> Array:
    """Those with a larger share `outside` the resolved directions than rounding explains."""
    n_lost = xp.sum(outside, axis=-1, keepdims=True)
    noise = 1e-12 + xp.sum(outside * rounding**2, axis=-1, keepdims=True) / n_lost
    return outside > xp.minimum(noise, xp.max(outside, axis=-1, keepdims=True) / 100)


def _is_far_from_singular(R: Array, rounding: Array, backend: Backend) -> bool:
    """A test that spares most problems the SVD: `1/σ ≤ ‖R⁻¹‖_F`, and `‖v‖₁ ≤ √p`."""
    xp, p = backend.xp, R.shape[0]
    if not xp.all(xp.abs(xp.linalg.diagonal(R)) > rounding):
        return False
    inverse = backend.invert_triangular(R, lower=False) * rounding[:, None]
    return bool(p * xp.sum(inverse * inverse) < 1)


def penalised_whitener(
    R: Array, roots: Array, rounding: Array, backend: Backend
) -> tuple[Array, Array | None]:
    """P, such that `PPᵀ` inverts `RᵀR + diag(roots²)`. The columns of R have norm 1.

    Where that is ill-conditioned, multiplying out RP would cancel, so it comes too, from a QR.
    """
    xp, (n_rows, p) = backend.xp, R.shape
    identity = xp.eye(p, dtype=xp.float64, device=backend.device)
    if not p:
        return identity, None
    if xp.max(rounding) * p < 1e-3:
        factor = cholesky(R.mT @ R + identity * roots**2, backend)
        if factor is not None and factor.inflation.max() <= MOST_INFLATION[np.float64]:
            return factor.inverse.mT, None
    norms = xp.sqrt(1 + roots**2)
    Q, triangle = xp.linalg.qr(xp.concat([R, identity * roots]) / norms)
    inverse, fitted = invert(triangle, rounding / norms, backend), Q[:n_rows, :]
    P = inverse.whitener(backend) / norms[:, None]
    return P, fitted if inverse.Q is None else fitted @ inverse.Q
