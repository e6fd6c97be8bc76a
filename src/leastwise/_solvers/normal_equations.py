"""Least squares. A digest holds the normal equations factored, as `RᵀR W = RᵀC`."""

import numpy as np

from .._backends import Backend, Floats
from .._digest import Digest, compress
from .dual import Dual
from .inverse import Inverse, invert
from .iterated import solve_by_iterating
from .solution import Rank, Solution
from .standardise import Standardised, standardise

# Up to this many columns, an SVD of wide data is quick, and names the collinear ones exactly.
_FEW_COLUMNS = 32


def solve_normal_equations(digest: Digest, backend: Backend, *, fit_intercept: bool) -> Solution:
    """The least-squares model of least norm in standardised units."""
    with backend.activate(min(digest.R.shape)):
        problem = standardise(digest, fit_intercept)
        if digest.is_sparse:
            coef, steps = solve_by_iterating(problem, np.zeros((1, len(problem.scale))), backend)
            return Solution(coef[0], problem.intercept(coef[0]), None, steps=steps)
        usable = np.flatnonzero(problem.usable)
        if max(len(problem.C), _FEW_COLUMNS) < len(usable):
            dual = Dual(problem, problem.usable.astype(np.float64), backend)
            coef, rank, collinear = dual.coefs(np.zeros(1), once=True)[0], dual.rank, usable
        else:
            inverse, C = factorise(problem, backend)
            coef = problem.coef(backend.to_numpy(inverse.solve(backend.asarray(C), backend)))
            rank, collinear = inverse.rank, usable[list(inverse.collinear)]
        intercept = problem.intercept(coef)
    unresolved = np.flatnonzero(~problem.usable & (problem.scale > 0)).tolist()
    return Solution(coef, intercept, Rank(rank, digest.n_rows, collinear.tolist(), unresolved))


def factorise(problem: Standardised, backend: Backend) -> tuple[Inverse, Floats]:
    """The inverse of R, and the C that goes with it."""
    R, C = problem.R, problem.C
    if R.shape != problem.digest.R.shape:
        R, C, _ = compress(R, C)
    return invert(backend.asarray(R), backend.asarray(problem.rounding), backend), C
