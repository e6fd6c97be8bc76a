"""Training and test rows for each fold, reduced from as few reads as the splits allow."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from numbers import Integral
from operator import add
from typing import NamedTuple, TypeAlias

import numpy as np
from sklearn.model_selection import check_cv

from .._backends import Backend, Indices, check_memory, get_backend
from .._data import Dataset, InMemory, NoWeightError, Outcome, Rows, Source, UserData, on_host
from .._digest import (
    Centred,
    Digest,
    Shares,
    check_factor_fits,
    common_layout,
    digest_dataset,
    read_runs,
    sparse_rows,
)
from .._solvers import stays_sparse

# Up to this many folds, a training set is added up from all the others at once.
_FEW_FOLDS = 8
_FEWER_FOLDS = "Use fewer folds, a sparse X if it is mostly zeros, or SGDRegressor"


class Split(NamedTuple):
    test: Rows
    train: Indices | None = None
    """None stands for all the other rows."""

    def rows(self, n_rows: int) -> tuple[Indices, Rows]:
        """To train on, and to test on."""
        train = np.delete(np.arange(n_rows), self.test) if self.train is None else self.train
        return train, self.test

    def of(self, data: Dataset) -> tuple[Dataset, Dataset]:
        train, test = self.rows(data.n_rows)
        return data.subset(train), data.subset(test)


Splitting: TypeAlias = int | list[Split]


class Fold(NamedTuple):
    train: Centred
    test: Centred


class Folds(NamedTuple):
    total: Centred
    each: list[Fold]


def splits_of(cv: UserData, source: Source, X: UserData, y: UserData) -> Splitting:
    """X and y are the user's own, if at hand, for a splitter to see."""
    if not isinstance(source, InMemory) or isinstance(cv, Integral):
        if source.has_groups:
            raise ValueError(
                "groups needs data in memory, and a splitter that uses them: cv=GroupKFold(5), say."
            )
        return _check_n_folds(cv)
    data = source.part.data
    groups = [_for_splitter(it) for it in source.part.groups] or [None]
    X = np.empty((data.n_rows, 0)) if X is None or hasattr(X, "__dlpack__") else X
    if y is None or isinstance(y, str) or hasattr(y, "__dlpack__"):
        y = data.Y.host_rows(slice(0, data.n_rows)).squeeze()
    splitter = check_cv(cv if hasattr(cv, "split") else [tuple(map(on_host, pair)) for pair in cv])
    every_row, splits, held = np.arange(data.n_rows), [], 0
    try:
        for pair in splitter.split(X, y, groups[0]):
            train, test = (every_row[on_host(rows)] for rows in pair)
            if len(train) and len(test):
                splits.append(split := _as_split(train, test, data.n_rows))
                held += 0 if split.train is None else train.nbytes + test.nbytes
                check_memory(
                    2 * held, f"the rows of over {len(splits):,} splits", "Use fewer splits"
                )
    except IndexError as error:
        raise ValueError(f"cv gives rows that X does not have: {error}.") from None
    return splits


def _for_splitter(groups: UserData) -> UserData:
    return groups.to_numpy() if hasattr(groups, "to_numpy") else on_host(groups)


def _as_split(train: Indices, test: Indices, n_rows: int) -> Split:
    is_used = np.zeros(n_rows, bool)
    is_used[train] = is_used[test] = True
    is_run = test[-1] - test[0] + 1 == len(test) and bool((np.diff(test) == 1).all())
    is_complement = len(train) + len(test) == n_rows and is_used.all()
    return Split(
        slice(int(test[0]), int(test[-1]) + 1) if is_run else test, None if is_complement else train
    )


def _check_n_folds(cv: object) -> int:
    if not isinstance(cv, Integral):
        raise ValueError(
            "A stream or Dask collection is read once, so cv must be a number of folds, "
            f"not {cv!r}."
        )
    if int(cv) < 2:
        raise ValueError(f"cv must be at least 2 folds, not {cv!r}.")
    return int(cv)


def read_folds(source: Source, splitting: Splitting, *, factored: bool = False) -> Outcome[Folds]:
    """With `factored`, even large sparse rows get digests."""
    if isinstance(source, InMemory):
        data, backend = source.part.data, source.part.backend
        with data.checked_on_failure():
            return source.outcome(_in_memory(data, backend, as_splits(data, splitting), factored))
    outcome = read_runs(source, n_folds := _check_n_folds(splitting))
    runs = outcome.value
    folds = complementary_folds(runs.cut(_fold_starts(runs.n_rows, n_folds).tolist()))
    return outcome.holding(folds._replace(total=replace(folds.total, n_dropped=runs.n_dropped)))


