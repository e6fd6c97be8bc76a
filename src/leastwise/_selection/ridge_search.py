"""Choose ridge's alpha, by leave-one-out or by folds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from .._backends import Backend, Floats, Indices, check_memory
from .._data import Dataset, InMemory, Outcome, Part, Source
from .._digest import Digest
from .._solvers import Convergence, LeastSquares, RidgeSolver, Solution, rank_of_unpenalised
from .folds import Folds, Splitting, as_splits
from .leave_one_out import LeaveOneOut
from .ridge_path import RidgePath
from .scorers import Scorer, check_predictions_fit, path_predictions, targets_of, weights_of
from .search import Choice, Growth, Search, relative_squares

_FIRST_GRID = np.array([10, 1, 0.1])
_GROWTH = 10.0 ** np.arange(1, 5)
# A standardised penalty this heavy leaves nothing to shrink.
_ALL_SHRUNK = 1e4
_MOST_PATH_VALUES = 2**24

Errors: TypeAlias = Callable[[Floats], tuple[Floats, Convergence]]
"""From alphas to root mean squared errors of shape (alphas, folds, k)."""


class _Review(NamedTuple):
    """What each row's prediction adds to the squared errors, once the grid is settled."""

    scores: Floats | None = None
    """A scorer's, for each alpha or for each alpha and target."""
    cv_results: Floats | None = None


@dataclass(frozen=True, eq=False)
class RidgeSearch(Search):
    alphas: Floats | None
    """None leaves the grid to us."""
    per_target: bool
    scorer: Scorer | None = None
    stores_results: bool = False
    tests: tuple[Part, ...] = ()
    """For the scorer, each fold's test rows."""

    def on_source(self, source: Source, splitting: Splitting) -> Outcome[Choice]:
        self._check_folds(isinstance(source, InMemory))
        if self.scorer is None or not isinstance(source, InMemory):
            return super().on_source(source, splitting)
        data, backend = source.part[:2]
        has_weight = weights_of(data) > 0
        tests = tuple(
            Part(data.subset(split.test), backend)
            for split in as_splits(data, splitting)
            if all(has_weight[rows].any() for rows in split.rows(data.n_rows))
        )
        return Search.on_source(replace(self, tests=tests), source, splitting)

    def _check_folds(self, has_rows: bool) -> None:
        if self.stores_results:
            raise ValueError(
                "store_cv_results is for leave-one-out, which needs cv=None and the rows in "
                "memory. With folds, see mse_path_."
            )
        if self.scorer is not None and not has_rows:
            raise ValueError(
                "scoring needs each row's prediction, and so the rows in memory, not a stream, "
                "a Dask collection or digests. With scoring=None, the best mean R² wins."
            )

    def _choose(self, folds: Folds, backend: Backend) -> Choice:
        """As in scikit-learn, the best mean R² wins. If a fold has none, the least error does."""
        self._check_folds(bool(self.tests))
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

        def review(alphas: Floats) -> _Review:
            if self.scorer is None:
                return _Review()
            scores = [
                self.scorer.scores(data, path_predictions(path, alphas, data, own), self.per_target)
                for path, (data, own, *_) in zip(paths, self.tests, strict=True)
            ]
            return _Review(np.mean(scores, axis=0))

        spreads = np.stack([fold.test.y_sd for fold in folds.each])
        # A target that never varies is fitted exactly, in any units.
        spreads[:, folds.total.y_sd == 0] = 1
        return self._search(errors, review, len(paths), spreads if spreads.all() else None, whole)

    def leaving_one_out(self, data: Dataset, backend: Backend) -> Choice:
        whole = LeaveOneOut.of(data, self.penalty, self.fit_intercept, backend)
        with whole.backend.activate(min(data.n_rows, data.X.n_columns)):
            return self._search(
                lambda it: (whole.left_out_errors(it)[:, None], Convergence()),
                partial(self._review_left_out, whole),
                1,
                None,
                whole,
            )

    def _review_left_out(self, whole: LeaveOneOut, alphas: Floats) -> _Review:
        if self.scorer is None and not self.stores_results:
            return _Review()
        check_predictions_fit(data := whole.data, len(alphas))
        errors = np.zeros((data.n_rows, data.Y.n_columns, len(alphas)))
        whole.left_out_errors(alphas, errors)
        weights, scores = weights_of(data)[..., None], None
        if self.scorer is None:
            results = weights * np.where(weights > 0, errors, 0) ** 2
        else:
            results = np.where(weights > 0, targets_of(data)[..., None] - errors, np.nan)
            scores = self.scorer.scores(data, results, self.per_target)
        if not self.stores_results:
            return _Review(scores)
        return _Review(scores, results[:, 0] if data.layout.flat else results)

    def _search(
        self,
        errors_at: Errors,
        review: Callable[[Floats], _Review],
        n_folds: int,
        spreads: Floats | None,
        whole: RidgePath,
    ) -> Choice:
        """With `spreads`, the errors are judged as R²."""
        problem, per_target, y_scale = whole.problem, self.per_target, whole.problem.units.y_scale
        alphas = _FIRST_GRID if self.alphas is None else np.sort(self.alphas)[::-1]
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
        own_scores, cv_results = review(alphas)
        # As in scikit-learn, a scorer's ties and `cv_results_` go by the order that was given.
        order = np.searchsorted(-alphas, -(alphas if self.alphas is None else self.alphas))
        if own_scores is not None:
            scores, best = own_scores, order[_best_of(own_scores[order])]
        per_target &= not problem.rows.layout.flat
        score = np.take_along_axis(scores, best[None], axis=0)[0]
        found: dict[str, object] = {
            "alpha_": alphas[best] if per_target else float(alphas[best].item()),
            "best_score_": score if per_target else float(score.item()),
            "alphas_": alphas.copy(),
            "mse_path_": np.moveaxis(mse, 2, 0) if per_target else mse.mean(axis=2),
        }
        if cv_results is not None:
            found["cv_results_"] = cv_results[..., order]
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


def _best_of(scores: Floats) -> Indices:
    if np.isnan(scores).all(axis=0).any():
        raise ValueError("scoring gave NaN for every alpha. A fold may have too few rows for it.")
    return np.asarray(np.nanargmax(scores, axis=0))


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
