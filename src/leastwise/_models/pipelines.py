"""Folds for a pipeline, whose transformers must learn from each fold's training rows alone."""

from collections.abc import Iterator

import array_api_compat
import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable

from .._backends import Indices
from .._data import Arguments, InMemory, Source, UserData, as_source, is_dask, is_lazy
from .._selection import as_splits, splits_of, weights_of
from .base import LinearModel


def fitted_folds(
    pipeline: Pipeline, arguments: Arguments, cv: UserData
) -> Iterator[tuple[LinearModel, Source]]:
    """For each fold, the last step when fitted, and the test rows as that step takes them."""
    if arguments.y is None or is_dask(arguments.X) or is_lazy(arguments.X):
        raise TypeError(
            "A pipeline is refitted to each fold, so cv_scores needs X and y in memory, and not "
            "as a stream, lazy frame or Dask collection."
        )
    X, y, weights, groups = arguments.resolved()
    X, y = (indexable(nw.to_native(it, pass_through=True))[0] for it in (X, y))
    # Only the transformers may understand X, so the folds are cut from the other arguments.
    blank = np.zeros((X.shape[0] if hasattr(X, "shape") else len(X), 1))
    intake = pipeline[-1]._intake()._replace(backend="numpy", absorb=())
    source = InMemory.of(Arguments(blank, y, weights, groups), intake)
    data, every_row = source.part.data, np.arange(len(blank))
    data.check_values()
    row_weights = weights_of(data)[:, 0]
    for split in as_splits(data, splits_of(cv, source, X, y)):
        train, test = (every_row[rows][row_weights[rows] > 0] for rows in split.rows(data.n_rows))
        if len(train) and len(test):
            w_train, w_test = (None if weights is None else row_weights[it] for it in (train, test))
            fresh, X_train, X_test = clone(pipeline), _take(X, train), _take(X, test)
            y_train, y_test = _take(y, train), _take(y, test)
            if len(transformers := fresh[:-1]):
                X_train = transformers.fit_transform(X_train, y_train)
                X_test = transformers.transform(X_test)
            model = fresh[-1].fit(X_train, y_train, w_train)
            yield model, as_source(X_test, y_test, w_test, model._predictor().intake)


def _take(data: UserData, rows: Indices) -> UserData:
    if not array_api_compat.is_array_api_obj(data):
        return _safe_indexing(data, rows)
    xp = array_api_compat.array_namespace(data)
    return xp.take(data, xp.asarray(rows, device=array_api_compat.device(data)), axis=0)
