"""Choose ridge's alpha, by leave-one-out or by folds."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._backends import Backend, Floats
from .._data import Dataset
from .._digest import Digest
from .._solvers import Penalty, RidgePath, Solution, Steps, solve_ridge, standardise
from .folds import Folds
from .leave_one_out import left_out_digest, left_out_errors
from .search import Choice, relative_squares, smallest_wins

_FIRST_GRID = np.array([10, 1, 0.1])
_GROWTH = 10.0 ** np.arange(1, 5)
# A standardised penalty this heavy leaves nothing to shrink.
_ALL_SHRUNK = 1e4
_MOST_PATH_VALUES = 2**24


@dataclass(frozen=True)
class RidgeSettings:
    alphas: Floats | None
    """In falling order. None leaves the grid to us."""
    per_target: bool
    penalty: Penalty
    fit_intercept: bool

    def path(self, digest: Digest, backend: Backend) -> RidgePath:
        return RidgePath(standardise(digest, self.fit_intercept), self.penalty, backend)


def search_ridge(folds: Folds, backend: Backend, settings: RidgeSettings) -> Choice:
    """As in scikit-learn, the best mean R² wins. If a fold has none, the least error does."""
    with backend.activate(min(folds.total.R.shape)):
        paths = [settings.path(fold.train, backend) for fold in folds.each]

        def errors(alphas: Floats) -> Floats:
            pairs = zip(paths, folds.each, strict=True)
            return np.stack([path.errors(alphas, fold.test) for path, fold in pairs], axis=1)

        spreads = np.stack([fold.test.y_sd() for fold in folds.each])
        # A target that never varies is fitted exactly, in any units.
        spreads[:, folds.total.y_sd() == 0] = 1
        whole = settings.path(folds.total, backend)
        choice = _search(errors, spreads if spreads.all() else None, whole, settings)
    steps = sum((path.steps for path in [whole, *paths]), choice.solution.steps or Steps(1))
    return replace(choice, solution=replace(choice.solution, steps=steps))


def leave_one_out(
    data: Dataset, backend: Backend, settings: RidgeSettings
) -> tuple[Choice, Digest]:
    digest = left_out_digest(data, backend)
    if digest.n_rows < 2:
        raise ValueError("Leaving one row out needs two, but the data has n_samples=1.")
    with backend.activate(min(digest.R.shape)):
        path = settings.path(digest, backend)
        errors = left_out_errors(data, path)
        return _search(lambda alphas: errors(alphas)[:, None], None, path, settings), digest


def _search(
    errors_at: Callable[[Floats], Floats],
    spreads: Floats | None,
    whole: RidgePath,
    settings: RidgeSettings,
) -> Choice:
    """Errors are of shape (alphas, folds, k). With `spreads`, they are judged as R²."""
    problem, per_target = whole.problem, settings.per_target

    def losses(errors: Floats) -> Floats:
        if spreads is None and not per_target:
            return np.asarray(relative_squares(errors, problem.y_scale).mean(axis=(1, 2)))
        squares = (errors / (problem.y_scale if spreads is None else spreads)) ** 2
        return np.asarray(squares.mean(axis=1 if per_target else (1, 2)))

    alphas = _FIRST_GRID if settings.alphas is None else settings.alphas
    errors = errors_at(alphas)
    while settings.alphas is None and len(more := _extension(alphas, losses(errors), whole)):
        alphas, errors = np.concat([alphas, more]), np.concat([errors, errors_at(more)])
        order = np.argsort(-alphas)
        alphas, errors = alphas[order], errors[order]

    loss, mse = losses(errors), errors**2
    best = loss.argmin(axis=0)
    scores = 1 - loss if spreads is not None else -mse.mean(axis=1 if per_target else (1, 2))
    per_target &= not problem.digest.layout.flat
    score = np.take_along_axis(scores, best[None], axis=0)[0]
    found = {
        "alpha_": alphas[best] if per_target else float(alphas[best].item()),
        "best_score_": score if per_target else float(score.item()),
        "alphas_": alphas.copy(),
        "mse_path_": np.moveaxis(mse, 2, 0) if per_target else mse.mean(axis=2),
    }
    (p, k), path = (len(problem.scale), len(problem.y_scale)), None
    if k == 1 or len(alphas) * p * k <= _MOST_PATH_VALUES:
        path = whole.coefs(alphas)
    if path is not None and not problem.digest.is_sparse:
        coef = path[best, :, np.arange(k)].T
        return Choice(Solution(coef, problem.intercept(coef), None), path, found)
    solution = solve_ridge(
        problem.digest,
        whole.backend,
        alpha=np.atleast_1d(alphas[best]),
        penalty=settings.penalty,
        fit_intercept=settings.fit_intercept,
    )
    return Choice(solution, path, found)


def _extension(alphas: Floats, loss: Floats, whole: RidgePath) -> Floats:
    """More alphas past an edge that wins, or that shuts out a feature in small units."""
    roots = whole.roots[whole.roots > 0] / np.sqrt(whole.problem.digest.weight)
    if not len(roots):
        return np.empty(0)
    if alphas[-1] > 1e-290 and (alphas[-1] * roots.max() ** 2 > 1 or smallest_wins(loss, 1)):
        return np.asarray(alphas[-1] / _GROWTH)
    largest_wins = np.any(loss[0] <= loss.min(axis=0) * (1 + 1e-9))
    if alphas[0] < 1e290 and largest_wins and alphas[0] * roots.min() ** 2 < _ALL_SHRUNK:
        return np.asarray(alphas[0] * _GROWTH[::-1])
    return np.empty(0)
