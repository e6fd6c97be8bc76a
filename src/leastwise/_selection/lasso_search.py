"""Choose the elastic net's alpha and l1_ratio by the least mean squared error over the folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._backends import Backend, Floats, check_memory
from .._solvers import (
    Convergence,
    LassoPath,
    LeastSquares,
    Solution,
    rank_of_unpenalised,
    root_mean_squared_errors,
)
from .folds import Folds
from .search import Choice, Growth, Search, relative_squares

# A pure ridge has no alpha that gives zeros, so its grid starts where this ratio's would.
_LEAST_RATIO = 1e-3
# Smaller paths are mostly Python, and gain nothing from threads.
_LEAST_THREADED_VALUES = 2**17


class _Paths:
    """For one l1_ratio, the paths of all the rows and of each fold. They can be extended."""

    def __init__(
        self, paths: list[LassoPath], folds: Folds, l1_ratio: float, backend: Backend
    ) -> None:
        self._paths, self._folds, self.l1_ratio, self._backend = paths, folds, l1_ratio, backend
        p, k = folds.total.layout.n_features, folds.total.layout.n_targets
        self.alphas, self.coefs, self.convergence = np.empty(0), np.empty((0, p, k)), Convergence()
        self.errors = np.empty((0, len(folds.each), k))
        self._last: list[Floats | None] = [None] * len(paths)

    def extend(self, alphas: Floats) -> None:
        count, backend = len(self._paths), self._backend
        if len(self._folds.total.C) * self.coefs.shape[1] < _LEAST_THREADED_VALUES:
            results = [self._extend_one(number, alphas) for number in range(count)]
        else:
            results = backend.each(lambda number: self._extend_one(number, alphas), count)
        (coefs, *errors), convergences = zip(*results, strict=True)
        self.convergence = sum(convergences, self.convergence)
        self.alphas, self.coefs = np.concat([self.alphas, alphas]), np.concat([self.coefs, coefs])
        self.errors = np.concat([self.errors, np.stack(errors, axis=1)])

    def _extend_one(self, number: int, alphas: Floats) -> tuple[Floats, Convergence]:
        """The coefficients for all the rows, or a fold's errors."""
        path = self._paths[number]
        coefs, convergence = path.solve(alphas, self.l1_ratio, self._last[number])
        self._last[number] = coefs[-1].copy()
        if not number:
            return coefs, convergence
        coefs, test = path.problem.with_unseen_levels(coefs), self._folds.each[number - 1].test
        return root_mean_squared_errors(test, coefs, path.problem.intercept(coefs)), convergence

    @property
    def fold_losses(self) -> Floats:
        return np.asarray(
            relative_squares(self.errors, self._paths[0].problem.units.y_scale).mean(axis=2)
        )

    def should_grow(self, growth: Growth, a_decade: int) -> bool:
        heaviest = 10 * self._paths[0].heaviest_penalty(alpha := self.alphas[-1], self.l1_ratio)
        return growth.is_wanted(
            alpha, heaviest, self.fold_losses.mean(axis=1), a_decade, lambda: self.coefs[-1]
        )

    def best(self) -> tuple[int, int]:
        """The alpha of least error, and the largest within one standard error of that."""
        losses = self.fold_losses
        least = int((mean := losses.mean(axis=1)).argmin())
        error = losses[least].std(ddof=1) / math.sqrt(losses.shape[1]) if losses.shape[1] > 1 else 0
        return least, int(np.argmax(mean <= mean[least] + error))


@dataclass(frozen=True, eq=False)
class LassoSearch(Search):
    alphas: int | Floats
    """A count, or a grid in falling order."""
    eps: float
    l1_ratios: Sequence[float]
    at_one_se: bool
    tol: float
    max_iter: int

    def _choose(self, folds: Folds, backend: Backend) -> Choice:
        total, penalty = folds.total, self.penalty.resolved(folds.total)
        self._check_memory(folds, self.alphas if isinstance(self.alphas, int) else len(self.alphas))
        paths = [
            LassoPath(
                penalty.problem(rows, self.fit_intercept), penalty, backend, self.tol, self.max_iter
            )
            for rows in (total, *(fold.train for fold in folds.each))
        ]
        candidates = [_Paths(paths, folds, it, backend) for it in self.l1_ratios]
        whole = paths[0]
        if isinstance(self.alphas, int):
            growth = Growth(total, LeastSquares(self.fit_intercept, penalty.positive), backend)
            self._search_own_grids(candidates, whole.largest_alpha(), self.alphas, growth)
        else:
            for candidate in candidates:
                candidate.extend(self.alphas)
        best = min(candidates, key=lambda it: it.fold_losses.mean(axis=1).min())
        least, one_se = best.best()
        number = one_se if self.at_one_se else least
        (coef,), convergence = whole.solve(
            best.alphas[number : number + 1], best.l1_ratio, best.coefs[number]
        )
        best.coefs[number] = coef
        convergence = sum((it.convergence for it in candidates), convergence)
        rank = rank_of_unpenalised(whole.problem, penalty.l1(whole.problem), backend)
        mse = np.stack([np.mean(it.errors**2, axis=2) for it in candidates])
        grids = np.stack([it.alphas for it in candidates])
        single = len(candidates) == 1
        found: dict[str, object] = {
            "alpha_": float(best.alphas[number]),
            "alpha_1se_": float(best.alphas[one_se]),
            "l1_ratio_": best.l1_ratio,
            "alphas_": grids[0] if single or not isinstance(self.alphas, int) else grids,
            "mse_path_": mse[0] if single else mse,
        }
        return Choice(
            total,
            Solution(coef, whole.problem.intercept(coef), rank, convergence),
            best.coefs,
            found,
        )

    def _search_own_grids(
        self, candidates: list[_Paths], largest: float, count: int, growth: Growth
    ) -> None:
        """Each starts where all coefficients are zero, and all grow alike, a decade at a time."""
        for candidate in candidates:
            top = (largest or 1.0) / max(candidate.l1_ratio, _LEAST_RATIO)
            candidate.extend(top * np.geomspace(1, self.eps, count))
        if count == 1 or self.eps == 1 or not largest:
            return
        ratio = self.eps ** (1 / (count - 1))
        a_decade = min(math.ceil(-1 / math.log10(ratio)), 1000)
        while any(candidate.should_grow(growth, a_decade) for candidate in candidates):
            for candidate in candidates:
                candidate.extend(candidate.alphas[-1] * ratio ** np.arange(1, a_decade + 1))

    def _check_memory(self, folds: Folds, n_alphas: int) -> None:
        p, k = folds.total.layout.n_features, folds.total.layout.n_targets
        tested = max(len(fold.test.C) for fold in folds.each)
        needed = (
            8 * n_alphas * k * ((8 + len(self.l1_ratios)) * p + 2 * tested + 4 * len(folds.each))
        )
        what = f"a path of {n_alphas:,} × {p:,} × {k:,} coefficients"
        check_memory(needed, what, "Use fewer alphas, or fewer targets at a time")
