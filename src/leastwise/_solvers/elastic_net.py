"""The elastic net: minimise `½·MSE + alpha·Σ factor·(l1_ratio·|coef| + ½·(1 − l1_ratio)·coef²)`."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._backends import Array, Backend, Floats
from .._digest import Digest
from .active_set import minimise
from .design import Design
from .faces import Faces
from .normal_equations import solve_normal_equations
from .penalty import HEAVIEST, Penalty
from .problems import Problems, attainable, slopes
from .solution import Solution, Steps
from .standardise import Standardised, standardise

TOL, MAX_ITER = 1e-12, 2000

_BATCH_VALUES = 2**21
# With working sets, only neighbouring alphas are solved together, from the last one's solution.
_NEIGHBOURS = 8
_FIRST_WORKING_SET = 64
# Past this, a working set's Gram matrix costs more than products with its sparse columns.
_MOST_SPARSE_FORMED = 1024


def solve_elastic_net(
    digest: Digest,
    backend: Backend,
    *,
    alpha: float,
    l1_ratio: float,
    penalty: Penalty,
    fit_intercept: bool,
    tol: float,
    max_iter: int,
) -> Solution:
    with backend.activate(min(digest.R.shape)):
        problem = standardise(digest, fit_intercept)
        if not (penalty.positive or (penalty.l1(problem).any() and alpha) or digest.is_sparse):
            exact = solve_normal_equations(digest, backend, fit_intercept=fit_intercept)
            return Solution(exact.coef, exact.intercept, exact.rank, steps=Steps(1))
        path = ElasticNetPath(problem, penalty, backend, max_iter)
        (coef,), steps = path.coefs(np.array([alpha]), l1_ratio, tol)
        return Solution(coef, problem.intercept(coef), None, steps=steps)


class ElasticNetPath:
    """Solves for many alphas and targets at once, in units in which X and y have a spread of 1."""

    def __init__(
        self,
        problem: Standardised,
        penalty: Penalty,
        backend: Backend,
        max_iter: int = MAX_ITER,
    ) -> None:
        self.problem, self.backend, self._max_iter = problem, backend, max_iter
        self._positive, self._l1 = penalty.positive, penalty.l1(problem)
        self._l2_roots = penalty.l2_roots(problem)
        self._design = Design.of(problem.rows, problem.to_coef, backend)
        self._cross = self._design.transposed_times(backend.asarray(problem.C / problem.y_scale)).mT
        n_rows, p = self._design.shape
        self._uses_working_sets = problem.digest.is_sparse or n_rows < p

    def largest_alpha(self) -> float:
        """The least at which the lasso has all its penalised coefficients at zero."""
        problem, cross, penalised = self.problem, self._cross, self._l1 > 0
        if (problem.usable & ~penalised).any():
            (coef,), _ = self.coefs(np.array([np.finfo(np.float64).max]), l1_ratio=1)
            W = self.backend.asarray(coef * problem.scale[:, None] / problem.y_scale)
            cross = cross - self._design.normal(W).mT
        pulls = self.backend.to_numpy(cross)[:, penalised] * problem.y_scale[:, None]
        pulls = pulls if self._positive else np.abs(pulls)
        # A little over, so that rounding leaves nothing of the first coefficient to enter.
        return float(np.max(pulls / self._l1[penalised], initial=0)) * (1 + 1e-11)

    def heaviest_penalty(self, alpha: float, l1_ratio: float) -> float:
        """On any feature, in standardised units. At 1, nothing or half of a coefficient is left."""
        l1 = alpha * l1_ratio * self._l1.max() / self.problem.y_scale.max()
        return float(max(l1, alpha * (1 - l1_ratio) * self._l2_roots.max() ** 2))

    def coefs(
        self, alphas: Floats, l1_ratio: float, tol: float = TOL, near: Floats | None = None
    ) -> tuple[Floats, Steps]:
        """Of shape (alphas, p, k). `near` is a guess at them, or at the first."""
        problem, backend = self.problem, self.backend
        p, k = len(problem.scale), len(problem.y_scale)
        W, steps = np.zeros((len(alphas), k, p)), Steps(1)
        if near is not None:
            W[...] = near.mT * np.where(problem.usable, problem.scale, 0) / problem.y_scale[:, None]
        most = max(_BATCH_VALUES // p, 1)
        n_targets = min(k, _NEIGHBOURS if self._uses_working_sets else most)
        n_alphas = max((_NEIGHBOURS if self._uses_working_sets else most) // n_targets, 1)
        for first_target in range(0, k, n_targets):
            targets = np.arange(first_target, min(first_target + n_targets, k))
            for first in range(0, len(alphas), n_alphas):
                batch = slice(first, first + n_alphas), slice(targets[0], targets[-1] + 1)
                if first and (near is None or near.ndim == 2 or self._uses_working_sets):
                    W[batch] = W[first - 1, batch[1]]
                problems = self._problems(alphas[batch[0]], l1_ratio, targets)
                start = backend.asarray(W[batch].reshape(-1, p))
                solution, taken = self._solve(problems, start, tol)
                W[batch] = backend.to_numpy(solution).reshape(-1, len(targets), p)
                steps += Steps(
                    taken.n_iter, taken.excess_loss * problem.y_scale[targets].max() ** 2
                )
        return W.mT * problem.to_coef[:, None] * problem.y_scale, steps

    def _problems(self, alphas: Floats, l1_ratio: float, targets: NDArray[np.int64]) -> Problems:
        each_alpha, each_target = np.divmod(np.arange(len(alphas) * len(targets)), len(targets))
        alphas, targets = alphas[each_alpha, None], targets[each_target]
        l1 = np.minimum(
            alphas * l1_ratio * self._l1 / self.problem.y_scale[targets, None], HEAVIEST
        )
        l2 = np.minimum(np.sqrt(alphas * (1 - l1_ratio)) * self._l2_roots, HEAVIEST) ** 2
        cross = self.backend.take_rows(self._cross, targets)
        return Problems(cross, self.backend.asarray(l1), self.backend.asarray(l2))

    @cached_property
    def _faces(self) -> Faces:
        return self._faces_of(None)

    def _faces_of(self, columns: NDArray[np.int64] | None) -> Faces:
        design, most_rank = self._design, self.problem.digest.n_rows - self.problem.fit_intercept
        most_formed = _MOST_SPARSE_FORMED if self.problem.digest.is_sparse else 3 * most_rank
        if columns is None or len(columns) <= max(most_formed, _FIRST_WORKING_SET):
            return Faces.formed(design.gram(columns), most_rank, self.backend)
        part = design.restricted(columns)
        return Faces(lambda rows: part.normal(rows.mT).mT, None, most_rank, self.backend)

    def _solve(self, problems: Problems, W: Array, tol: float) -> tuple[Array, Steps]:
        if self._uses_working_sets:
            return self._solve_on_working_sets(problems, W, tol)
        W, n_iter = minimise(problems, W, self._faces, self._positive, tol, self._max_iter)
        if n_iter < self._max_iter:
            return W, Steps(n_iter)
        return W, Steps(n_iter, self._excess_loss(W, self._violations(problems, W, tol)))

    def _solve_on_working_sets(
        self, problems: Problems, W: Array, tol: float
    ) -> tuple[Array, Steps]:
        """Solve for the columns in use and the steepest of the rest, until none is steep."""
        backend, xp = self.backend, self.backend.xp
        n_iter, p, reached = 0, W.shape[1], tol
        working = np.zeros(p, dtype=bool)
        while True:
            violations = self._violations(problems, W, tol)
            steepness = backend.to_numpy(xp.max(violations, axis=0))
            steep = np.flatnonzero((steepness > 0) & ~working)
            # Within a set that was solved to `tol`, what is left is rounding.
            if (reached == tol and not len(steep)) or not steepness.any():
                return W, Steps(n_iter)
            if n_iter >= self._max_iter:
                return W, Steps(n_iter, self._excess_loss(W, violations))
            working = backend.to_numpy(xp.any(W != 0, axis=0)).copy()
            steep = np.flatnonzero((steepness > 0) & ~working)
            room = max(int(working.sum()), _FIRST_WORKING_SET)
            # While steep columns are still left out, a rough solution will do.
            reached = max(tol, 0.1 * float(steepness.max()) * (len(steep) > room))
            working[steep[np.argsort(-steepness[steep])[:room]]] = True

            columns = np.flatnonzero(working)
            inside = backend.asarray(columns)
            start, *parts = (xp.take(part, inside, axis=1) for part in (W, *problems))
            faces, most = self._faces_of(columns), self._max_iter - n_iter
            solved, taken = minimise(Problems(*parts), start, faces, self._positive, reached, most)
            n_iter += max(taken, 1)
            if taken == most:
                reached = np.inf
            scattered = np.zeros(W.shape)
            scattered[:, columns] = backend.to_numpy(solved)
            W = backend.asarray(scattered)

    def _violations(self, problems: Problems, W: Array, tol: float) -> Array:
        """The size of each slope that is over the tolerance, and 0 for the others."""
        xp, gradient = self.backend.xp, problems.l2 * W - problems.cross
        if xp.any(W != 0):
            gradient += self._design.normal(W.mT).mT
        sizes = xp.abs(slopes(W, gradient, problems.l1, self._positive, xp))
        return xp.where(sizes > attainable(tol, W, xp)[:, None], sizes, 0.0)

    def _excess_loss(self, W: Array, violations: Array) -> float:
        """By convexity, at most the steepest slope times the distance to go, taken as 1 + ‖W‖₁."""
        xp = self.backend.xp
        return float(xp.max(2 * xp.max(violations, axis=1) * (1 + xp.sum(xp.abs(W), axis=1))))
