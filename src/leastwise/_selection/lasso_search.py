"""Choose the elastic net's alpha and l1_ratio."""

import math
from collections.abc import Sequence

import numpy as np

from .._backends import Backend, Floats
from .._digest import check_memory
from .._solvers import ElasticNetPath, Penalty, Solution, Steps, standardise
from .folds import Folds
from .search import Choice, relative_squares, smallest_wins

# The folds' coefficients only give scores, which need fewer digits.
_PATH_TOL, _FOLD_TOL, _SHARE_OF_PENALTY = 1e-8, 1e-6, 1e-3
# A pure ridge has no alpha that gives zeros, so its grid starts where this ratio's would.
_LEAST_RATIO = 1e-3


class _Search:
    """Paths for all the rows and for each fold, which can be extended to smaller alphas."""

    def __init__(
        self, paths: list[ElasticNetPath], folds: Folds, l1_ratio: float, tol: float
    ) -> None:
        self._paths, self._tests, self.l1_ratio = paths, [f.test for f in folds.each], l1_ratio
        p, k = folds.total.layout.n_features, folds.total.layout.n_targets
        self.alphas, self.coefs, self.steps = np.empty(0), np.empty((0, p, k)), Steps(1)
        self.errors = np.empty((0, len(self._tests), k))
        # The closer the fit, the more digits its errors depend on.
        unexplained = max(float(np.min(folds.total.rmse / paths[0].problem.y_scale)), 0.01)
        self._tol, self._enough = tol, [_PATH_TOL, *[_FOLD_TOL * unexplained] * len(folds.each)]
        self._last: list[Floats | None] = [None] * len(paths)

    def extend(self, alphas: Floats) -> None:
        (n_alphas, p, k), errors, whole = self.coefs.shape, [], None
        what = f"a path of {n_alphas + len(alphas):,} × {p:,} × {k:,} coefficients"
        needed = 8 * p * k * (n_alphas + 6 * len(alphas))
        check_memory(needed, what, "Use fewer alphas, or fewer targets at a time")
        least = _SHARE_OF_PENALTY * self._paths[0].heaviest_penalty(alphas[-1], self.l1_ratio)
        for number, path in enumerate(self._paths):
            near = whole if self._last[number] is None else self._last[number]
            tol = max(min(self._enough[number], least), self._tol)
            coefs, steps = path.coefs(alphas, self.l1_ratio, tol, near)
            self._last[number], self.steps = coefs[-1].copy(), self.steps + steps
            if whole is None:
                whole, self.coefs = coefs, np.concat([self.coefs, coefs])
            else:
                errors.append(self._tests[number - 1].errors(coefs, path.problem.intercept(coefs)))
        self.alphas = np.concat([self.alphas, alphas])
        self.errors = np.concat([self.errors, np.stack(errors, axis=1)])

    @property
    def loss(self) -> Floats:
        return np.asarray(
            relative_squares(self.errors, self._paths[0].problem.y_scale).mean((1, 2))
        )

    def should_grow(self, a_decade: int) -> bool:
        """A feature in small units can still be shut out where the error has levelled off."""
        shut_out = self._paths[0].heaviest_penalty(self.alphas[-1], self.l1_ratio) > 0.1
        return self.alphas[-1] > 1e-290 and (shut_out or smallest_wins(self.loss, a_decade))


def search_elastic_net(
    folds: Folds,
    backend: Backend,
    *,
    alphas: int | Floats,
    eps: float,
    l1_ratios: Sequence[float],
    penalty: Penalty,
    fit_intercept: bool,
    tol: float,
    max_iter: int,
) -> Choice:
    """The least mean squared error wins. `alphas` is a count, or a grid in falling order."""
    digests = [folds.total, *(fold.train for fold in folds.each)]
    with backend.activate(min(folds.total.R.shape)):
        paths = [
            ElasticNetPath(standardise(digest, fit_intercept), penalty, backend, max_iter)
            for digest in digests
        ]
        searches = [_Search(paths, folds, ratio, tol) for ratio in l1_ratios]
        if isinstance(alphas, int):
            _search_own_grids(searches, paths[0].largest_alpha(), alphas, eps)
        else:
            for search in searches:
                search.extend(alphas)
        best = min(searches, key=lambda search: search.loss.min())
        number = int(best.loss.argmin())
        chosen, near = best.alphas[number : number + 1], best.coefs[number]
        (coef,), steps = paths[0].coefs(chosen, best.l1_ratio, tol, near)
        best.coefs[number], steps = coef, sum((search.steps for search in searches), steps)
        solution = Solution(coef, paths[0].problem.intercept(coef), None, steps=steps)
        mse = np.stack([np.mean(search.errors**2, axis=2) for search in searches])
    grids, single = np.stack([search.alphas for search in searches]), len(searches) == 1
    found = {
        "alpha_": float(best.alphas[number]),
        "l1_ratio_": best.l1_ratio,
        "alphas_": grids[0] if single or not isinstance(alphas, int) else grids,
        "mse_path_": mse[0] if single else mse,
    }
    return Choice(solution, best.coefs, found)


def _search_own_grids(searches: list[_Search], largest: float, count: int, eps: float) -> None:
    """Each starts where all coefficients are zero, and all grow alike, a decade at a time."""
    for search in searches:
        top = (largest or 1.0) / max(search.l1_ratio, _LEAST_RATIO)
        search.extend(top * np.geomspace(1, eps, count))
    if count == 1 or not largest:
        return
    ratio = eps ** (1 / (count - 1))
    a_decade = min(math.ceil(-1 / math.log10(ratio)), 1000)
    while any(search.should_grow(a_decade) for search in searches):
        for search in searches:
            search.extend(search.alphas[-1] * ratio ** np.arange(1, a_decade + 1))
