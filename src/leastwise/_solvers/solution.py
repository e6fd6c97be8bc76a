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


@dataclass(frozen=True, eq=False)
class Solution:
    """A model in the user's units."""

    coef: Floats
    """p × k."""
    intercept: Floats
    rank: Rank | None
    descent: Descent | None = None

    def __post_init__(self) -> None:
        if not (np.isfinite(self.coef).all() and np.isfinite(self.intercept).all()):
            raise ValueError("The coefficients are too large for float64. Scale X up, or y down.")
