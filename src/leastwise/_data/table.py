"""A matrix of numbers, left where it lies and read a block at a time."""

from dataclasses import dataclass, fields
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._backends import Array, Backend, Floats
from .layout import Columns, feature_names, list_columns

Rows: TypeAlias = slice | NDArray[np.int64]


@dataclass(eq=False, kw_only=True)
class Table:
    """One argument of a call: X, y or the weights."""

    label: str
    """The argument's name, for messages."""
    values: Array
    """Two-dimensional, of any real type and layout. Never written to."""
    home: Backend
    """The backend on which `values` lies."""
    n_rows: int
    precision: type[np.floating[Any]]
    """The type that blocks are read in: float32 stays as it is, all else is float64."""
    eps: Floats
    """The relative precision in which each column was given."""
    flat: bool
    """Whether it was given as a vector."""
    columns: Columns | None = None
    """Those of a frame, before encoding."""
    index: Any = None
    """The row labels of a pandas object."""

    @property
    def n_columns(self) -> int:
        return len(self.eps)

    @property
    def names(self) -> list[str] | None:
        return feature_names(self.columns)

    @property
    def place(self) -> Backend:
        """Where the user has the data: that is where "auto" computes, and predictions go."""
        return self.home

    @property
    def copies_blocks(self) -> bool:
        """Whether every block is a fresh copy, which the caller may write to."""
        return self.precision is np.float64 and bool(self.values.dtype != self.home.xp.float64)

    @property
    def row_bytes(self) -> int:
        """The size of a row of a block."""
        return self.n_columns * np.dtype(self.precision).itemsize

    @property
    def stored_row_bytes(self) -> int:
        """The size of a row as `times` reads it."""
        return self.row_bytes

    def times(self, rows: slice, matrix: Array, backend: Backend) -> Array:
        """These rows times a matrix on `backend`."""
        return backend.multiply(self.block(rows, backend), matrix)

    def block(self, rows: Rows, backend: Backend) -> Array:
        """These rows as floats on `backend`, until the next block. A slice may be a view."""
        block = self._read(rows)
        if backend.name == self.home.name:
            return block
        return backend.upload(self.home.to_numpy(block), lane=self.label)

    def host_rows(self, rows: Rows) -> Floats:
        """A few rows, as NumPy float64. The result may be a view, so do not write to it."""
        return self.home.to_numpy(self._read(rows)).astype(np.float64, copy=False)

    def subset(self, rows: Rows) -> "Table":
        """Some of the rows, without copying them."""
        picked = range(self.n_rows)[rows] if isinstance(rows, slice) else rows
        shared = {field.name: getattr(self, field.name) for field in fields(Table)}
        shared.update(values=(self, picked), n_rows=len(picked), index=None)
        return _Subset(**shared)

    def describe_cell(self, row: int, column: int) -> str:
        """Where a value is, in words."""
        if self.flat:
            return f"row {row}"
        return f"{list_columns([column], self.names)}, row {row}"

    def _read(self, rows: Rows) -> Array:
        xp, values = self.home.xp, self.values
        block = values[rows, :] if isinstance(rows, slice) else self.home.take_rows(values, rows)
        if not self.copies_blocks:
            return block
        try:
            with self.home.activate():
                return xp.astype(block, xp.float64)
        except (TypeError, ValueError, OverflowError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{self.label} holds a value that is not a real number: {error}") from None


class _Subset(Table):
    """`values` is the whole table, and a range or an array of its rows."""

    @property
    def copies_blocks(self) -> bool:
        whole, picked = self.values
        return bool(whole.copies_blocks or not isinstance(picked, range))

    def _read(self, rows: Rows) -> Array:
        whole, picked = self.values
        if not isinstance(picked, range):
            return whole._read(picked[rows])
        if not isinstance(rows, slice):
            return whole._read(picked.start + picked.step * rows)
        part = picked[rows]
        stop = min(part.stop, whole.n_rows)
        return whole._read(slice(part.start, stop, None if part.step == 1 else part.step))
