"""What every table offers, and the tables of plain arrays."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from ..._backends import (
    Array,
    Backend,
    Codes,
    Flags,
    Floats,
    Indices,
    Precision,
    Shifted,
    Sparse,
    as_matrix,
)
from ..layout import Column, Columns, feature_names
from ..words import list_columns

Rows: TypeAlias = slice | Indices

UserData: TypeAlias = Any
"""Whatever the user passed as an argument such as X: an array, a list, a frame and so on."""


@dataclass(eq=False, kw_only=True)
class Table(ABC):
    """One argument of a call: X, y or the weights. Its values are never written to."""

    label: str
    """The argument's name, for messages."""
    home: Backend
    """The backend on which the values lie."""
    n_rows: int
    precision: Precision
    """The type that blocks are read in: float32 stays as it is, all else is float64."""
    eps: Floats
    """The relative precision in which each feature was given, or 0 if it is exact."""
    flat: bool
    """Whether it was given as a vector."""
    columns: Columns | None = None
    """Those of a frame."""
    index: UserData = None
    """The row labels of a pandas object."""
    has_gaps: bool = False
    """Whether missing values are allowed."""
    name: str | None = None
    """Of a series, or of a frame's only column."""

    @abstractmethod
    def stored(self, rows: Rows) -> list[Array | Codes | Sparse]:
        """These rows as they lie on `home`, side by side in parts of any real type."""

    @property
    def has_views(self) -> bool:
        """Whether a slice of `stored` copies nothing."""
        return False

    @property
    def n_columns(self) -> int:
        """With one for each level."""
        return len(self.eps)

    @property
    def n_stored(self) -> float:
        """The values that are kept for a row."""
        return self.n_columns

    @property
    def n_values(self) -> int:
        return int(self.n_rows * self.n_stored)

    @property
    def row_bytes(self) -> int:
        """The memory that reading a row takes."""
        return int(self.n_stored * (4 if self.precision is np.float32 else 8)) or 1

    @property
    def least_rows(self) -> int:
        """A shorter block would be wasteful to read."""
        return 1

    @property
    def names(self) -> list[str] | None:
        return feature_names(self.columns)

    @property
    def place(self) -> Backend:
        """Where the user has the data: that is where "auto" computes, and predictions go."""
        return self.home

    @property
    def sources(self) -> tuple["Table", ...]:
        """The user's tables that this one is computed from."""
        return ()

    def parts(self, rows: Rows, backend: Backend) -> list[Array | Codes | Sparse]:
        """`stored`, with its arrays on `backend`. An upload lasts until the next block's."""
        stored = self.stored(rows)
        if backend.shares_arrays_with(self.home):
            return stored
        parts: list[Array | Codes | Sparse] = []
        for is_sparse, run in groupby(stored, lambda part: isinstance(part, Codes | Sparse)):
            own, lane = list(run), f"{self.label} {len(parts)}"
            parts += own if is_sparse else [self._uploaded(self._joined(own), backend, lane)]
        return parts

    def block(self, rows: Rows, backend: Backend) -> Array:
        """These rows as one matrix of floats on `backend`. It may be a view."""
        block = self._joined(self.stored(rows))
        if backend.shares_arrays_with(self.home):
            return block
        return self._uploaded(block, backend, self.label)

    def host_rows(self, rows: Rows) -> Floats:
        """A few rows, as NumPy float64. The result may be a view, so do not write to it."""
        return np.asarray(self.home.to_numpy(self._joined(self.stored(rows))), np.float64)

    def is_read_in_place(self, backend: Backend) -> bool:
        return self.has_views and backend.shares_arrays_with(self.home)

    def times(self, rows: Rows, matrix: Floats, precision: Precision, backend: Backend) -> Array:
        """`[1, these rows] @ matrix`, on `backend`."""
        columns = Shifted(self.parts(rows, backend), np.zeros(self.n_columns))
        return backend.project([columns], matrix, precision)

    def product_row_bytes(self, n_results: int, backend: Backend) -> int:
        """The size that a row counts for in `times`. What is read in place counts for less."""
        in_place = self.is_read_in_place(backend) and backend.works_in_place(n_results=n_results)
        return (self.row_bytes // 8 if in_place else self.row_bytes) + 8 * n_results

    def gaps(self, rows: Rows) -> Flags:
        """Which of these rows have a missing value."""
        marks = np.zeros(count_rows(rows, self.n_rows), bool)
        for part in self.stored(rows):
            if isinstance(part, Sparse):
                entries = part.matrix.tocoo()
                marks[entries.row[np.isnan(entries.data)]] = True
            elif isinstance(part, np.ndarray):
                _mark_nan(part, marks)
            elif not isinstance(part, Codes):
                marks |= self.home.to_numpy(self.home.xp.any(part != part, axis=1))
        return marks

    def subset(self, rows: Rows) -> "Table":
        """Some of the rows, without copying them."""
        picked = range(self.n_rows)[rows] if isinstance(rows, slice) else rows
        shared = {field.name: getattr(self, field.name) for field in fields(Table)}
        shared.update(n_rows=len(picked), index=None)
        return _Subset(**shared, whole=self, picked=picked)

    def rows_with_other_levels(self, known: Columns) -> Iterator[tuple[Column, Indices]]:
        """Each column whose rows have levels that are not `known`, with those levels and rows."""
        return iter(())

    def with_levels(self, known: Columns) -> "Table":
        """With any other level read as the first."""
        return self

    def describe_cell(self, row: int, column: int) -> str:
        """Where a value is, in words."""
        return f"row {row}" if self.flat else f"{list_columns([column], self.names)}, row {row}"

    def _joined(self, parts: list[Array | Codes | Sparse]) -> Array:
        xp, dtype = self.home.xp, self.home.dtype(self.precision)
        if len(parts) == 1 and getattr(parts[0], "dtype", None) == dtype:
            return parts[0]
        with self.home.activate():
            arrays = [
                self.home.asarray(as_matrix(it).toarray()) if isinstance(it, Codes | Sparse) else it
                for it in parts
            ]
            floats = [xp.astype(array, dtype, copy=False) for array in arrays]
            return floats[0] if len(floats) == 1 else xp.concat([it.mT for it in floats]).mT

    def _uploaded(self, block: Array, backend: Backend, lane: str) -> Array:
        return backend.upload(self.home.to_numpy(block), lane)


@dataclass(eq=False, kw_only=True)
class ArrayTable(Table):
    values: Array
    """Two-dimensional, of any real type and strides."""

    @property
    def has_views(self) -> bool:
        return is_plain(self.values.dtype)

    def stored(self, rows: Rows) -> list[Array | Codes | Sparse]:
        values = self.values
        block = values[rows, :] if isinstance(rows, slice) else self.home.take_rows(values, rows)
        if isinstance(block, np.ndarray) and not self.has_views:
            block = _as_float64(block, self.label)
        return [block]


@dataclass(eq=False, kw_only=True)
class SlicedTable(Table):
    """An array that gives its rows only as they are asked for, as h5py's and zarr's do."""

    values: UserData

    @property
    def least_rows(self) -> int:
        chunks = getattr(self.values, "chunks", None)
        return (
            min(chunks[0], 2**27 // self.row_bytes) if chunks and isinstance(chunks[0], int) else 1
        )

    def stored(self, rows: Rows) -> list[Array | Codes | Sparse]:
        if isinstance(rows, slice):
            block = np.asarray(self.values[rows])
        else:  # h5py takes rows only in rising order
            distinct, places = np.unique(rows, return_inverse=True)
            block = np.asarray(self.values[distinct])[places]
        block = block[:, None] if self.flat else block
        return [block if is_plain(block.dtype) else _as_float64(block, self.label)]


@dataclass(eq=False, kw_only=True)
class _Subset(Table):
    whole: Table
    picked: range | Indices

    @property
    def has_views(self) -> bool:
        return self.whole.has_views and isinstance(self.picked, range)

    @property
    def n_stored(self) -> float:
        return self.whole.n_stored

    @property
    def row_bytes(self) -> int:
        return self.whole.row_bytes

    def stored(self, rows: Rows) -> list[Array | Codes | Sparse]:
        return self.whole.stored(self._in_whole(rows))

    def gaps(self, rows: Rows) -> Flags:
        return self.whole.gaps(self._in_whole(rows))

    def _in_whole(self, rows: Rows) -> Rows:
        if not isinstance(picked := self.picked, range):
            return picked[rows]
        if not isinstance(rows, slice):
            return picked.start + picked.step * rows
        part = picked[rows]
        stop, step = min(part.stop, self.whole.n_rows), None if part.step == 1 else part.step
        return slice(part.start, stop, step)


def count_rows(rows: Rows, n_rows: int) -> int:
    return len(range(n_rows)[rows] if isinstance(rows, slice) else rows)


def eps_of(type_name: str) -> float:
    """Half precision is chosen with its rounding in mind, so its values count as exact."""
    if type_name.endswith("float16"):
        return 0.0
    return 2.0**-23 if type_name.endswith("float32") else 2.0**-52


def is_plain(dtype: object) -> bool:
    """Whether the backends' operations take this type as it is."""
    return not isinstance(dtype, np.dtype) or (dtype.char in "?bBhHiIlLqQfd" and dtype.isnative)


def _as_float64(block: Array, label: str) -> Floats:
    try:
        with np.errstate(all="ignore"):
            return np.asarray(block, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{label} holds a value that is not a real number: {error}") from None


def _mark_nan(values: Array, marks: Flags) -> None:
    """NumPy's `any` is slow along short rows, so this goes by the few values that are NaN."""
    if values.dtype.kind == "f":
        is_nan = np.isnan(values)
        places = np.flatnonzero(is_nan.ravel("K"))
        rows = places // values.shape[1] if is_nan.flags.c_contiguous else places % len(marks)
        marks[rows] = True
