"""What the direct solvers share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._backends import Backend, Floats
from ..._digest import Centred
from ..operators import root_mean_squared_errors
from ..penalty import HEAVIEST
from ..problem import Problem
from ..solution import Convergence

_BATCH_VALUES = 2**23


class Fits(NamedTuple):
    coefs: Floats
    """Of shape (alphas, p, k), in the user's units."""
    convergence: Convergence = Convergence()
    rank: int | None = None
    """This and the next are for least squares."""
    collinear: Sequence[int] = ()


class Direct(ABC):
    """Minimises `Σ weight·error² + alpha·‖roots · W‖²`, for standardised coefficients W.

    Without `roots` it is for least squares, in which the W of least norm settles any tie.
    """

    def __init__(self, problem: Problem, roots: Floats | None, backend: Backend) -> None:
        self.problem, self.backend = problem, backend
        self.roots = problem.units.usable.astype(np.float64) if roots is None else roots

    @abstractmethod
    def fits(self, alphas: Floats) -> Fits:
        """The alphas are sorted and over 0 or, for least squares, a single 0."""

    def errors(self, alphas: Floats, held_out: Centred) -> tuple[Floats, Convergence]:
        """Each alpha's root mean squared error for each target."""
        problem, errors, convergence = self.problem, [], Convergence()
        size = _BATCH_VALUES // (max(len(held_out.C), len(self.roots)) * problem.C.shape[1]) + 1
        for start in range(0, len(alphas), size):
            fits = self.fits(alphas[start : start + size])
            coefs = problem.with_unseen_levels(fits.coefs)
            convergence = convergence + fits.convergence
            errors.append(root_mean_squared_errors(held_out, coefs, problem.intercept(coefs)))
        return np.concat(errors), convergence

    def scaled_roots(self, alphas: Floats | float) -> Floats:
        """Of the penalty on the mean squared error."""
        return np.minimum(np.sqrt(alphas / self.problem.rows.weight) * self.roots, HEAVIEST)
