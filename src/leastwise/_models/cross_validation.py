"""Scores of any of our estimators on rows that it was not fitted to."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from .._backends import Floats
from .._data import InMemory, NoWeightError, Part, Roles, Source, rows_or_batches
from .._digest import Digest, summarise
from .._selection import Splitting, read_folds, row_splits, splits_of
from .base import LinearModel
from .on_digest import DigestModel


@dataclass(frozen=True, eq=False)
class CVScores:
    """What `cv_scores` returns. With several targets, each score is their mean.

    Attributes
    ----------
    r2, mse : ndarray of shape (n_folds,)
        A fold of one row has an R² of NaN.
    """

    r2: Floats
    mse: Floats


def cv_scores(
    model: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    cv: Any = 5,
    groups: Any = None,
    target: str | Sequence[str] | None = None,
    features: Sequence[str] | None = None,
    weight: str | None = None,
) -> CVScores:
    """Fit a copy of `model` to each fold's training rows, and score it on the test rows.

    That takes one read of the data, which may be a stream or a Dask collection. Only
    `SGDRegressor` and the CV estimators read each fold again, and need the rows in memory.

    Parameters
    ----------
    model : one of leastwise's estimators
    X, y, sample_weight
        As for `fit`. Without y, X is a stream of batches.
    cv : int, splitter or iterable of (train, test) rows, default=5
    groups : array, optional
        For a splitter that uses them.
    target, features, weight
        As for `fit_batches`.

    Examples
    --------
    >>> import leastwise as lw
    >>> from sklearn.datasets import load_diabetes
    >>> lw.cv_scores(lw.Ridge(0.1), *load_diabetes(return_X_y=True), cv=3).r2.round(2)
    array([0.46, 0.5 , 0.51])
    """
    if not isinstance(model, LinearModel):
        raise TypeError(
            f"cv_scores takes one of leastwise's estimators, not a {type(model).__name__}. "
            "For a pipeline, use scikit-learn's cross_validate."
        )
    source = rows_or_batches(X, y, sample_weight, Roles(target, features, weight), model.backend)
    scores = []
    for fitted, test in _fits(model, source, splits_of(cv, source, X, y, groups)):
        r2, mse = fitted._predictor().scores_on(test)
        scores.append((r2 if test.n_rows > 1 else np.nan, mse))
    if not scores:
        raise ValueError("No fold of cv has both training and test rows of positive weight.")
    return CVScores(*np.array(scores).T)


def _fits(
    model: LinearModel, source: Source, splitting: Splitting
) -> Iterator[tuple[LinearModel, Digest]]:
    if isinstance(model, DigestModel):
        reading = read_folds(source, splitting)
        reading.warn()
        for train, test in reading.value.each:
            yield clone(model).set_params(backend=reading.backend.name).fit_digest(train), test
        return
    if not isinstance(source, InMemory):
        raise TypeError(
            f"{type(model).__name__} has to read each fold's rows again, so cv_scores needs them "
            "in memory, and not as a stream or Dask collection."
        )
    source.outcome(None).warn()
    data, backend = source.part.data, source.part.backend
    data.check_values()
    for train_rows, test_rows in row_splits(data, splitting):
        with suppress(NoWeightError):
            fitted = clone(model)._fit_source(InMemory(Part(train_rows, backend)))
            yield fitted, summarise(test_rows, backend)
