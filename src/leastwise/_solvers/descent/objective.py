"""What the descents minimise, and the coordinates in which they step."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._backends import Array, Backend, Floats
from ..._digest import Centred
from ..history import History
from ..operators import DenseOperator, Operator, operator_of
from ..problem import Units
from ..solution import Convergence, Rank, Solution


@dataclass(frozen=True, eq=False)
class Stepping:
    """θ has a column for each target, in units of `y_scale`.

    Its last row is the prediction at `centre`, and the others are `coef / to_coef`.
    """

    to_coef: Floats
    centre: Floats
    y_scale: Floats

    @classmethod
    def standardised(cls, units: Units, x_mean: Floats, fit_intercept: bool) -> Self:
        return cls(units.to_coef, x_mean * fit_intercept, units.y_scale)

    def history(self, first_step: int, thetas: Floats, losses: Floats) -> History:
        """Consecutive iterates and each target's loss at them, in the user's units."""
        thetas = thetas.mT * self.y_scale[:, None]
        coef = thetas[..., :-1] * self.to_coef
        iteration = np.arange(first_step, first_step + len(thetas))
        return History(iteration, self.loss(losses), coef, thetas[..., -1] - coef @ self.centre)

    def loss(self, losses: Floats) -> Floats:
        """The targets' mean, in the user's units."""
        return np.asarray(np.mean(losses * self.y_scale * self.y_scale, axis=-1))


class Objective(Operator):
    """Each target's mean squared error is `‖Mθ − T‖² + rest`. This is the matrix M.

    It is the centred rows beside a column of zeros, and then a row for the mean prediction.
    """

    def __init__(
        self, rows: Centred, stepping: Stepping, fit_intercept: bool, backend: Backend
    ) -> None:
        self._rows = rows
        self._stepping = stepping
        self._fit_intercept = fit_intercept
        self._backend = backend
        self._top = operator_of(rows, True, stepping.to_coef, backend)
        last = np.append((rows.x_mean - stepping.centre) * stepping.to_coef, fit_intercept)
        self._last, self.shape = backend.asarray(last[None, :]), (len(rows.C) + 1, len(last))
        self.T = backend.asarray(np.vstack([rows.C, rows.y_mean]) / stepping.y_scale)
        self.rest = (rows.rmse / stepping.y_scale) ** 2
        self.matrix: Array | None = None
        """M itself, if it is small enough to form."""
        if isinstance(self._top, DenseOperator):
            top = backend.xp.concat(
                [self._top.formed(), 0 * self.T[1:, :1] if len(rows.C) else self.T[:0, :1]], axis=1
            )
            self.matrix = backend.xp.concat([top, self._last])

    def times(self, W: Array) -> Array:
        if self.matrix is not None:
            return self.matrix @ W
        return self._backend.xp.concat([self._top.times(W[:-1, :]), self._last @ W])

    def transposed_times(self, E: Array) -> Array:
        if self.matrix is not None:
            return self.matrix.mT @ E
        xp, top = self._backend.xp, self._top.transposed_times(E[:-1, :])
        return xp.concat([top, xp.zeros_like(E[:1, :])]) + self._last.mT @ E[-1:, :]

    def fit_of(self, coef: Floats) -> Array:
        """Mθ for these coefficients, with the best intercept if there is one."""
        rows, stepping, backend = self._rows, self._stepping, self._backend
        W = np.divide(coef, stepping.to_coef[:, None], out=np.zeros_like(coef), where=coef != 0)
        mean = rows.y_mean if self._fit_intercept else rows.x_mean @ coef
        top = self._top.times(backend.asarray(W / stepping.y_scale))
        return backend.xp.concat([top, backend.asarray(mean[None, :] / stepping.y_scale)])


def end_of(history: History, rank: Rank, stopped_short: bool, excess_loss: float) -> Solution:
    """The model at the end of a path."""
    convergence = Convergence(int(history.iteration[-1]), stopped_short, excess_loss, history)
    return Solution(history.coef[-1].T.copy(), history.intercept[-1].copy(), rank, convergence)


def diverges(rate: float, stable: float) -> ValueError:
    return ValueError(
        f"learning_rate={rate:g} diverges on this data. "
        f"Use a stable rate such as {stable:.3g}, or 'auto'."
    )
