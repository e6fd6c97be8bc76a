"""Scores of any of our estimators on rows that it was not fitted to."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._backends import Floats
from .._data import (
    Arguments,
    InMemory,
    NoWeightError,
    Part,
    Roles,
    Source,
    UserData,
    group_arguments,
    rows_or_batches,
)
from .._selection import Splitting, as_splits, read_folds, splits_of
from .base import LinearModel, limit_to
from .on_digest import DigestModel
from .pipelines import fitted_folds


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
    model: UserData,
    X: UserData,
    y: UserData = None,
    sample_weight: UserData = None,
    *,
    cv: UserData = 5,
    groups: UserData = None,
    target: str | Sequence[str] | None = None,
    features: Sequence[str] | None = None,
    weight: str | None = None,
    missing: str | None = None,
) -> CVScores:
    """Fit a copy of `model` to each fold's training rows, and score it on the test rows.

    That takes one read of the data, which may be a stream or a Dask collection. Only
    pipelines, `SGDRegressor` and the CV estimators read each fold again, and need the rows in
    memory.

    Parameters
    ----------
    model : one of leastwise's estimators, or a pipeline that ends in one
        Transformers are fitted afresh to each fold's training rows, and get no weights.
    X, y, sample_weight
        As for `fit`. Without y, X is a stream of batches.
    cv : int, splitter or iterable of (train, test) rows, default=5
    groups : array, optional
        For a splitter that uses them.
    target, features, weight
        As for `fit_batches`.
    missing : "raise" or "drop", optional
        By default, the model's.

    Examples
    --------
    >>> import leastwise as lw
    >>> from sklearn.datasets import load_diabetes
    >>> lw.cv_scores(lw.Ridge(0.1), *load_diabetes(return_X_y=True), cv=3).r2.round(2)
    array([0.46, 0.5 , 0.51])
    """
    if not isinstance(last := _last_step(model), LinearModel):
        raise TypeError(
            "cv_scores takes one of leastwise's estimators, or a pipeline that ends in one, not "
            f"a {type(last).__name__}. For that, use scikit-learn's cross_validate."
        )
    if missing is not None:
        last = _last_step(model := clone(model)).set_params(missing=missing)
    roles = Roles(target, features, weight)
    with limit_to(last.n_jobs):
        if model is last:
            source = rows_or_batches(X, y, sample_weight, groups, roles, model._intake())
            scores = list(_scores(model, source, splits_of(cv, source, X, y)))
        elif target is None:
            arguments = Arguments(X, y, sample_weight, group_arguments(groups))
            scores = [_score_part(*fold) for fold in fitted_folds(model, arguments, cv)]
        else:
            raise TypeError("A pipeline takes no stream, and so no target=. Name the column in y.")
    if not scores:
        raise ValueError("No fold of cv has both training and test rows of positive weight.")
    return CVScores(*np.array(scores).T)


def _last_step(model: UserData) -> UserData:
    return model[-1] if isinstance(model, Pipeline) else model


def _scores(
    model: LinearModel, source: Source, splitting: Splitting
) -> Iterator[tuple[float, float]]:
    if isinstance(model, DigestModel) and not model._intake().absorb:
        outcome = read_folds(source, splitting)
        outcome.warn()
        for fold in outcome.value.each:
            quiet = replace(outcome.holding(fold.train), fallback=None)
            r2, mse = (
                clone(model)._fit_rows(model._solver(), quiet)._predictor().scores_on(fold.test)
            )
            yield r2 if fold.test.n_rows > 1 else np.nan, mse
        return
    if not isinstance(source, InMemory):
        raise TypeError(
            f"{type(model).__name__} has to read each fold's rows again, so cv_scores needs them "
            "in memory, and not as a stream or Dask collection."
        )
    source.outcome(None).warn()
    data, backend = source.part.data, source.part.backend
    data.check_values()
    for train, test in (split.of(data) for split in as_splits(data, splitting)):
        with suppress(NoWeightError):
            yield _score_part(
                clone(model)._fit_source(InMemory(Part(train, backend))),
                InMemory(Part(test, backend)),
            )


def _score_part(model: LinearModel, rows: Source) -> tuple[float, float]:
    predictor = model._predictor()
    roles = vars(model).get("_instruments_")
    if roles and isinstance(rows, InMemory) and rows.part.data.layout == roles.layout:
        predictor = predictor.widened(roles.layout, ~roles.is_instrument)
    scores = predictor.scores_of(rows)
    return scores.r2() if scores.spread.n_rows > 1 else np.nan, scores.mean_squared_error()
