"""Estimators whose solver needs only a digest of the rows."""

from abc import abstractmethod
from collections.abc import Callable
from typing import TypeAlias

from .._backends import Backend
from .._digest import Digest, digest_dataset
from .._solvers import Solution
from .base import Fitter, LinearModel

Solver: TypeAlias = Callable[[Digest, Backend], Solution]


class DigestModel(LinearModel):
    """A subclass holds the parameters, and says which solver they select."""

    @abstractmethod
    def _solver(self) -> Solver:
        """Check the parameters, and bind them to a solver."""

    def _fitter(self) -> Fitter:
        solve = self._solver()
        return lambda data, backend: (solve(digest_dataset(data, backend), backend), {})
