"""The elastic net along falling alphas, each from the last one's solution."""

from functools import cached_property

import numpy as np

from ..._backends import Backend, Floats
from ..._digest import Digest
from ..._tuning import TUNING
from ..penalty import Penalty
from ..problem import Problem
from ..solution import Convergence
from .active_set import Minimum
from .faces import GramFaces
from .screening import screened_walk
from .walk import FEW_COLUMNS, Goal, walk

TOL, MAX_ITER = 1e-12, 2000
# Up to this many columns, the whole Gram matrix costs less than choosing among them.
_NEVER_SCREENED = 256


class LassoPath:
    """It works in units in which every column and target has a spread of 1."""

    def __init__(
        self,
        problem: Problem,
        penalty: Penalty,
        backend: Backend,
        tol: float = TOL,
        max_iter: int = MAX_ITER,
    ) -> None:
        self.problem, self._positive = problem, penalty.positive
        self._tol, self._max_iter = tol, max_iter
        self._operator = problem.operator(backend)
        n_rows, p = self._operator.shape
        n_paths = len(problem.units.y_scale) if p > FEW_COLUMNS else 1
        self._backend = backend.for_size(min(n_rows, 64 * p) * p * n_paths)
        self._l1, self._l2_roots = penalty.l1(problem), penalty.l2_roots(problem)
        self._targets = backend.asarray(problem.C / problem.units.y_scale)
        self._cross = self._operator.transposed_times(self._targets)
        self._most_rank = problem.rows.n_rows - problem.fit_intercept

    def largest_alpha(self) -> float:
        """The least at which the lasso has all its penalised coefficients at zero."""
        units, cross, penalised = self.problem.units, self._cross, self._l1 > 0
        if (units.usable & ~penalised).any():
            (coef,), _ = self.solve(np.array([np.finfo(np.float64).max]), l1_ratio=1)
            W = self._backend.asarray(coef * units.scale[:, None] / units.y_scale)
            cross = cross - self._operator.normal(W)
        pulls = self._backend.to_numpy(cross)[penalised] * units.y_scale
        pulls = pulls if self._positive else np.abs(pulls)
        # A little over, so that rounding leaves nothing of the first coefficient to enter.
        return float(np.max(pulls / self._l1[penalised, None], initial=0)) * (1 + 1e-11)

    def heaviest_penalty(self, alpha: float, l1_ratio: float) -> float:
        """On any feature, in standardised units. At 1, nothing or half of a coefficient is left."""
        l1 = alpha * l1_ratio * self._l1.max(initial=0) / self.problem.units.y_scale.max()
        return float(max(l1, alpha * (1 - l1_ratio) * self._l2_roots.max(initial=0) ** 2))

    def solve(
        self, alphas: Floats, l1_ratio: float, start: Floats | None = None
    ) -> tuple[Floats, Convergence]:
        """Coefficients of shape (alphas, p, k), from a `start` of shape (p, k).

        A single alpha is solved to the accuracy of a QR factorisation.
        """
        units, convergence = self.problem.units, Convergence()
        W = np.zeros((len(units.y_scale), len(alphas), len(units.scale)))
        for target, y_scale in enumerate(units.y_scale.tolist()):
            goal, first = self._goal(target, l1_ratio), np.zeros(len(units.scale))
            if start is not None:
                first = start[:, target] * units.scale * units.usable / y_scale
            if most_formed := self._largest_working_set(len(alphas)):
                minima = screened_walk(self._operator, goal, alphas, first, most_formed)
            else:
                every = walk(self._all_faces, goal, alphas, first, ends_exactly=len(alphas) == 1)
                minima = ((slice(None), found) for found in every)
            for row, (columns, found) in zip(W[target], minima, strict=True):
                row[columns] = self._backend.to_numpy(found.coef)
                if not found.converged or found.n_steps > convergence.n_iter:
                    excess = self._excess_loss(found) * y_scale**2
                    convergence += Convergence(found.n_steps, not found.converged, excess)
        W *= units.to_coef
        W *= units.y_scale[:, None, None]
        return W.transpose(1, 2, 0), convergence

    def _goal(self, target: int, l1_ratio: float) -> Goal:
        units = self.problem.units
        return Goal(
            target=self._targets[:, target],
            cross=self._cross[:, target],
            l1=self._l1 * l1_ratio / units.y_scale[target],
            l2_roots=self._l2_roots * (1 - l1_ratio) ** 0.5 if l1_ratio < 1 else None,
            usable=units.usable,
            positive=self._positive,
            tol=self._tol,
            max_iter=self._max_iter,
            most_rank=self._most_rank,
            backend=self._backend,
        )

    def _largest_working_set(self, n_alphas: int) -> int:
        """The most columns to form a Gram matrix of, or 0 to form that of all the columns."""
        (n_rows, p), most = self._operator.shape, TUNING.most_gram_columns
        if not isinstance(self.problem.rows, Digest):
            return max(most, 1) if p > most else 0
        is_long = n_alphas > 1 or "_all_faces" in vars(self)
        return 0 if p <= max(n_rows * is_long, _NEVER_SCREENED) else 2 * max(most, n_rows)

    @cached_property
    def _all_faces(self) -> GramFaces:
        return GramFaces(self._operator, self._operator.gram(), self._most_rank, self._backend)

    def _excess_loss(self, found: Minimum) -> float:
        """By convexity, at most the steepest slope times the distance to go, taken as 1 + ‖w‖₁."""
        if found.converged:
            return 0.0
        xp = self._backend.xp
        return 2 * float(xp.max(xp.abs(found.pull)) * (1 + xp.sum(xp.abs(found.coef))))
