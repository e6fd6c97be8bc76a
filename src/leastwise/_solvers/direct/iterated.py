"""Least squares and ridge from products with the rows alone, by conjugate gradients.

The equations are `(AᵀA + α·diag(roots²))·W = AᵀC`, preconditioned by their diagonal. From zero, the
iterates stay in the span of the rows, so least squares ends at the solution of least norm.
"""

from functools import partial

import numpy as np

from ..._backends import Array, Floats
from ..._tuning import TUNING
from ..conjugate_gradients import conjugate_gradients
from ..operators import Operator
from ..solution import Convergence
from .base import Direct, Fits

# Of the residual, as a share of its first value. A path's fits only give scores.
_TOLERANCE, _PATH_TOLERANCE = 1e-12, 1e-9
# Standardised coefficients this large mean columns so nearly collinear that a small residual no
# longer shows them to have six digits.
_MOST_CANCELLING = 1e4
_EPS = float(np.finfo(np.float64).eps)
_BATCH_VALUES = 2**23


class Iterated(Direct):
    def fits(self, alphas: Floats) -> Fits:
        problem = self.problem
        backend = self.backend
        xp = self.backend.xp
        units = self.problem.units
        operator, k = problem.operator(backend), len(units.y_scale)
        cross = operator.transposed_times(backend.asarray(problem.C / units.y_scale)).mT
        each_alpha, targets = np.divmod(np.arange(len(alphas) * k), k)
        (n_rows, p), convergence = operator.shape, Convergence()
        W = np.empty((len(targets), p))
        size = max(_BATCH_VALUES // max(n_rows, 8 * p), 1)
        for start in range(0, len(targets), size):
            batch = slice(start, start + size)
            right = backend.take_rows(cross, targets[batch])
            extra = self.scaled_roots(alphas[each_alpha[batch], None]) ** 2
            share = _TOLERANCE if len(alphas) == 1 else _PATH_TOLERANCE
            result = conjugate_gradients(
                partial(_times, operator, backend.asarray(extra)),
                right,
                backend.asarray(units.usable / (1 + extra)),
                share * xp.sqrt(backend.row_dots(right, right)),
                TUNING.most_iterations,
                backend,
            )
            W[batch], excess = backend.to_numpy(result.solution), 0.0
            if failed := not result.converged or np.abs(W[batch]).max() > _MOST_CANCELLING:
                doubt = np.abs(backend.to_numpy(result.residual)) + _EPS * np.abs(W[batch])
                excess = np.max(
                    np.sum(np.abs(W[batch]) * doubt, axis=1) * units.y_scale[targets[batch]] ** 2
                )
            convergence += Convergence(result.n_steps, bool(failed), float(excess))
        return Fits(W.reshape(-1, k, p).mT * units.to_coef[:, None] * units.y_scale, convergence)


def _times(operator: Operator, extra: Array, rows: Array) -> Array:
    return operator.normal(rows.mT).mT + extra * rows
