"""Batches adding up to one digest, in memory that does not grow with their number."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend, Floats, get_backend
from .._data import Dataset, Layout, NoWeightError, as_table
from .build import digest_dataset
from .limits import check_factor_fits
from .record import Digest

# A pass has a fixed cost, so batches of fewer values than this wait for others.
_SHORT_VALUES = 2**16
_BUFFER_VALUES = 2**19


class _Rows(NamedTuple):
    """A checked copy of a short batch: X, Y and the weights, side by side."""

    values: Floats
    eps: Floats


@dataclass(frozen=True, eq=False)
class Accumulator:
    """The rows so far. It is immutable, so a batch that fails changes nothing."""

    layout: Layout
    digests: tuple[Digest, ...] = ()
    """Each of over twice the rows of the next, so that rounding grows as log(batches)."""
    waiting: tuple[_Rows, ...] = ()
    n_waiting: int = 0

    def plus_rows(self, data: Dataset, backend: Backend) -> "Accumulator":
        p = self.layout.n_features
        if data.n_rows * data.n_columns >= _SHORT_VALUES and data.n_rows >= p:
            return self._plus_dataset(data, backend)
        check_factor_fits(self.n_waiting + data.n_rows, p, copies=4)
        every_row = slice(0, data.n_rows)
        parts = [table.host_rows(every_row) for table in data.tables]
        values = np.concat(parts if data.weights else [*parts, np.ones((data.n_rows, 1))], axis=1)
        if not (np.isfinite(values).all() and values[:, -1].min() >= 0):
            data.check_values()
        waiting, n_waiting = (
            (*self.waiting, _Rows(values, np.concat([data.X.eps, data.Y.eps]))),
            self.n_waiting + len(values),
        )
        grown = replace(self, waiting=waiting, n_waiting=n_waiting)
        is_full = n_waiting * values.shape[1] >= _BUFFER_VALUES and n_waiting >= 2 * p
        return grown.flushed(backend) if is_full else grown

    def plus(self, digest: Digest) -> "Accumulator":
        digests = [*self.digests, digest]
        while len(digests) > 1 and digests[-2].n_rows <= 2 * digests[-1].n_rows:
            digests[-2:] = [digests[-2] + digests[-1]]
        return replace(self, digests=tuple(digests))

    def flushed(self, backend: Backend) -> "Accumulator":
        if not self.waiting:
            return self
        values, p = np.concat([rows.values for rows in self.waiting]), self.layout.n_features
        eps = np.max([rows.eps for rows in self.waiting], axis=0)
        weights = None if (values[:, -1] == 1).all() else as_table(values[:, -1], "sample_weight")
        X = replace(as_table(values[:, :p], "X"), eps=eps[:p])
        Y = replace(as_table(values[:, p:-1], "y"), eps=eps[p:])
        emptied = replace(self, waiting=(), n_waiting=0)
        return emptied._plus_dataset(Dataset(X, Y, weights, self.layout), backend)

    def total(self, backend: Backend) -> Digest | None:
        """None if no row has had any weight."""
        digests = self.flushed(backend).digests
        return Digest.total(digests) if digests else None

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds digests, not the rows that were waiting."""
        return Accumulator, (self.layout, self.flushed(get_backend("numpy")).digests)

    def _plus_dataset(self, data: Dataset, backend: Backend) -> "Accumulator":
        try:
            return self.plus(digest_dataset(data, backend))
        except NoWeightError:
            return self
