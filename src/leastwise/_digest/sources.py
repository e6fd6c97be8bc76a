"""Any source to one digest, or to one for each fold."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend
from .._data import (
    Dataset,
    InMemory,
    NoWeightError,
    Outcome,
    Part,
    Reduction,
    Roles,
    Source,
    Stream,
    add_present,
    as_source,
)
from .accumulate import Accumulator
from .build import digest_dataset
from .few_rows import positive_shares
from .record import Digest
from .sparse_route import sparse_rows, suits_iterating


def digest(X: Any, y: Any, sample_weight: Any = None, *, backend: str = "auto") -> Digest:
    """Reduce rows to a `Digest`. The arguments are those of `LinearRegression` and its `fit`.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.digest([[0], [1]], [1, 3]) + lw.digest([[2]], [5])
    <Digest of 3 rows, 1 feature(s) and 1 target(s)>
    """
    reading = read(as_source(X, y, sample_weight, backend))
    reading.warn()
    return reading.value


def digest_batches(
    batches: Iterable[Any],
    *,
    target: str | Sequence[str] | None = None,
    features: Sequence[str] | None = None,
    weight: str | None = None,
    backend: str = "auto",
) -> Digest:
    """Reduce a stream to a `Digest`, in one read. The arguments are those of `fit_batches`."""
    reading = read(Stream(batches, Roles(target, features, weight), backend))
    reading.warn()
    return reading.value


def read(source: Source) -> Outcome[Digest]:
    if isinstance(source, InMemory):
        return source.outcome(digest_dataset(source.part.data, source.part.backend))
    dealt = read_dealt(source, 1)
    return dealt.holding(dealt.value[0])


def summarise(data: Dataset, backend: Backend) -> Digest:
    """A digest for use within one fit, for which sparse data may stay as rows."""
    return sparse_rows(data) if suits_iterating(data) else digest_dataset(data, backend)


def read_dealt(source: Source, n_folds: int) -> Outcome[list[Digest]]:
    """Deal the rows that have weight to the folds in turn. Folds that get none are left out."""
    dealt = source.reduce(Reduction(partial(_deal, n_folds), _merge, _totals))
    if not (digests := [digest for digest in dealt.value if digest is not None]):
        raise NoWeightError("The data holds no rows of positive weight.")
    return dealt.holding(digests)


class _Hands(NamedTuple):
    folds: list[Accumulator]
    next_fold: int


def _deal(n_folds: int, hands: _Hands | None, part: Part) -> _Hands:
    data, backend = part.data, part.backend
    if n_folds == 1:
        rows = hands.folds[0] if hands else Accumulator(data.layout)
        return _Hands([rows.plus_rows(data, backend)], 0)
    # Partitions start at different folds, so that short ones fill them all.
    folds, fold = hands or _Hands([Accumulator(data.layout)] * n_folds, part.partition % n_folds)
    try:
        kept = None if data.weights is None else positive_shares(data)[0]
    except NoWeightError:
        return _Hands(folds, fold)
    n_rows, folds = data.n_rows if kept is None else len(kept), list(folds)
    with data.checked_on_failure():
        for start in range(min(n_folds, n_rows)):
            every = slice(start, n_rows, n_folds)
            hand = data.subset(every if kept is None else np.asarray(kept[every]))
            folds[(fold + start) % n_folds] = folds[(fold + start) % n_folds].plus_rows(
                hand, backend
            )
    return _Hands(folds, (fold + n_rows) % n_folds)


def _totals(hands: _Hands, backend: Backend) -> list[Digest | None]:
    return [rows.total(backend) for rows in hands.folds]


def _merge(first: list[Digest | None], second: list[Digest | None]) -> list[Digest | None]:
    return list(map(add_present, first, second))
