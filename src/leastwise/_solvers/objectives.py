"""Least squares and ridge: minimise `Σ weight·error² + alpha·Σ factor·coef²`."""

from dataclasses import dataclass, replace

import numpy as np

from .._backends import Backend, Floats
from .._digest import Centred, Digest
from .lasso.path import LassoPath
from .penalty import Penalty
from .problem import Problem
from .route import direct_solver
from .solution import Convergence, Rank, Solution, Solver

NO_PENALTY = np.zeros(1)


@dataclass(frozen=True, eq=False)
class LeastSquares(Solver):
    positive: bool = False

    @property
    def has_references(self) -> bool:
        """With the constraint, the choice of a reference would change the predictions."""
        return not self.positive

    def solve(self, rows: Centred, backend: Backend) -> Solution:
        problem = Problem.of(rows, self.fit_intercept)
        if not self.positive:
            return least_squares(problem, backend)
        rank = Rank(unresolved=problem.units.unresolved())
        if isinstance(rows, Digest):
            if (free := least_squares(problem, backend)).coef.min(initial=0) >= 0:
                return free
            rank = free.rank
        path = LassoPath(problem, Penalty(positive=True).resolved(rows), backend)
        (coef,), convergence = path.solve(NO_PENALTY, l1_ratio=1)
        return Solution(coef, problem.intercept(coef), rank, convergence)


def least_squares(problem: Problem, backend: Backend) -> Solution:
    """Of least norm in standardised units."""
    reduced = problem.without_references() if isinstance(problem.rows, Digest) else problem
    fits = direct_solver(reduced, None, backend).fits(NO_PENALTY)
    coef = fits.coefs[0]
    rank = Rank(fits.rank, fits.collinear, problem.units.unresolved())
    if fits.collinear and reduced is not problem:  # that norm would depend on the references
        coef = direct_solver(problem, None, backend).fits(NO_PENALTY).coefs[0]
    return Solution(coef, problem.intercept(coef), rank, fits.convergence)


def rank_of_unpenalised(problem: Problem, weights: Floats, backend: Backend) -> Rank:
    """What rounding leaves open among the features whose penalty has no weight."""
    collinear, is_free = list[int](), problem.units.usable & (weights == 0)
    if isinstance(problem.rows, Digest) and np.count_nonzero(is_free) > 1:
        free = problem.only(is_free).without_references()
        collinear += direct_solver(free, None, backend).fits(NO_PENALTY).collinear
    return Rank(None, collinear, problem.units.unresolved())


@dataclass(frozen=True, eq=False)
class RidgeSolver(Solver):
    alpha: Floats
    """One value, or one for each target."""
    penalty: Penalty

    @property
    def may_refuse(self) -> bool:
        """A new level would make an array of factors too short."""
        return isinstance(self.penalty.factors, np.ndarray)

    def solve(self, rows: Centred, backend: Backend) -> Solution:
        alpha, k = self.alpha, rows.layout.n_targets
        if len(alpha) not in (1, k):
            raise ValueError(f"alpha has {len(alpha)} values, but y has {k} target(s).")
        if len(alpha) == 1 or len(distinct := np.unique(alpha)) == 1:
            return self._solve(rows, alpha[:1], backend)
        coef, intercept, parts = np.empty((rows.layout.n_features, k)), np.empty(k), []
        for value in distinct:
            targets = np.flatnonzero(alpha == value)
            parts.append(part := self._solve(rows.of_targets(targets), alpha[targets[:1]], backend))
            coef[:, targets], intercept[targets] = part.coef, part.intercept
        convergence = sum((part.convergence for part in parts), Convergence())
        return Solution(coef, intercept, replace(parts[0].rank, value=None), convergence)

    def _solve(self, rows: Centred, alpha: Floats, backend: Backend) -> Solution:
        penalty = self.penalty.resolved(rows)
        roots = penalty.l2_roots(problem := penalty.problem(rows, self.fit_intercept))
        if not (alpha[0] and roots.any()):
            return LeastSquares(self.fit_intercept, penalty.positive).solve(rows, backend)
        if penalty.positive:
            coefs, convergence = LassoPath(problem, penalty, backend).solve(
                alpha / rows.weight, l1_ratio=0
            )
        else:
            coefs, convergence, *_ = direct_solver(problem, roots, backend).fits(alpha)
        rank = rank_of_unpenalised(problem, roots, backend)
        return Solution(coefs[0], problem.intercept(coefs[0]), rank, convergence)


@dataclass(frozen=True, eq=False)
class ElasticNetSolver(Solver):
    """Minimises `½·MSE + alpha·Σ factor·(l1_ratio·|coef| + ½·(1 − l1_ratio)·coef²)`."""

    alpha: float
    l1_ratio: float
    penalty: Penalty
    tol: float
    max_iter: int

    may_refuse = RidgeSolver.may_refuse

    def solve(self, rows: Centred, backend: Backend) -> Solution:
        penalty = self.penalty.resolved(rows)
        weights = penalty.l1(problem := penalty.problem(rows, self.fit_intercept))
        if not (self.alpha and self.l1_ratio and weights.any()):
            alpha = np.array([min(self.alpha * rows.weight, 1e300)])
            return RidgeSolver(self.fit_intercept, alpha, penalty).solve(rows, backend)
        path = LassoPath(problem, penalty, backend, self.tol, self.max_iter)
        (coef,), convergence = path.solve(np.array([self.alpha]), self.l1_ratio)
        return Solution(
            coef,
            problem.intercept(coef),
            rank_of_unpenalised(problem, weights, backend),
            convergence,
        )
