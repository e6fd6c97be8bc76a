"""scikit-learn's scorers, on the predictions that a path makes for rows that were left out."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import add

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from .._backends import Backend, Floats, check_memory
from .._data import Dataset, reduce_blocks
from .._digest import Shares
from .ridge_path import RidgePath


class _Predicted(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A scorer wants a model and its X. Here X is the predictions already."""

    def predict(self, X: Floats) -> Floats:
        return X


@dataclass(frozen=True)
class Scorer:
    score: Callable[..., float]
    """Of a model, X and y. More is better."""

    def scores(self, data: Dataset, predictions: Floats, per_target: bool) -> Floats:
        """For each alpha, and perhaps each target. `predictions` has shape (rows, k, alphas)."""
        kept, shares, weight = Shares.of(data)
        rows = slice(None) if kept is None else kept
        Y, (_, k, n_alphas) = targets_of(data)[rows], predictions.shape
        # Not every scorer takes weights, so equal ones are left out.
        options = {"sample_weight": shares * weight} if np.ptp(shares) else {}

        def score(targets: int | slice, alpha: int) -> float:
            own = predictions[rows, targets, alpha]
            return float(self.score(_Predicted(), own, Y[:, targets], **options))

        if per_target:
            return np.array([[score(j, alpha) for j in range(k)] for alpha in range(n_alphas)])
        return np.array([score(0 if k == 1 else slice(None), it) for it in range(n_alphas)])


def targets_of(data: Dataset) -> Floats:
    return data.Y.host_rows(slice(0, data.n_rows))


def weights_of(data: Dataset) -> Floats:
    """As a column."""
    if data.weights is None:
        return np.ones((data.n_rows, 1))
    return data.weights.host_rows(slice(0, data.n_rows))


def check_predictions_fit(data: Dataset, n_alphas: int) -> None:
    check_memory(
        24 * data.n_rows * data.Y.n_columns * n_alphas,
        f"the predictions for {data.n_rows:,} rows at {n_alphas:,} alphas",
        "Use fewer alphas, or neither scoring nor store_cv_results",
    )


def path_predictions(path: RidgePath, alphas: Floats, data: Dataset, backend: Backend) -> Floats:
    """Of shape (rows, k, alphas)."""
    check_predictions_fit(data, len(alphas))
    coefs = path.problem.with_unseen_levels(path.coefs(alphas)[0])
    models = np.concat([path.problem.intercept(coefs)[:, None], coefs], axis=1)
    matrix = np.moveaxis(models, 0, 2).reshape(models.shape[1], -1)

    def predict(rows: slice) -> list[Floats]:
        return [backend.to_numpy(data.X.times(rows, matrix, np.float64, backend))]

    row_bytes = data.X.product_row_bytes(matrix.shape[1], backend)
    blocks = reduce_blocks(predict, add, data.n_rows, row_bytes, backend)
    return np.concat(blocks).reshape(data.n_rows, -1, len(alphas))
