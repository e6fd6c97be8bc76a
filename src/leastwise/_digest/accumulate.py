"""Batches adding up to one digest, or to a few in order, in memory that does not grow with them."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._backends import Backend, Floats, get_backend
from .._data import Dataset, Layout, NoWeightError, as_table
from .._tuning import TUNING
from .build import digest_dataset
from .centre import Shares
from .factor import check_factor_fits
from .record import Digest

# The cost of a total grows with these, and that of adding a batch falls.
_MOST_WAITING, _MOST_DIGESTS = 32, 6
# A run is at most this share of a fold, so the nearest edge of one is within half of that.
_RUNS_A_FOLD = 4


class _Rows(NamedTuple):
    """A checked copy of a short batch: X, Y and the weights, side by side."""

    values: Floats
    eps: Floats


@dataclass(frozen=True, eq=False)
class Accumulator:
    """The rows so far. It is immutable, so a batch that fails changes nothing."""

    layout: Layout
    digests: tuple[Digest, ...] = ()
    """Large ones are merged rarely, so that rounding grows as log(batches)."""
    waiting: tuple[_Rows, ...] = ()
    n_waiting: int = 0
    n_dropped: int = 0
    """Apart from those that the digests count."""

    def plus_rows(self, data: Dataset, backend: Backend) -> "Accumulator":
        if data.layout is not self.layout:  # it has new levels
            self = replace(self._flushed(backend), layout=data.layout)
        p = self.layout.n_features
        if data.n_rows * data.n_columns >= TUNING.waiting_values and data.n_rows >= p:
            return self._plus_dataset(data, backend)
        check_factor_fits(self.n_waiting + data.n_rows, p, copies=4)
        parts = [table.host_rows(slice(0, data.n_rows)) for table in data.tables]
        values = np.concat(parts if data.weights else [*parts, np.ones((data.n_rows, 1))], axis=1)
        if not (np.isfinite(values).all() and values[:, -1].min() >= 0):
            data.check_values()
            values = values[values[:, -1] > 0]
        rows = _Rows(values, np.concat([data.X.eps, data.Y.eps]))
        n_dropped = data.count_dropped(int(np.count_nonzero(values[:, -1])))
        waiting, n_waiting = (*self.waiting, rows), self.n_waiting + len(values)
        grown = Accumulator(
            self.layout, self.digests, waiting, n_waiting, self.n_dropped + n_dropped
        )
        is_full = (
            n_waiting * values.shape[1] >= TUNING.waiting_values or len(waiting) >= _MOST_WAITING
        )
        return grown._flushed(backend) if is_full and n_waiting >= 2 * p else grown

    def total(self, backend: Backend) -> Digest | None:
        """None if no row has had any weight."""
        if not (digests := self._flushed(backend).digests):
            return None
        total = Digest.total(digests).matched_to(self.layout)
        return (
            replace(total, n_dropped=total.n_dropped + self.n_dropped) if self.n_dropped else total
        )

    def merged(self, backend: Backend) -> "Accumulator":
        """With at most one digest, and no rows waiting."""
        total = self.total(backend)
        return (
            Accumulator(self.layout, (total,)) if total else replace(self, waiting=(), n_waiting=0)
        )

    def joined(self, other: "Accumulator") -> "Accumulator":
        """Both are merged."""
        digests, n_dropped = (*self.digests, *other.digests), self.n_dropped + other.n_dropped
        joined = Accumulator(self.layout.joined(other.layout), digests, n_dropped=n_dropped)
        return joined.merged(get_backend("numpy"))

    def has_extreme_values(self) -> bool:
        """Whether adding up or solving could overflow."""
        sizes = [self.waiting[-1].values] if self.waiting else []
        for digest in self.digests[-1:]:
            sizes += [
                digest.x_sd,
                digest.x_mean,
                digest.y_sd,
                digest.y_mean,
                np.array(digest.weight),
            ]
        return bool(sizes) and bool(
            np.abs(np.frexp(np.concat(sizes, axis=None))[1]).max(initial=0) > 300
        )

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds one digest: waiting rows and small digests would give rows away."""
        return Accumulator, tuple(vars(self.merged(get_backend("numpy"))).values())

    def _flushed(self, backend: Backend) -> "Accumulator":
        emptied = replace(self, waiting=(), n_waiting=0) if self.waiting else self
        if not self.n_waiting:
            return emptied
        values = np.concat([rows.values for rows in self.waiting])
        p = self.layout.n_features
        eps = np.maximum.reduce([rows.eps for rows in self.waiting])
        weights = None if (values[:, -1] == 1).all() else as_table(values[:, -1], "sample_weight")
        X = replace(as_table(values[:, :p], "X"), eps=eps[:p])
        Y = replace(as_table(values[:, p:-1], "y"), eps=eps[p:])
        return emptied._plus_dataset(Dataset(X, Y, weights, self.layout), backend)

    def _plus_dataset(self, data: Dataset, backend: Backend) -> "Accumulator":
        try:
            digests = [*self.digests, digest_dataset(data, backend)]
        except NoWeightError:
            return replace(self, n_dropped=self.n_dropped + data.count_dropped(0))
        if len(digests) > _MOST_DIGESTS:
            first = len(digests) - 2
            while first and digests[first - 1].n_rows <= 4 * sum(
                it.n_rows for it in digests[first:]
            ):
                first -= 1
            digests[first:] = [Digest.total(digests[first:])]
        return replace(self, digests=tuple(digests))


