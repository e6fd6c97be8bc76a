"""What every solver is, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._backends import Backend, Floats
from .._digest import Centred
from .history import History


@dataclass(frozen=True)
class Convergence:
    """How iterating went. A direct solver counts as one step."""

    n_iter: int = 1
    stopped_short: bool = False
    """Whether it ran out of steps before it met its tolerance."""
    excess_loss: float = 0.0
    """By about how much the mean squared error exceeds the least possible."""
    history: History | None = None

    def __add__(self, other: "Convergence") -> "Convergence":
        """The worse of both."""
        return Convergence(
            max(self.n_iter, other.n_iter),
            self.stopped_short or other.stopped_short,
            max(self.excess_loss, other.excess_loss),
        )


@dataclass(frozen=True)
class Rank:
    """How many directions the features span, and which features fall short."""

    value: int | None = None
    """None with a penalty, or where it was not found."""
    collinear: Sequence[int] = ()
    """Unpenalised features that, to within their rounding, are combinations of each other."""
    unresolved: Sequence[int] = ()
    """Unpenalised features that vary, but by no more than their rounding."""
    absorbed: Sequence[int] = ()
    """Features of which fixed effects leave nothing."""


@dataclass(frozen=True, eq=False)
class Solution:
    """A model in the user's units."""

    coef: Floats
    """p × k, with a row for every level of a category."""
    intercept: Floats
    rank: Rank
    convergence: Convergence = Convergence()

    def __post_init__(self) -> None:
        if not (np.isfinite(self.coef).all() and np.isfinite(self.intercept).all()):
            raise ValueError("The coefficients are too large for float64. Scale X up, or y down.")


@dataclass(frozen=True, eq=False)
class Solver(ABC):
    """A method with its settings, which have been checked."""

    fit_intercept: bool

    @abstractmethod
    def solve(self, rows: Centred, backend: Backend) -> Solution:
        """The caller has activated `backend`."""

    @property
    def has_references(self) -> bool:
        """Whether a level of each category is to be shown as part of the intercept."""
        return False

    @property
    def may_refuse(self) -> bool:
        """Whether more rows of ordinary size could make `solve` raise."""
        return False