def as_splits(data: Dataset, splitting: Splitting) -> list[Split]:
    """A number of folds cuts the rows that have weight as scikit-learn's `KFold` does."""
    if not isinstance(splitting, int):
        return splitting
    kept = None if data.weights is None else Shares.of(data).kept
    starts = _fold_starts(data.n_rows if kept is None else len(kept), splitting)
    edges = [0, *(starts if kept is None else kept[starts]).tolist(), data.n_rows]
    return [Split(slice(start, stop)) for start, stop in pairwise(edges)]


def _fold_starts(n_rows: int, n_folds: int) -> Indices:
    if n_rows < n_folds:
        raise ValueError(f"cv={n_folds} needs as many rows, but the data has n_samples={n_rows}.")
    folds = np.arange(1, n_folds)
    return folds * (n_rows // n_folds) + np.minimum(folds, n_rows % n_folds)


def complementary_folds(digests: Sequence[Digest]) -> Folds:
    """Each digest is a fold's test rows, and the others are its training rows."""
    layout = common_layout(digests)
    tests = [digest.matched_to(layout) for digest in digests]
    if len(tests) < 2:
        raise _no_fold()
    with get_backend("numpy").activate(layout.n_features):
        if len(tests) <= _FEW_FOLDS:
            sets = [tests[:j] + tests[j + 1 :] for j in range(len(tests))]
            *trains, total = map(partial(Digest.total, grams={}), [*sets, tests])
        else:
            before = list(accumulate(tests, add))
            after = list(accumulate(tests[::-1], add))[::-1]
            trains = [after[1], *map(add, before[:-2], after[2:]), before[-2]]
            total = before[-1]
    return Folds(total, list(map(Fold, trains, tests)))


def _in_memory(data: Dataset, backend: Backend, splits: list[Split], factored: bool) -> Folds:
    n_rows, p, what = data.n_rows, data.X.n_columns, f"{len(splits):,} folds"
    if not factored and stays_sparse(data, backend):
        needed = (len(splits) + 1) * (40 * data.X.n_values + 50 * n_rows + 100 * p)
        check_memory(needed, f"a sparse copy of the rows for each of {what}", "Use fewer folds")
        return _each_on_its_own(data, splits, sparse_rows)
    check_factor_fits(
        n_rows, p, backend, _FEWER_FOLDS, copies=(2 if n_rows <= p else 5) * len(splits)
    )
    check_memory(
        len(splits) * (30_000 + 80 * min(n_rows, p) * data.Y.n_columns),
        what,
        "Use fewer folds or, for leave-one-out, RidgeCV's cv=None",
    )
    reduce = partial(digest_dataset, backend=backend)
    if not _are_a_partition(splits, n_rows):
        return _each_on_its_own(data, splits, reduce)
    data.heaviest_row()
    tests = []
    for split in splits:
        with suppress(NoWeightError):
            tests.append(reduce(data.subset(split.test)))
    folds = complementary_folds(tests)
    n_dropped = data.count_dropped(folds.total.n_rows)
    return folds._replace(total=replace(folds.total, n_dropped=n_dropped)) if n_dropped else folds


def _are_a_partition(splits: list[Split], n_rows: int) -> bool:
    """Whether each row is tested once, and trained on in every other fold."""
    is_tested, n_tested = np.zeros(n_rows, bool), 0
    for test, _ in splits:
        is_tested[test] = True
        n_tested += test.stop - test.start if isinstance(test, slice) else len(test)
    return n_tested == n_rows and bool(is_tested.all()) and all(it.train is None for it in splits)


def _each_on_its_own(
    data: Dataset, splits: list[Split], reduce: Callable[[Dataset], Centred]
) -> Folds:
    total, each = reduce(data), []
    for split in splits:
        with suppress(NoWeightError):
            each.append(Fold(*map(reduce, split.of(data))))
    if not each:
        raise _no_fold()
    return Folds(total, each)


def _no_fold() -> ValueError:
    return ValueError("No fold of cv has both training and test rows of positive weight.")