@dataclass(frozen=True, eq=False)
class Runs:
    """Digests of short runs of consecutive rows, to be cut into folds once all are counted."""

    n_folds: int
    closed: tuple[Digest, ...] = ()
    open: Accumulator | None = None
    n_open: int = 0
    n_dropped: int = 0

    @property
    def n_rows(self) -> int:
        return self.n_open + sum(run.n_rows for run in self.closed)

    def plus_rows(self, data: Dataset, backend: Backend) -> "Runs":
        try:
            kept = None if data.weights is None else Shares.of(data).kept
        except NoWeightError:
            return replace(self, n_dropped=self.n_dropped + data.count_dropped(0))
        n_rows = data.n_rows if kept is None else len(kept)
        runs = replace(self, n_dropped=self.n_dropped + data.count_dropped(n_rows))
        done = 0
        longest = self._longest(self.n_rows + n_rows)
        with data.checked_on_failure():
            while done < n_rows:
                start = done
                done = min(done + longest - runs.n_open, n_rows)
                rows = (
                    slice(start, done) if kept is None else slice(kept[start], kept[done - 1] + 1)
                )
                grown = (runs.open or Accumulator(data.layout)).plus_rows(
                    data.subset(rows), backend
                )
                runs = replace(
                    runs, open=replace(grown, n_dropped=0), n_open=runs.n_open + done - start
                )
                runs = runs.finished(backend) if runs.n_open == longest else runs
        return runs._merged()

    def finished(self, backend: Backend) -> "Runs":
        last = self.open and self.open.total(backend)
        return replace(
            self, closed=(*self.closed, last) if last else self.closed, open=None, n_open=0
        )

    def __add__(self, later: "Runs") -> "Runs":
        """Both are finished."""
        closed, n_dropped = (*self.closed, *later.closed), self.n_dropped + later.n_dropped
        return replace(self, closed=closed, n_dropped=n_dropped)._merged()

    def cut(self, starts: list[int]) -> list[Digest]:
        """The rows between the edges of runs that are nearest to these."""
        edges = np.cumsum([0, *(run.n_rows for run in self.closed)])
        cuts = [0, *(int(np.abs(edges - start).argmin()) for start in starts), len(self.closed)]
        return [Digest.total(self.closed[a:b]) for a, b in pairwise(cuts)]

    def _longest(self, n_rows: int) -> int:
        return max(n_rows // (_RUNS_A_FOLD * self.n_folds), 1)

    def _merged(self) -> "Runs":
        """Neighbours become one run where that is short enough."""
        longest, groups, length = self._longest(self.n_rows), list[list[Digest]](), np.inf
        for run in self.closed:
            if (length := length + run.n_rows) > longest:
                groups.append([])
                length = run.n_rows
            groups[-1].append(run)
        return replace(self, closed=tuple(map(Digest.total, groups)))
