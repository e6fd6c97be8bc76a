"""Ridge and least squares from products with the rows alone, as sparse data needs."""

from functools import partial

import numpy as np

from .._backends import Array, Backend, Floats
from .conjugate_gradients import conjugate_gradients
from .design import Design
from .solution import Steps
from .standardise import Standardised

# Of the standardised normal equations' residual, as a share of its first value.
_TOLERANCE = 1e-12
_MOST_STEPS = 5000
# Standardised coefficients this large mean columns so nearly collinear that a small residual no
# longer shows them to have six digits.
_MOST_CANCELLING = 1e4
_EPS = float(np.finfo(np.float64).eps)
_BATCH_VALUES = 2**23


def solve_by_iterating(
    problem: Standardised, l2: Floats, backend: Backend, tolerance: float = _TOLERANCE
) -> tuple[Floats, Steps]:
    """Minimise `‖RW − C‖² + Σ l2·W²` for each row of l2. The coefficients are (rows, p, k).

    Starting from zero, the iterates stay in the span of the rows, so they end at the least norm.
    """
    xp, (n_rows, p), k = backend.xp, problem.rows.shape, problem.C.shape[1]
    design = Design.of(problem.rows, problem.to_coef, backend)
    cross = design.transposed_times(backend.asarray(problem.C / problem.y_scale)).mT
    penalties, targets = np.divmod(np.arange(len(l2) * k), k)
    W, excess, n_steps = np.empty((len(targets), p)), np.zeros(len(targets)), 0
    size = max(_BATCH_VALUES // max(n_rows, 8 * p), 1)
    for start in range(0, len(targets), size):
        batch = slice(start, start + size)
        right, extra = backend.take_rows(cross, targets[batch]), l2[penalties[batch]]
        inverse_diagonal = backend.asarray(problem.usable / (1 + extra))
        goal = tolerance * xp.sqrt(backend.row_dots(right, right))
        times = partial(_times, design, backend.asarray(extra))
        result = conjugate_gradients(times, right, inverse_diagonal, goal, _MOST_STEPS, backend)
        W[batch], n_steps = backend.to_numpy(result.solution), max(n_steps, result.n_steps)
        if not result.converged or np.abs(W[batch]).max() > _MOST_CANCELLING:
            doubt = np.abs(backend.to_numpy(result.residual)) + _EPS * np.abs(W[batch])
            excess[batch] = np.sum(np.abs(W[batch]) * doubt, axis=1)
    coef = W.reshape(-1, k, p).mT * problem.to_coef[:, None] * problem.y_scale
    return coef, Steps(n_steps, float(np.max(excess * problem.y_scale[targets] ** 2)))


def _times(design: Design, extra: Array, rows: Array) -> Array:
    return design.normal(rows.mT).mT + extra * rows
