"""Choose ridge's alpha, by leave-one-out or by folds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .._backends import Backend, Floats, check_memory
from .._data import Dataset
from .._digest import Digest
from .._solvers import Convergence, LeastSquares, RidgeSolver, Solution, rank_of_unpenalised
from .folds import Folds
from .leave_one_out import LeaveOneOut
from .ridge_path import RidgePath
from .search import Choice, Growth, Search, relative_squares

_FIRST_GRID = np.array([10, 1, 0.1])
_GROWTH = 10.0 ** np.arange(1, 5)
# A standardised penalty this heavy leaves nothing to shrink.
_ALL_SHRUNK = 1e4
_MOST_PATH_VALUES = 2**24

Errors: TypeAlias = Callable[[Floats], tuple[Floats, Convergence]]
"""From alphas to root mean squared errors of shape (alphas, folds, k)."""


@dataclass(frozen=True, eq=False)
class RidgeSearch(Search):
    alphas: Floats | None
    """In falling order. None leaves the grid to us."""
    per_target: bool

    def _choose(self, folds: Folds, backend: Backend) -> Choice:
        """As in scikit-learn, the best mean R² wins. If a fold has none, the least error does."""
        penalty = self.penalty.resolved(folds.total)
        whole, *paths = (
            RidgePath(rows, penalty, self.fit_intercept, backend)
            for rows in (folds.total, *(fold.train for fold in folds.each))
        )

        def errors(alphas: Floats) -> tuple[Floats, Convergence]:
            found = [
                path.errors(alphas, it.test) for path, it in zip(paths, folds.each, strict=True)
            ]
            return np.stack([it[0] for it in found], axis=1), sum(
                (it[1] for it in found), Convergence()
            )

        spreads = np.stack([fold.test.y_sd for fold in folds.each])
        # A target that never varies is fitted exactly, in any units.
        spreads[:, folds.total.y_sd == 0] = 1
        return self._search(errors, len(paths), spreads if spreads.all() else None, whole)

    def leaving_one_out(self, data: Dataset, backend: Backend) -> Choice:
        whole = LeaveOneOut.of(data, self.penalty, self.fit_intercept, backend)
        with whole.backend.activate(min(data.n_rows, data.X.n_columns)):
            return self._search(
                lambda it: (whole.left_out_errors(it)[:, None], Convergence()), 1, None, whole
            )

    def _search(
        self, errors_at: Errors, n_folds: int, spreads: Floats | None, whole: RidgePath
    ) -> Choice:
        """With `spreads`, the errors are judged as R²."""
        problem, per_target, y_scale = whole.problem, self.per_target, whole.problem.units.y_scale
        alphas = _FIRST_GRID if self.alphas is None else self.alphas
        p, k = (len(whole.roots), len(y_scale))
        what = f"a path of {len(alphas):,} × {p:,} × {k:,} coefficients"
        check_memory(
            8 * len(alphas) * (4 * p * (k == 1) + 6 * k * n_folds),
            what,
            "Use fewer alphas, or fewer targets at a time",
        )

        def losses(errors: Floats) -> Floats:
            if spreads is None and not per_target:
                return np.asarray(relative_squares(errors, y_scale).mean(axis=(1, 2)))
            squares = (errors / (y_scale if spreads is None else spreads)) ** 2
            return np.asarray(squares.mean(axis=1 if per_target else (1, 2)))

        errors, convergence = errors_at(alphas)
        growth = Growth(problem.rows, LeastSquares(self.fit_intercept), whole.backend)
        while self.alphas is None and len(
            more := _extension(alphas, losses(errors), whole, growth)
        ):
            further, own = errors_at(more)
            order = np.argsort(-(alphas := np.concat([alphas, more])))
            convergence = convergence + own
            alphas, errors = alphas[order], np.concat([errors, further])[order]

        loss, mse = losses(errors), errors**2
        best = loss.argmin(axis=0)
        scores = 1 - loss if spreads is not None else -mse.mean(axis=1 if per_target else (1, 2))
        per_target &= not problem.rows.layout.flat
        score = np.take_along_axis(scores, best[None], axis=0)[0]
        found: dict[str, object] = {
            "alpha_": alphas[best] if per_target else float(alphas[best].item()),
            "best_score_": score if per_target else float(score.item()),
            "alphas_": alphas.copy(),
            "mse_path_": np.moveaxis(mse, 2, 0) if per_target else mse.mean(axis=2),
        }
        path, own = (
            whole.coefs(alphas)
            if k == 1 or len(alphas) * p * k <= _MOST_PATH_VALUES
            else (None, Convergence())
        )
        if path is not None and isinstance(problem.rows, Digest) and alphas[best].all():
            coef = path[best, :, np.arange(k)].T
            rank = rank_of_unpenalised(problem, whole.roots, whole.backend)
            solution = Solution(coef, problem.intercept(coef), rank)
        else:
            solver = RidgeSolver(self.fit_intercept, np.atleast_1d(alphas[best]), whole.penalty)
            solution = solver.solve(problem.rows, whole.backend)
        convergence += own + solution.convergence
        return Choice(
            problem.rows,
            Solution(solution.coef, solution.intercept, solution.rank, convergence),
            path,
            found,
        )


def _extension(alphas: Floats, loss: Floats, whole: RidgePath, growth: Growth) -> Floats:
    """More alphas past an edge that wins."""
    roots = whole.roots[whole.roots > 0] / np.sqrt(whole.problem.rows.weight)
    if not len(roots):
        return np.empty(0)
    if growth.is_wanted(
        alphas[-1], alphas[-1] * roots.max() ** 2, loss, 1, lambda: whole.coefs(alphas[-1:])[0][0]
    ):
        return np.asarray(alphas[-1] / _GROWTH)
    largest_wins = np.any(loss[0] <= loss.min(axis=0) * (1 + 1e-9))
    if alphas[0] < 1e290 and largest_wins and alphas[0] * roots.min() ** 2 < _ALL_SHRUNK:
        return np.asarray(alphas[0] * _GROWTH[::-1])
    return np.empty(0)
