"""What every solver returns."""

from dataclasses import dataclass

import numpy as np

from .._backends import Floats
from .history import History


@dataclass(frozen=True)
class Rank:
    """How many directions the features span, and which features fall short."""

    value: int
    n_rows: int
    collinear: list[int]
    """Columns that, to within their rounding, are combinations of each other."""
    unresolved: list[int]
    """Columns that vary, but by no more than their rounding."""


@dataclass(frozen=True)
class Descent:
    """How an iterative solver got there."""

    history: History
    stopped_short: bool
    """Whether it ran out of steps before it met a tolerance."""
    excess_loss: float
    """By how much the final mean squared error exceeds the least possible."""

    def solution(self, rank: Rank | None) -> "Solution":
        """The model at the end of the path."""
        coef, intercept = self.history.coef[-1].T.copy(), self.history.intercept[-1].copy()
        return Solution(coef, intercept, rank, self)


@dataclass(frozen=True)
class Steps:
    """How a solver fared that iterates to the exact answer."""

    n_iter: int
    excess_loss: float = 0.0
    """A rough bound, if it stopped short."""

    def __add__(self, other: "Steps") -> "Steps":
        """The worse of both."""
        return Steps(max(self.n_iter, other.n_iter), max(self.excess_loss, other.excess_loss))


@dataclass(frozen=True, eq=False)
class Solution:
    """A model in the user's units."""

    coef: Floats
    """p × k."""
    intercept: Floats
    rank: Rank | None
    descent: Descent | None = None
    steps: Steps | None = None

    @property
    def stopped_short(self) -> bool:
        """Whether it should have been exact, and is not."""
        return self.steps is not None and self.steps.excess_loss > 0

    def __post_init__(self) -> None:
        if not (np.isfinite(self.coef).all() and np.isfinite(self.intercept).all()):
            raise ValueError("The coefficients are too large for float64. Scale X up, or y down.")
