"""The rows of many fits, with each one's group and weight at hand."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from typing import Self

import numpy as np

from .._backends import Anchored, Array, Backend, Codes, Floats, Indices, Pairs
from .._data import (
    Dataset,
    Grouping,
    Key,
    Part,
    Rows,
    SparseTable,
    Table,
    UserData,
    are_names,
    as_keys,
    as_objects,
    check_same_rows,
    encode_labels,
    factorise,
    group_arguments,
    index_of,
)
from .pieces import Factors


@dataclass(frozen=True, eq=False)
class GroupedRows:
    data: Dataset
    backend: Backend
    groups: Grouping
    """If none were given, it has no labels and every code is 0."""
    weights: Floats | None
    """With 0 for a row that is left out."""
    check_values: Callable[[], None]
    """Raises for NaN or infinity. It reads the rows only once, however often it is called."""

    @classmethod
    def of(cls, part: Part) -> Self:
        data, weights = part.data, None
        if categories := [it.name for it in data.layout.columns or () if it.levels is not None]:
            raise ValueError(
                f"Column {categories[0]!r} is categorical, but each fit would have levels of its "
                "own. Name it in groups, leave it out, or turn it into columns of 0 and 1."
            )
        if data.weights is not None:
            weights = data.weights.host_rows(slice(0, data.n_rows))[:, 0]
            if not (weights.min() >= 0 and weights.max() < np.inf):
                data.check_values()
        columns = [*data.factors.values(), *label_columns(part.groups, data.tables)]
        if (groups := combined(columns, data.X.has_gaps)) is not None and groups.codes.min() < 0:
            weights = np.where(groups.codes < 0, 0.0, 1.0 if weights is None else weights)
        groups = groups or Grouping(np.zeros(data.n_rows, np.int8), np.empty(0))
        n_products = data.n_rows * Pairs(data.X.n_columns, data.Y.n_columns).size
        backend = part.backend.for_size(n_products)
        return cls(data, backend, groups, weights, cache(data.check_values))

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs(self.data.X.n_columns, self.data.Y.n_columns)

    @property
    def eps(self) -> Floats:
        return np.concat([self.data.X.eps, self.data.Y.eps])

    def subset(self, rows: Rows, groups: Grouping) -> Self:
        data = replace(self.data, factors={}).subset(rows)
        return replace(self, data=data, groups=groups, weights=self.weights_of(rows))

    def weights_of(self, rows: Rows) -> Floats | None:
        return None if self.weights is None else self.weights[rows]

    def values(self, rows: Indices) -> Floats:
        """X and Y side by side, on the host."""
        return np.concat([self.data.X.host_rows(rows), self.data.Y.host_rows(rows)], axis=1)

    def factors(self, rows: Indices) -> Factors:
        """Each row as a piece by itself, in the shape of `rows`."""
        values = self.values(rows.ravel()).reshape(*rows.shape, -1)
        weights = np.ones(rows.shape) if self.weights is None else self.weights[rows]
        return Factors.of_rows(self.pairs, values, weights, self.eps)

    def anchored(
        self, rows: Rows, weights: Floats | None, groups: Codes, anchors: Array, keep: bool = False
    ) -> Anchored:
        """An upload lasts only until the next, unless it is copied to `keep`."""
        backend, parts = self.backend, []
        for table in (self.data.X, self.data.Y):
            is_sparse = isinstance(table, SparseTable)
            own = [table.block(rows, backend)] if is_sparse else table.parts(rows, backend)
            copies = keep and not backend.shares_arrays_with(table.home)
            parts += [backend.xp.asarray(it, copy=True) for it in own] if copies else own
        on_device = None if weights is None else backend.asarray(np.ascontiguousarray(weights))
        return Anchored(parts, on_device, groups, anchors)


def split_groups(groups: UserData) -> tuple[tuple[Key, ...], tuple[UserData, ...]]:
    """The argument as names of columns, or else as arguments that hold labels.

    A list of distinct strings is names: as labels, it would leave each group one row.
    """
    return (as_keys("groups", groups), ()) if are_names(groups) else ((), group_arguments(groups))


def label_columns(arguments: Iterable[UserData], tables: Sequence[Table]) -> list[Grouping]:
    columns, rows = [], [(it.label, it.n_rows, it.index) for it in tables]
    for argument in arguments:
        columns += (own := encode_labels(argument, "groups"))
        check_same_rows([*rows, ("groups", len(own[0].codes), index_of(argument))])
    return columns


def combined(columns: list[Grouping], may_lack: bool) -> Grouping | None:
    """The groups of rows that share all their labels. Several labels make a tuple."""
    for codes, _ in () if may_lack else columns:
        if codes.min() < 0:
            raise ValueError(
                f"groups has a missing label, first in row {codes.argmin()} (counting from 0). "
                "Fit with missing='drop' to leave such rows out."
            )
    if len(columns) < 2:
        return columns[0] if columns else None

    def crossed(codes: Indices, column: Grouping) -> Indices:
        return np.asarray(factorise(codes * len(column.labels) + column.codes).codes, np.int64)

    (whole,) = np.nonzero(np.all([it.codes >= 0 for it in columns], axis=0))
    known = [it._replace(codes=it.codes[whole]) for it in columns]
    codes = np.full(len(columns[0].codes), -1)
    codes[whole] = reduce(crossed, known, np.zeros(len(whole), np.int64))
    rows = np.empty(codes.max() + 1, np.int64)
    rows[codes[whole]] = whole
    labels = zip(*(as_objects(it.labels[it.codes[rows]]) for it in columns), strict=True)
    return Grouping(codes, np.fromiter(labels, object, len(rows)))


def sorted_by(codes: Indices) -> Indices | None:
    """A stable order, or None if the codes are in order already."""
    if (codes[:-1] <= codes[1:]).all():
        return None
    # NumPy sorts integers of up to 16 bits in linear time, so wider ones go a digit at a time.
    codes = codes.astype(np.int64) + 1 if codes.min() < 0 else codes
    largest = int(codes.max())
    order = np.argsort(codes.astype(np.uint8 if largest < 256 else np.uint16), kind="stable")
    for shift in range(16, largest.bit_length(), 16):
        order = order[np.argsort((codes[order] >> shift).astype(np.uint16), kind="stable")]
    return order
