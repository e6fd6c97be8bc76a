"""Digests of many pieces of the rows, on the host, and the digest of any range of those pieces.

Each piece is shifted by an *anchor*, which is one of its own rows. Pieces are only ever added, so a
row leaves no trace in a range that does not hold it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np

from .._backends import Backend, Flags, Floats, Indices, Pairs, get_backend
from .._data import Rows, reduce_blocks
from .._digest import column_norms, householder, is_whole_number
from .solver import Sums

ROOT_SCALE = 2.0**-16
"""Factors are of rows times this, so that a norm of the largest floats does not overflow."""


@dataclass(frozen=True, eq=False)
class Pieces(ABC):
    pairs: Pairs
    values: Floats
    anchors: Floats
    marks: Floats
    """For each column, what tells how far it may be rounded."""
    n_rows: Floats

    BRANCHES: ClassVar[int]
    """How many pieces make one on the next level of a tree."""

    @property
    def arrays(self) -> tuple[Floats, ...]:
        return self.values, self.anchors, self.marks, self.n_rows

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Rows) -> Self:
        return type(self)(self.pairs, *(it[rows] for it in self.arrays))

    def __setitem__(self, rows: Rows, own: Self) -> None:
        for array, values in zip(self.arrays, own.arrays, strict=True):
            array[rows] = values

    @classmethod
    def joined(cls, several: Sequence[Self]) -> Self:
        columns = zip(*(it.arrays for it in several), strict=True)
        return cls(several[0].pairs, *map(np.concat, columns))

    @classmethod
    @abstractmethod
    def zeros(cls, pairs: Pairs, count: int) -> Self: ...

    @classmethod
    @abstractmethod
    def merged(cls, tables: Sequence[tuple[Self, Floats]]) -> Self:
        """One piece for each row of the tables. A table comes with factors for its weights."""

    @classmethod
    def _with_values(cls, pairs: Pairs, values: Floats) -> Self:
        anchors, marks = np.zeros((2, len(values), pairs.width - 1))
        return cls(pairs, values, anchors, marks, np.zeros(len(values)))


Kind = TypeVar("Kind", bound=Pieces)


def _heaviest_anchors(anchors: list[Floats], weights: list[Floats]) -> Floats:
    best = np.concat(weights, axis=1).argmax(axis=1)
    return np.asarray(np.concat(anchors, axis=1)[np.arange(len(best)), best])


class Products(Pieces):
    """The values are `Pairs`. The marks are the largest sums of squares that went into them."""

    BRANCHES = 4

    @classmethod
    def of(cls, pairs: Pairs, values: Floats, anchors: Floats, n_rows: Floats) -> Self:
        return cls(pairs, values, anchors, values[:, pairs.diagonal[1:]], n_rows)

    @classmethod
    def zeros(cls, pairs: Pairs, count: int) -> Self:
        return cls._with_values(pairs, np.zeros((count, pairs.size)))

    @classmethod
    def merged(cls, tables: Sequence[tuple[Self, Floats]]) -> Self:
        tables = [(it.scaled(factors), factors) for it, factors in tables]
        weights = [it.values[..., 0] for it, _ in tables]
        anchors = _heaviest_anchors([it.anchors for it, _ in tables], weights)
        values = sum(it.about(anchors[:, None]).sum(axis=1) for it, _ in tables)
        n_rows = sum((it.n_rows * (factors > 0)).sum(axis=1) for it, factors in tables)
        total = cls.of(tables[0][0].pairs, np.asarray(values), anchors, np.asarray(n_rows))
        marks = sum(it.marks.sum(axis=1) for it, _ in tables)
        return replace(total, marks=np.maximum(marks, total.marks))

    def scaled(self, factors: Floats) -> Self:
        values, marks = (_times(it, factors[..., None]) for it in (self.values, self.marks))
        return replace(self, values=values, marks=marks)

    def about(self, anchors: Floats) -> Floats:
        """The values, had the rows been shifted by these anchors."""
        (left, right), sums = self.pairs.columns, self.values[..., : self.pairs.width]
        gaps = np.zeros_like(sums)
        gaps[..., 1:] = np.where(sums[..., :1] > 0, self.anchors - anchors, 0)
        moved = sums + gaps * sums[..., :1]
        return np.asarray(
            self.values + gaps[..., left] * moved[..., right] + sums[..., left] * gaps[..., right]
        )

    def on(self, backend: Backend) -> Sums:
        arrays = (self.values, self.anchors.T, self.n_rows, self.marks.T)
        return Sums(*(backend.asarray(np.ascontiguousarray(it)) for it in arrays))


class Factors(Pieces):
    """The values are the `[R, C]` of `[1, X, Y]`, over a last row with the residuals' norms.

    The marks are each column's `eps`, or 0 if it holds only whole numbers that are exact.
    """

    BRANCHES = 16

    @classmethod
    def of_rows(cls, pairs: Pairs, rows: Floats, weights: Floats, eps: Floats) -> Self:
        """A row is its own anchor, so all but its first value are 0."""
        values, has_weight = np.zeros((*weights.shape, 2, pairs.width)), weights > 0
        values[..., 0, 0], rows = (
            ROOT_SCALE * np.sqrt(weights),
            np.where(has_weight[..., None], rows, 0.0),
        )
        is_exact = is_whole_number(rows, eps, np)
        return cls(pairs, values, rows, np.where(is_exact, 0.0, eps), has_weight.astype(np.float64))

    @classmethod
    def zeros(cls, pairs: Pairs, count: int) -> Self:
        return cls._with_values(pairs, np.zeros((count, pairs.order + 1, pairs.width)))

    @classmethod
    def merged(cls, tables: Sequence[tuple[Self, Floats]]) -> Self:
        pairs, count = tables[0][0].pairs, len(tables[0][1])
        total, order = cls.zeros(pairs, count), pairs.order
        scaled = [it.values * np.sqrt(factors)[..., None, None] for it, factors in tables]
        weights = [np.abs(it[..., 0, 0]) for it in scaled]
        total.anchors[...] = _heaviest_anchors([it.anchors for it, _ in tables], weights)
        for values, (own, factors) in zip(scaled, tables, strict=True):
            gaps = own.anchors - total.anchors[:, None]
            values[..., 0, 1:] += _times(gaps, values[..., 0, :1])
            marks = (own.marks * (factors > 0)[..., None]).max(axis=1)
            total.marks[...] = np.maximum(total.marks, marks)
            total.n_rows[...] += (own.n_rows * (factors > 0)).sum(axis=1)
        rows = [it[..., :-1, :].reshape(count, -1, pairs.width) for it in scaled]
        missing = max(order - sum(it.shape[1] for it in rows), 0)
        stacked = np.concat([*rows, total.values[:, :missing]], axis=1)
        R, C, left = householder(stacked[..., :order], stacked[..., order:])
        residuals = np.concat([left[:, None], *(it[..., -1, order:] for it in scaled)], axis=1)
        total.values[:, :-1] = np.concat([R, C], axis=2)
        total.values[:, -1, order:] = column_norms(residuals)
        return total


def _times(values: Floats, factors: Floats) -> Floats:
    """A factor of 0 gives 0, even where a value has overflowed."""
    return np.where(factors != 0, values * factors, 0.0)


class Tree(Generic[Kind]):
    """A segment tree, whose nodes are merged when they are first needed.

    `leaves(numbers)` gives pieces in the shape of `numbers`. Weights halve every `half_life`
    rows, and `ends` is the row after each leaf, unless the leaves are rows.
    """

    def __init__(
        self,
        leaves: Callable[[Indices], Kind],
        n_leaves: int,
        half_life: float | None = None,
        ends: Indices | None = None,
    ) -> None:
        self._leaves, self._n_leaves, self._half_life = leaves, n_leaves, half_life
        self._ends, sample = ends, leaves(np.zeros(1, np.int64))
        self._kind, self._pairs = type(sample), sample.pairs
        self._nodes: dict[int, tuple[Kind, Flags]] = {}

    def ranges(self, first: Indices, stop: Indices, level: int = 0) -> Kind:
        """Each range's nodes merged, with the weights as they are at the range's end."""
        branches, result = self._kind.BRANCHES, self._kind.zeros(self._pairs, len(first))
        # Whole nodes of the next level make the middle of a range, which many ranges share.
        inner_first, inner_stop = -(-first // branches), stop // branches
        has_middle = (inner_first < inner_stop) & (stop - first > 2 * branches - 2)
        head = np.where(has_middle, inner_first * branches - first, stop - first)
        counts = head + np.where(has_middle, stop - inner_stop * branches, 0)
        places, middles = np.zeros(len(first), np.int64), None
        if has_middle.any():
            keys = (inner_first * (self._n_leaves + 1) + inner_stop)[has_middle]
            keys, places[has_middle] = np.unique(keys, return_inverse=True)
            middles = self.ranges(*np.divmod(keys, self._n_leaves + 1), level + 1)
        self._prepare(level, first, stop, head, counts)

        def merge(own: slice) -> None:
            numbers, is_used = _outer_nodes(first[own], stop[own], head[own], counts[own])
            end = stop[own, None]
            factors: Floats = np.where(is_used, self._decay(level, numbers + 1, end), 0.0)
            tables = [(self._get(level, numbers), factors)]
            if middles is not None:
                decay = self._decay(level, inner_stop[own, None] * branches, end)
                tables.append(
                    (middles[places[own, None]], np.where(has_middle[own, None], decay, 0.0))
                )
            result[own] = self._kind.merged(tables)

        size = 2 * self._pairs.width if self._kind is Factors and not level else self._pairs.size
        row_bytes = 8 * size * (int(counts.max()) + 1) + 16 * self._pairs.size
        reduce_blocks(merge, lambda *_: None, len(first), row_bytes, get_backend("numpy"))
        return result

    def _prepare(self, level: int, *ranges: Indices) -> None:
        """Merge the nodes that these ranges need."""
        if not level:
            return
        branches = self._kind.BRANCHES
        if level not in self._nodes:
            count = self._n_leaves // branches**level
            self._nodes[level] = self._kind.zeros(self._pairs, count), np.zeros(count, bool)
        nodes, is_known = self._nodes[level]
        numbers, is_used = _outer_nodes(*ranges)
        if len(new := np.unique(numbers[is_used & ~is_known[numbers]])):
            nodes[new] = self.ranges(new * branches, (new + 1) * branches, level - 1)
            is_known[new] = True

    def _get(self, level: int, numbers: Indices) -> Kind:
        return self._nodes[level][0][numbers] if level else self._leaves(numbers)

    def _decay(self, level: int, earlier: Indices, later: Indices) -> Floats | float:
        """Between two edges of a level's nodes."""
        if self._half_life is None:
            return 1.0
        edges = [it * self._kind.BRANCHES**level for it in (earlier, later)]
        if self._ends is not None:
            edges = [self._ends[it - 1] for it in edges]
        return np.asarray(np.exp2(np.minimum(edges[0] - edges[1], 0) / self._half_life))


def _outer_nodes(
    first: Indices, stop: Indices, head: Indices, counts: Indices
) -> tuple[Indices, Flags]:
    """A row for each range: `head` nodes from its start, the rest from its end, then padding."""
    steps = np.arange(max(int(counts.max()), 1))
    numbers = np.where(steps < head[:, None], first[:, None], (stop - counts)[:, None]) + steps
    is_used = steps < counts[:, None]
    return np.where(is_used, numbers, np.maximum(stop - 1, 0)[:, None]), is_used
