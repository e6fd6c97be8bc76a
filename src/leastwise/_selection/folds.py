"""Training and test digests for each fold, from as few reads as the splits allow."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv

from .._backends import Backend
from .._data import Dataset, InMemory, NoWeightError, Outcome, Rows, Source
from .._digest import (
    Digest,
    Pool,
    check_factor_fits,
    digest_dataset,
    positive_shares,
    read_dealt,
    sparse_rows,
    suits_iterating,
)

Splitting: TypeAlias = int | list[tuple[NDArray[np.int64], NDArray[np.int64]]]
"""A number of folds, or the training and test rows of each."""

_MOST_PIECES = 128


class Fold(NamedTuple):
    train: Digest
    test: Digest


class Folds(NamedTuple):
    total: Digest
    each: list[Fold]


def check_n_folds(cv: Any) -> int:
    if not isinstance(cv, Integral):
        raise ValueError(
            "A stream or Dask collection is read once, so cv must be a number of folds, "
            f"not {cv!r}."
        )
    if int(cv) < 2:
        raise ValueError(f"cv must be at least 2 folds, not {cv!r}.")
    return int(cv)


def splits_of(cv: Any, source: Source, X: Any, y: Any, groups: Any) -> Splitting:
    """X and y are the user's own, if at hand, for the splitter to see."""
    if isinstance(cv, Integral) or not isinstance(source, InMemory):
        if groups is not None:
            raise ValueError(
                "groups needs data in memory, and a splitter that uses them: cv=GroupKFold(5), say."
            )
        return check_n_folds(cv)
    data = source.part.data
    X = np.empty((data.n_rows, 0)) if X is None else X
    if y is None or not data.Y.home.owns(np.empty(0)):  # splitters cannot read a device
        y = data.Y.host_rows(slice(0, data.n_rows)).squeeze()
    every_row = np.arange(data.n_rows)
    try:
        return [(every_row[a], every_row[b]) for a, b in check_cv(cv).split(X, y, groups)]
    except IndexError as error:
        raise ValueError(f"cv gives rows that X does not have: {error}.") from None


def read_folds(source: Source, splitting: Splitting) -> Outcome[Folds]:
    if not isinstance(source, InMemory):
        dealt = read_dealt(source, n_folds := check_n_folds(splitting))
        _check_enough_rows(sum(digest.n_rows for digest in dealt.value), n_folds)
        return dealt.holding(pooled_folds(dealt.value, dealt.backend))
    data, backend = source.part.data, source.part.backend
    with data.checked_on_failure():
        return source.outcome(_folds_in_memory(data, backend, splitting))


def pooled_folds(digests: Sequence[Digest], backend: Backend) -> Folds:
    """Each digest is a fold's test rows, and the others are its training rows."""
    numbers = range(len(digests))
    members = [([j for j in numbers if j != i], [i]) for i in numbers]
    return _pooled(digests, members, backend)


def row_splits(data: Dataset, splitting: Splitting) -> Iterator[tuple[Dataset, Dataset]]:
    """Each fold's training and test rows, if both have any."""
    if isinstance(splitting, int):
        runs = _runs(data, splitting)
        splits: Any = ((np.r_[: run.start, run.stop : data.n_rows], run) for run in runs)
    else:
        splits = ((train, test) for train, test in splitting if len(train) and len(test))
    for train, test in splits:
        yield data.subset(train), data.subset(test)


def _folds_in_memory(data: Dataset, backend: Backend, splitting: Splitting) -> Folds:
    if suits_iterating(data):
        return _each_on_its_own(data, splitting, sparse_rows)
    n_folds = splitting if isinstance(splitting, int) else len(splitting)
    remedy = "Use fewer folds, a sparse X if it is mostly zeros, or SGDRegressor"
    check_factor_fits(data.n_rows, data.X.n_columns, backend, remedy, copies=4 * n_folds)
    reduce = partial(digest_dataset, backend=backend)
    if data.n_rows > data.X.n_columns and n_folds < _MOST_PIECES:
        if isinstance(splitting, int):
            return pooled_folds([reduce(data.subset(run)) for run in _runs(data, n_folds)], backend)
        if (cut := _pieces(splitting, data.n_rows)) is not None:
            return _from_pieces(data, *cut, backend)
    return _each_on_its_own(data, splitting, reduce)


def _runs(data: Dataset, n_folds: int) -> list[slice]:
    """As scikit-learn's `KFold` cuts the rows that have weight."""
    kept = None if data.weights is None else positive_shares(data)[0]
    _check_enough_rows(n_rows := data.n_rows if kept is None else len(kept), n_folds)
    folds = np.arange(1, n_folds)
    starts = folds * (n_rows // n_folds) + np.minimum(folds, n_rows % n_folds)
    edges = [0, *(starts if kept is None else kept[starts]).tolist(), data.n_rows]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def _check_enough_rows(n_rows: int, n_folds: int) -> None:
    if n_rows < n_folds:
        raise ValueError(f"cv={n_folds} needs as many rows, but the data has n_samples={n_rows}.")


def _pieces(
    splits: Sequence[tuple[NDArray[np.int64], NDArray[np.int64]]], n_rows: int
) -> tuple[NDArray[np.uint8], NDArray[np.bool]] | None:
    """Rows that are in all the same sets make a piece.

    Returns each row's piece, and which pieces each training and test set holds. None if the
    pieces are too many, or a set repeats a row.
    """
    piece, members = np.zeros(n_rows, np.uint8), np.zeros((0, 1), bool)
    for rows in (rows for split in splits for rows in split):
        inside = np.zeros(n_rows, np.uint8)
        inside[rows] = 1
        finer = 2 * piece + inside
        present = np.flatnonzero(np.bincount(finer))
        if len(present) > _MOST_PIECES or np.count_nonzero(inside) < len(rows):
            return None
        renumbered = np.zeros(256, np.uint8)
        renumbered[present] = np.arange(len(present))
        piece, members = renumbered[finer], np.vstack([members[:, present // 2], present % 2 == 1])
    return piece, members


def _from_pieces(
    data: Dataset, piece: NDArray[np.uint8], members: NDArray[np.bool], backend: Backend
) -> Folds:
    data.heaviest_row()
    digests = {}
    for number in range(members.shape[1]):
        with suppress(NoWeightError):
            digests[number] = digest_dataset(data.subset(_rows(piece == number)), backend)
    sets = [np.flatnonzero(row).tolist() for row in members[:, list(digests)]]
    pairs = [pair for pair in zip(sets[::2], sets[1::2], strict=True) if all(pair)]
    return _pooled(list(digests.values()), pairs, backend)


def _rows(marked: NDArray[np.bool]) -> Rows:
    rows = np.flatnonzero(marked)
    return slice(int(rows[0]), int(rows[-1]) + 1) if rows[-1] - rows[0] < len(rows) else rows


def _pooled(
    digests: Sequence[Digest], members: list[tuple[list[int], list[int]]], backend: Backend
) -> Folds:
    pool = Pool(digests, backend)
    each = [Fold(pool.total(train), pool.total(test)) for train, test in members]
    return _checked(Folds(pool.total(range(len(digests))), each))


def _each_on_its_own(
    data: Dataset, splitting: Splitting, reduce: Callable[[Dataset], Digest]
) -> Folds:
    total, each = reduce(data), []
    for train, test in row_splits(data, splitting):
        with suppress(NoWeightError):
            each.append(Fold(reduce(train), reduce(test)))
    return _checked(Folds(total, each))


def _checked(folds: Folds) -> Folds:
    if not folds.each:
        raise ValueError("No fold of cv has both training and test rows of positive weight.")
    return folds
