"""Ridge on one set of rows at many alphas, the last of which may be 0."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from .._backends import Backend, Floats
from .._digest import Centred
from .._solvers import Convergence, Direct, Penalty, Problem, direct_solver

_ALPHAS_AT_ONCE = 1024


class RidgePath:
    def __init__(
        self, rows: Centred, penalty: Penalty, fit_intercept: bool, backend: Backend
    ) -> None:
        self.problem = penalty.problem(rows, fit_intercept)
        self.penalty = penalty
        self.backend = backend
        self.roots = penalty.l2_roots(self.problem)

    def coefs(self, alphas: Floats) -> tuple[Floats, Convergence]:
        """Of shape (alphas, p, k)."""
        fits = [solver.fits(some) for solver, some in self.solvers(alphas)]
        return np.concat([it.coefs for it in fits]), sum(
            (it.convergence for it in fits), Convergence()
        )

    def errors(self, alphas: Floats, held_out: Centred) -> tuple[Floats, Convergence]:
        """Each alpha's root mean squared error for each target."""
        errors, convergences = zip(
            *(it.errors(some, held_out) for it, some in self.solvers(alphas)), strict=True
        )
        return np.concat(errors), sum(convergences, Convergence())

    def solvers(self, alphas: Floats) -> Iterator[tuple[Direct, Floats]]:
        """For falling alphas, a few at a time."""
        positive = alphas[alphas > 0]
        for start in range(0, len(positive), _ALPHAS_AT_ONCE):
            yield self._penalised, positive[start : start + _ALPHAS_AT_ONCE]
        for _ in range(len(alphas) - len(positive)):
            yield (
                self._solver(Problem.of(self.problem.rows, self.problem.fit_intercept), None),
                np.zeros(1),
            )

    def _solver(self, problem: Problem, roots: Floats | None) -> Direct:
        return direct_solver(problem, roots, self.backend)

    @cached_property
    def _penalised(self) -> Direct:
        return self._solver(self.problem, self.roots)
