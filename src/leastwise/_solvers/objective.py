"""What the iterative solvers minimise, and the units in which they step."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._backends import Array, Backend, Floats
from .._digest import Digest, Spread
from .design import Design, Products
from .history import History
from .solution import Solution
from .standardise import column_scales


@dataclass(frozen=True, eq=False)
class Units:
    """θ has a column for each target, in units of `y_scale`.

    Its last row is the prediction at `centre`, and the others are `coef / to_coef`.
    """

    to_coef: Floats
    centre: Floats
    y_scale: Floats

    @classmethod
    def of(cls, spread: Spread, *, fit_intercept: bool, standardize: bool = True) -> Self:
        p = len(spread.eps)
        to_coef, centre = np.ones(p), np.zeros(p)
        if standardize:
            scale, rounding = column_scales(
                spread.sd[:p], spread.mean[:p], spread.eps, fit_intercept
            )
            to_coef = np.where(rounding < 1, 1 / scale, 0.0)
            if fit_intercept:
                centre = spread.mean[:p]
        y_sd, y_size = spread.sd[p:], np.hypot(spread.sd[p:], spread.mean[p:])
        y_scale = np.where(y_sd > np.spacing(y_size), y_sd, np.where(y_size > 0, y_size, 1.0))
        return cls(to_coef, centre, y_scale)

    def history(self, first_step: int, thetas: Floats, losses: Floats) -> History:
        """Consecutive iterates and each target's loss at them, in the user's units."""
        thetas = thetas.mT * self.y_scale[:, None]
        coef = thetas[..., :-1] * self.to_coef
        iteration = np.arange(first_step, first_step + len(thetas))
        return History(iteration, self.loss(losses), coef, thetas[..., -1] - coef @ self.centre)

    def loss(self, losses: Floats) -> Floats:
        """The targets' mean, in the user's units."""
        return np.asarray(np.mean(losses * self.y_scale * self.y_scale, axis=-1))


@dataclass(frozen=True, eq=False)
class Objective:
    """Each target's mean squared error is `‖Mθ − T‖² + rest`, and least at `Mθ = best_fit`."""

    rows: Array
    to_coef: Floats
    last_row: Floats
    """M is `rows · diag(to_coef)` beside a column of zeros, and then this row."""
    T: Floats
    rest: Floats
    best_fit: Floats

    @classmethod
    def of(cls, digest: Digest, best: Solution, units: Units, *, fit_intercept: bool) -> Self:
        best_mean = digest.y_mean if fit_intercept else digest.x_mean @ best.coef
        return cls(
            digest.R,
            units.to_coef,
            last_row=np.r_[(digest.x_mean - units.centre) * units.to_coef, fit_intercept],
            T=np.vstack([digest.C, digest.y_mean]) / units.y_scale,
            rest=(digest.rmse / units.y_scale) ** 2,
            best_fit=np.vstack([digest.R @ best.coef, best_mean]) / units.y_scale,
        )

    def matrix(self, backend: Backend) -> Array:
        """M. For sparse rows, something that multiplies as it does."""
        if isinstance(self.rows, np.ndarray):
            top = np.pad(self.rows * self.to_coef, [(0, 0), (0, 1)])
            return backend.asarray(np.vstack([top, self.last_row]))
        xp, design = backend.xp, Design.of(self.rows, self.to_coef, backend)
        last = backend.asarray(self.last_row[None, :])

        def times(theta: Array) -> Array:
            return xp.concat([design.times(theta[:-1, :]), last @ theta])

        def transposed_times(E: Array) -> Array:
            top = design.transposed_times(E[:-1, :])
            return xp.concat([top, xp.zeros_like(E[:1, :])]) + last.mT @ E[-1:, :]

        return Products(times, transposed_times, (len(self.T), len(self.last_row)))


def diverges(rate: float, stable: float) -> ValueError:
    return ValueError(
        f"learning_rate={rate:g} diverges on this data. "
        f"Use a stable rate such as {stable:.3g}, or 'auto'."
    )
