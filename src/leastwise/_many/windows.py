"""A fit for the window that ends at each row, from sums that only ever grow.

Each group's rows are cut into *pieces* that repeat with the window's length. A window is then the
end of an earlier piece, some whole pieces, and the start of its own: a suffix sum, a range and a
prefix sum. See van Herk (1992), who does the same for maxima.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._backends import Anchored, Array, Codes, Flags, Floats, Indices
from .._data import Rows, no_weight, reduce_blocks
from .careful import put_carefully
from .pieces import Factors, Products, Tree
from .rows import GroupedRows, sorted_by
from .solver import Answers, Settings, Solver, Sums

_LONGEST_PIECE, _MOST_PIECE_VALUES = 4096, 2**20
# The weighted mean must not drift far from a piece's anchor.
_MOST_HALF_LIVES = 16
# With fewer windows, a block's fixed costs would count.
_LEAST_BLOCK, _MOST_BLOCK_VALUES = 4096, 2**20
_CAREFUL_VALUES = 2**22
# After a long gap, rows with less of their weight left than this are as if absent.
_FADED = 1e-100


class Window(NamedTuple):
    length: int | None
    half_life: float | None
    min_rows: int | None


class ByWindow(NamedTuple):
    answers: Answers
    n_rows: Floats
    is_wanted: Flags
    """False where there are not yet as many rows as were asked for."""


class Windows:
    """A *place* is a row's position once the rows are sorted by group."""

    def __init__(self, rows: GroupedRows, window: Window, settings: Settings) -> None:
        self.rows, self.window, self.settings = rows, window, settings
        self.pairs, self.n = rows.pairs, rows.data.n_rows
        self.answers = Answers.empty(self.pairs, self.n)
        self.order, sizes = None, np.array([self.n])
        if len(rows.groups.labels):
            codes = rows.groups.codes
            self.order, sizes = sorted_by(codes), np.bincount(codes.astype(np.int64) + 1)
        self.length = min(window.length or self.n, int(sizes.max()))
        self.drops_rows = self.length < sizes.max()
        self.weights = rows.weights_of(self._rows(slice(None)))
        self.starts, self.group_starts = self._cut(sizes[sizes > 0])
        self.stops = np.append(self.starts[1:], self.n)
        self.counted = None
        if self.weights is not None:
            self.counted = np.concat([[0], np.cumsum(self.weights > 0)])
            if not self.counted[-1]:
                raise no_weight(rows.data.X.has_gaps)
        self._anchors, self._decayed_counts = self._choose_anchors(), self._count_with_decay()

    def solve(self) -> ByWindow:
        rows, pairs, backend, settings = self.rows, self.pairs, self.rows.backend, self.settings
        found = ByWindow(self.answers, np.empty(self.n), np.empty(self.n, bool))
        solver, in_doubt = Solver(pairs, settings, rows.eps, backend), np.empty(self.n, bool)
        middles = self._middles()

        def solve(pieces: slice, places: slice, codes: Indices) -> None:
            numbers = np.arange(places.start, places.stop)
            first = self._first_places(numbers, self.group_starts[pieces][codes])
            counts, own = self._counts(first, numbers), self._rows(places)
            sums = self._sums(pieces, places, codes, middles)
            effective = self._effective(first, numbers, counts)
            counts = counts if self.window.half_life is None else counts * (effective > 0)
            sums = sums._replace(n_rows=backend.asarray(effective))
            answers, is_doubtful = solver.solve(sums)
            if is_doubtful.any() and not backend.xp.isfinite(backend.xp.sum(sums.products)):
                rows.check_values()
            found.answers.put(own, answers)
            found.n_rows[own] = counts
            found.is_wanted[own] = is_wanted = self._is_wanted(numbers - first + 1, counts)
            has_enough = counts >= settings.least_rows(pairs.n_features)
            in_doubt[places] = is_doubtful & is_wanted & has_enough

        self._each_block(solve)
        self._solve_carefully(np.flatnonzero(in_doubt))
        return found

    def _cut(self, sizes: Indices) -> tuple[Indices, Indices]:
        """Each piece's first place, and its group's. Any short piece comes first in its group."""
        longest = min(_LONGEST_PIECE, _MOST_PIECE_VALUES // self.pairs.size + 1)
        if half_life := self.window.half_life:
            longest = min(longest, math.ceil(_MOST_HALF_LIVES * half_life))
        period = self.length if self.drops_rows else longest
        per_period = math.ceil(period / longest)
        ends, counts = sizes.cumsum(), -(-sizes * per_period // period)
        group = np.repeat(np.arange(len(sizes)), counts)
        from_the_end = counts.cumsum()[group] - np.arange(len(group))
        group_starts = (ends - sizes)[group]
        starts = np.maximum(ends[group] - from_the_end * period // per_period, group_starts)
        return starts, group_starts

    def _choose_anchors(self) -> Floats:
        """A piece's first row is in all of its windows. If it has no weight, another stands in."""
        if not self.settings.fit_intercept:
            return np.zeros((len(self.starts), self.pairs.width - 1))
        places = self.starts
        if self.weights is not None and self.counted is not None:
            (usable,), count = np.nonzero(self.weights), self.counted[places + 1]
            is_empty = count == self.counted[self._first_places(places, self.group_starts)]
            places = usable[np.minimum(count - 1 + is_empty, len(usable) - 1)]
        return self.rows.values(self._rows(places))

    def _middles(self) -> Products | None:
        """The whole pieces that all of a piece's windows hold, with the weights at its start."""
        first = np.searchsorted(
            self.starts, np.maximum(self.stops - self.length, self.group_starts)
        )
        stop, backend, anchors = np.arange(len(first)), self.rows.backend, self._anchors
        if (first >= stop).all():
            return None
        values = np.empty((len(first), self.pairs.size))

        def add_up(pieces: slice, places: slice, codes: Indices) -> None:
            block = self._block(pieces, places, codes, 0, self.stops[pieces])
            values[pieces] = backend.to_numpy(backend.group_moments(block, self.pairs))

        self._each_block(add_up)
        totals = Products.of(self.pairs, values, anchors, np.zeros(len(first)))
        tree = Tree(totals.__getitem__, len(totals), self.window.half_life, self.stops)
        middles = tree.ranges(np.minimum(first, stop), stop)
        return replace(middles, values=middles.about(anchors), anchors=anchors)

    def _sums(self, pieces: slice, places: slice, codes: Indices, middles: Products | None) -> Sums:
        backend, xp, starts = self.rows.backend, self.rows.backend.xp, self.starts[pieces]
        leaving = None
        if self.drops_rows:
            leaving = self._block(pieces, places, codes, self.length, starts)
        entering = self._block(pieces, places, codes, 0, starts)
        start = (
            np.zeros((len(starts), self.pairs.size)) if middles is None else middles.values[pieces]
        )
        products = backend.running_moments(entering, leaving, backend.asarray(start), self.pairs)

        def of_each(values: Array) -> Array:
            return xp.take(values.mT, backend.asarray(codes), axis=1)

        sums = Sums(products, of_each(entering.anchors), None)
        if middles is not None:
            sums = sums._replace(gross=of_each(backend.asarray(middles.marks[pieces])))
        if (unit := self._growth(places, starts, codes)) is not None:
            sums = sums._replace(unit=backend.asarray(unit))
        return sums

    def _block(
        self, pieces: slice, places: slice, codes: Indices, lag: int, origins: Indices
    ) -> Anchored:
        """The rows `lag` places before these. The row before a piece's origin has full weight."""
        earlier: Rows = slice(places.start - lag, places.stop - lag)
        factors = self._growth(places, origins + lag, codes)
        if (self.starts[pieces] - lag < self.group_starts[pieces]).any():
            numbers = np.arange(places.start - lag, places.stop - lag)
            is_inside = numbers >= self.group_starts[pieces][codes]
            factors = np.where(is_inside, 1.0 if factors is None else factors, 0.0)
            earlier = earlier if numbers[0] >= 0 else np.maximum(numbers, 0)
        if self.weights is not None:
            factors = self.weights[earlier] * (1.0 if factors is None else factors)
        groups = Codes(codes, pieces.stop - pieces.start)
        anchors = self.rows.backend.asarray(self._anchors[pieces])
        return self.rows.anchored(self._rows(earlier), factors, groups, anchors, keep=lag > 0)

    def _growth(self, places: slice, origins: Indices, codes: Indices) -> Floats | None:
        """Later rows grow heavier, which gives the same fits as earlier ones growing lighter."""
        if (half_life := self.window.half_life) is None:
            return None
        return np.exp2((np.arange(places.start + 1, places.stop + 1) - origins[codes]) / half_life)

    def _each_block(self, work: Callable[[slice, slice, Indices], None]) -> None:
        """Give `work` some whole pieces, their places, and the piece of each of those."""

        def on_block(block: slice) -> None:
            first, stop = np.searchsorted(self.starts, [block.start, block.stop]).tolist()
            if first < stop:
                pieces = slice(first, stop)
                codes = np.repeat(np.arange(stop - first), self.stops[pieces] - self.starts[pieces])
                work(pieces, slice(int(self.starts[first]), int(self.stops[stop - 1])), codes)

        backend, size = self.rows.backend, self.pairs.size
        row_bytes = (8 if backend.compiles else 64) * size
        least_rows = min(_LEAST_BLOCK, _MOST_BLOCK_VALUES // size)
        reduce_blocks(on_block, lambda *_: None, self.n, row_bytes, backend, least_rows=least_rows)

    def _solve_carefully(self, places: Indices) -> None:
        def leaves(numbers: Indices) -> Factors:
            return self.rows.factors(self._rows(numbers))

        tree = Tree(leaves, self.n, self.window.half_life)
        size = _CAREFUL_VALUES // (self.pairs.order * self.pairs.width) + 1
        for own in np.split(places, range(size, len(places), size)) if len(places) else ():
            pieces = np.searchsorted(self.starts, own, "right") - 1
            first = self._first_places(own, self.group_starts[pieces])
            n_rows = self._effective(first, own, self._counts(first, own))
            factors = tree.ranges(first, own + 1)
            put_carefully(self.answers, self._rows(own), factors, n_rows, self.settings)

    def _rows(self, places: Rows) -> Array:
        """A slice stays one only if the rows are in order already."""
        return places if self.order is None else self.order[places]

    def _first_places(self, last: Indices, group_starts: Indices) -> Indices:
        return np.maximum(last - (self.length - 1), group_starts)

    def _counts(self, first: Indices, last: Indices) -> Indices:
        """The rows that have weight."""
        if self.counted is None:
            return last + 1 - first
        return np.asarray(self.counted[last + 1] - self.counted[first])

    def _effective(self, first: Indices, last: Indices, counts: Indices) -> Floats:
        """Rows that have faded count for less: Kish's `(Σ decay)² / Σ decay²`."""
        if (half_life := self.window.half_life) is None:
            return counts.astype(np.float64)
        decay = np.exp2((first - last - 1) / half_life)
        plain, squared = (
            totals[last + 1] - decay**power * totals[first]
            for power, totals in enumerate(self._decayed_counts, 1)
        )
        return np.where(plain > _FADED, plain**2 / squared, 0.0)

    def _count_with_decay(self) -> list[Floats]:
        """Before each place: `Σ decay` and `Σ decay²` over all the rows that have weight."""
        if (half_life := self.window.half_life) is None:
            return []
        from scipy.signal import lfilter

        ones = np.concat([[0.0], np.ones(self.n) if self.weights is None else self.weights > 0])
        return [lfilter([1.0], [1.0, -(2 ** (-power / half_life))], ones) for power in (1, 2)]

    def _is_wanted(self, lengths: Indices, counts: Indices) -> Flags:
        length, _, min_rows = self.window
        if min_rows is None and length is not None:
            return lengths >= length
        return counts >= (min_rows or self.pairs.n_features + self.settings.fit_intercept or 1)
