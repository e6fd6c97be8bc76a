"""The direct solver. A digest holds the normal equations factored, as `RᵀR W = RᵀC`."""

import numpy as np

from .._backends import Array, Backend
from .._digest import Digest, compress
from .solution import Rank, Solution
from .standardise import standardise


def solve_normal_equations(digest: Digest, backend: Backend, *, fit_intercept: bool) -> Solution:
    """The least-squares model of least norm in standardised units."""
    with backend.activate(digest.R.shape[1]):
        problem = standardise(digest, fit_intercept)
        R, C = problem.R, problem.C
        if R.shape != digest.R.shape:
            R, C, _ = compress(R, C)
        R, C, rounding = map(backend.asarray, (R, C, problem.rounding))
        W, rank, collinear = _solve(R, C, rounding, backend)
        coef = problem.coef(backend.to_numpy(W))
        intercept = digest.intercept(coef) if fit_intercept else np.zeros(coef.shape[1])
    unresolved = np.flatnonzero(~problem.usable & (problem.scale > 0))
    collinear = np.flatnonzero(problem.usable)[collinear].tolist()
    return Solution(coef, intercept, Rank(rank, digest.n_rows, collinear, unresolved.tolist()))


def _solve(R: Array, C: Array, rounding: Array, backend: Backend) -> tuple[Array, int, list[int]]:
    """The coefficients, the rank and the collinear columns."""
    xp = backend.xp
    n_rows, p = R.shape
    if p == 0:
        return C, 0, []
    if n_rows == p and _is_far_from_singular(R, rounding, backend):
        return backend.solve_triangular(R, C, lower=False), p, []

    # In these units rounding moves each column by up to 1, and so Rv by up to ‖v‖₁.
    _, singular_values, directions = xp.linalg.svd(R / rounding, full_matrices=False)
    real = singular_values > xp.sum(xp.abs(directions), axis=1)
    (kept,) = xp.nonzero(real)
    rank = kept.shape[0]
    if rank == p:
        return backend.solve_triangular(R, C, lower=False), p, []
    if rank == 0:
        return xp.zeros((p, C.shape[1]), dtype=C.dtype, device=backend.device), 0, list(range(p))

    # The answer of least norm lies in the span of the rows.
    basis, _ = xp.linalg.qr((xp.take(directions, kept, axis=0) * rounding).mT)
    Q, triangle = xp.linalg.qr(R @ basis)
    W = basis @ backend.solve_triangular(triangle, Q.mT @ C, lower=False)
    # A column is collinear if more of it lies outside that span than rounding explains.
    outside = 1 - xp.sum(basis * basis, axis=1)
    noise = 1e-12 + xp.sum(outside * rounding**2) / (p - rank)
    collinear = outside > xp.minimum(noise, xp.max(outside) / 100)
    return W, rank, np.flatnonzero(backend.to_numpy(collinear)).tolist()


def _is_far_from_singular(R: Array, rounding: Array, backend: Backend) -> bool:
    """A test that spares most problems the SVD: `1/σ ≤ ‖R⁻¹‖_F`, and `‖v‖₁ ≤ √p`."""
    xp, p = backend.xp, R.shape[0]
    if not xp.all(xp.abs(xp.linalg.diagonal(R)) > rounding):
        return False
    inverse = backend.invert_triangular(R, lower=False) * rounding[:, None]
    return bool(p * xp.sum(inverse * inverse) < 1)
