"""Arrays, frames, streams and Dask collections, each to one digest."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .._backends import BackendFallbackWarning, choose_backend
from .._data import (
    Layout,
    NoWeightError,
    Roles,
    as_dataset,
    fused,
    is_dask,
    is_empty,
    matching_partitions,
    naming,
)
from .accumulate import Accumulator
from .build import digest_dataset
from .record import Digest

_MERGED_AT_ONCE = 8


class Reading(NamedTuple):
    """A digest, and where it was really made."""

    digest: Digest
    backend: str
    fallback: BackendFallbackWarning | None

    def warn(self, stacklevel: int) -> None:
        if self.fallback is not None:
            warnings.warn(self.fallback, stacklevel=stacklevel + 1)


def digest(X: Any, y: Any, sample_weight: Any = None, *, backend: str = "auto") -> Digest:
    """Reduce rows to a `Digest`. The arguments are those of `LinearRegression` and its `fit`."""
    reading = read(X, y, sample_weight, backend)
    reading.warn(stacklevel=2)
    return reading.digest


def digest_batches(
    batches: Iterable[Any],
    *,
    target: str | Sequence[str] | None = None,
    features: Sequence[str] | None = None,
    weight: str | None = None,
    backend: str = "auto",
) -> Digest:
    """Reduce a stream to a `Digest`, in one read. The arguments are those of `fit_batches`."""
    reading = read_batches(batches, Roles(target, features, weight), backend)
    reading.warn(stacklevel=2)
    return reading.digest


def read(X: Any, y: Any, weights: Any, backend: str, like: Layout | None = None) -> Reading:
    if is_dask(X):
        return _read_partitions(X, y, weights, backend, like)
    data = as_dataset(X, y, weights, like)
    chosen, fallback = choose_backend(backend, data.X.home)
    return Reading(digest_dataset(data, chosen), chosen.name, fallback)


def read_batches(batches: Iterable[Any], roles: Roles, backend: str) -> Reading:
    if hasattr(batches, "shape"):
        raise TypeError("batches must be an iterable of batches. For one array or frame, use fit.")
    rows, total = None, None
    for number, batch in enumerate(batches):
        with naming("batch", number):
            X, y, weights = roles.split(batch)
            if is_empty(X, y):
                continue
            data = as_dataset(X, y, weights, rows.layout if rows else None)
            if rows is None:
                chosen, fallback = choose_backend(backend, data.X.home)
            rows = (rows or Accumulator(data.layout)).plus_rows(data, chosen)
    if rows is None or (total := rows.total(chosen)) is None:
        raise ValueError(
            "The batches hold no rows of positive weight. If they come from a generator, "
            "note that it can be read only once."
        )
    return Reading(total, chosen.name, fallback)


def _read_partitions(X: Any, y: Any, weights: Any, backend: str, like: Layout | None) -> Reading:
    """Digest each partition on its worker, and add the digests in a tree."""
    from dask import delayed

    parts = list(enumerate(matching_partitions(X, y=y, sample_weight=weights)))
    if like is None and any(dtype.kind not in "biuf" for dtype in getattr(X, "dtypes", ())):
        # Levels are fixed by the first partition that has rows.
        layouts = (delayed(_layout)(number, *part).compute() for number, part in parts)
        like = next(filter(None, layouts), None)
    level = fused([delayed(_read_partition)(n, *part, backend, like) for n, part in parts])
    while len(level) > 1:
        groups = (level[i : i + _MERGED_AT_ONCE] for i in range(0, len(level), _MERGED_AT_ONCE))
        level = [delayed(_merge)(*group) for group in groups]
    reading: Reading | None = level[0].compute()
    if reading is None:
        raise NoWeightError("X has no rows of positive weight.")
    return reading


def _layout(number: int, X: Any, y: Any, weights: Any) -> Layout | None:
    with naming("partition", number):
        return None if is_empty(X, y) else as_dataset(X, y, weights).layout


def _read_partition(
    number: int, X: Any, y: Any, weights: Any, backend: str, like: Layout | None
) -> Reading | None:
    if is_empty(X, y):
        return None
    with naming("partition", number):
        data = as_dataset(X, y, weights, like)
        chosen, fallback = choose_backend(backend, data.X.home)
        try:
            with chosen.on_one_thread():  # Dask has a worker on each core already
                return Reading(digest_dataset(data, chosen), chosen.name, fallback)
        except NoWeightError:
            return None


def _merge(*readings: Reading | None) -> Reading | None:
    if not (present := [reading for reading in readings if reading is not None]):
        return None
    # If any worker fell back, that is what the user must hear of.
    worst = next((reading for reading in present if reading.fallback), present[0])
    return worst._replace(digest=sum((r.digest for r in present[1:]), present[0].digest))
