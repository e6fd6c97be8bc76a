"""What the searches for a penalty share: their result, and when a default grid is to grow."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._backends import Backend, Floats
from .._data import Outcome, Source
from .._digest import Centred, Digest
from .._solvers import (
    Convergence,
    LeastSquares,
    Penalty,
    Solution,
    place_for,
    root_mean_squared_errors,
    with_retry,
)
from .folds import Folds, Splitting, read_folds

# A grid grows downwards while its last decade gained more than this share of the error.
_WORTH_A_DECADE = 1e-5
# An exact fit gains for ever, so the error counts as at least this share of y's variance.
_LEAST_ERROR = 1e-4
_SMALLEST_ALPHA = 1e-290


@dataclass(frozen=True, eq=False)
class Choice:
    """The model at the best penalty, and the scores that chose it."""

    rows: Centred
    solution: Solution
    path: Floats | None
    """The coefficients at each alpha, of shape (alphas, p, k)."""
    found: dict[str, object]
    """By the names of fitted attributes."""

    @property
    def convergence(self) -> Convergence:
        return self.solution.convergence


@dataclass(frozen=True, eq=False)
class Search(ABC):
    fit_intercept: bool
    penalty: Penalty

    @abstractmethod
    def _choose(self, folds: Folds, backend: Backend) -> Choice: ...

    def on_folds(self, folds: Folds, backend: Backend) -> Choice:
        place = place_for(folds.total, backend)
        with place.activate(min(len(folds.total.C), folds.total.layout.n_features)):
            return self._choose(folds, place)

    def on_source(self, source: Source, splitting: Splitting) -> Outcome[Choice]:
        first = read_folds(source, splitting)

        def attempt(factored: bool) -> Choice:
            folds = read_folds(source, splitting, factored=True) if factored else first
            return self.on_folds(folds.value, first.backend)

        return first.holding(with_retry(attempt, first.value.total, first.backend))


@dataclass(frozen=True, eq=False)
class Growth:
    """Says whether a default grid should go on to smaller alphas."""

    rows: Centred
    unpenalised: LeastSquares
    backend: Backend

    def is_wanted(
        self, alpha: float, heaviest: float, loss: Floats, a_decade: int, coef: Callable[[], Floats]
    ) -> bool:
        """At the smallest `alpha`, with its `heaviest` standardised penalty and its `coef`.

        `loss` has a row for each alpha. The error can level off for decades while a feature in
        small units is still shut out, or while nearly collinear ones still cannot pull apart.
        """
        last, earlier = loss[-1], loss[max(len(loss) - 1 - a_decade, 0)]
        is_gaining = (earlier - last > _WORTH_A_DECADE * (last + _LEAST_ERROR)) & (
            last <= loss.min(axis=0)
        )
        return alpha > _SMALLEST_ALPHA and bool(
            is_gaining.any() or heaviest > 1 or self._has_more_to_gain(coef)
        )

    def _has_more_to_gain(self, coef: Callable[[], Floats]) -> bool:
        """Whether least squares fits the rows better than `coef` by more than chance would."""
        rows, p = self.rows, self.rows.layout.n_features
        if not isinstance(rows, Digest) or rows.n_rows <= p + 1:
            return False
        loss = self._loss(coef())
        chance = 2 * (p + 1) / (rows.n_rows - p - 1) + _WORTH_A_DECADE

        def exceeds(least: Floats) -> bool:
            return bool(np.any(loss - least > chance * least + _WORTH_A_DECADE * _LEAST_ERROR))

        return exceeds((rows.rmse / self._y_scale) ** 2) and exceeds(self._least_loss)

    def _loss(self, coef: Floats) -> Floats:
        intercept = self.rows.intercept(coef) * self.unpenalised.fit_intercept
        return np.asarray(
            (root_mean_squared_errors(self.rows, coef, intercept) / self._y_scale) ** 2
        )

    @cached_property
    def _y_scale(self) -> Floats:
        return np.where(self.rows.y_sd > 0, self.rows.y_sd, np.inf)

    @cached_property
    def _least_loss(self) -> Floats:
        return self._loss(self.unpenalised.solve(self.rows, self.backend).coef)


def relative_squares(errors: Floats, y_scale: Floats) -> Floats:
    """Squares of root mean squared errors, in units in which they cannot overflow."""
    return np.asarray((errors / y_scale.max()) ** 2)
