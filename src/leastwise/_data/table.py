"""A matrix of numbers, left where it lies and read a block at a time."""

from dataclasses import dataclass, fields
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._backends import Array, Backend, Floats, Precision, Shifted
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
    precision: Precision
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
    def n_values(self) -> int:
        return self.n_rows * self.n_columns

    @property
    def sources(self) -> tuple["Table", ...]:
        """The user's tables that this one is computed from."""
        return ()

    @property
    def names(self) -> list[str] | None:
        return feature_names(self.columns)

    @property
    def place(self) -> Backend:
        """Where the user has the data: that is where "auto" computes, and predictions go."""
        return self.home

    @property
    def row_bytes(self) -> int:
        """The size of a row of a block."""
        return self.n_columns * np.dtype(self.precision).itemsize

    def product_row_bytes(self, n_results: int, backend: Backend) -> int:
        """The size that a row counts for in `times`. What is read in place counts for less."""
        in_place = self.is_read_in_place(backend) and backend.works_in_place(n_results=n_results)
        return (self.row_bytes // 8 if in_place else self.row_bytes) + 8 * n_results

    def times(self, rows: slice, matrix: Floats, precision: Precision, backend: Backend) -> Array:
        """`[1, these rows] @ matrix`, on `backend`."""
        columns = Shifted(self.parts(rows, backend), np.zeros(self.n_columns))
        return backend.project([columns], matrix, precision)

    def block(self, rows: Rows, backend: Backend) -> Array:
        """These rows as floats on `backend`, until the next block. A slice may be a view."""
        block = self._read(rows)
        if backend.name == self.home.name:
            return block
        return backend.upload(self.home.to_numpy(block), lane=self.label)

    def parts(self, rows: Rows, backend: Backend) -> list[Array]:
        """As `block`, but side by side in matrices of any real type, if that spares a copy."""
        return self._parts(rows) if backend.name == self.home.name else [self.block(rows, backend)]

    def is_read_in_place(self, backend: Backend) -> bool:
        """Whether the `parts` of a slice are views."""
        return backend.name == self.home.name and self._has_views

    @property
    def _has_views(self) -> bool:
        return is_plain(self.values.dtype)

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

    def _parts(self, rows: Rows) -> list[Array]:
        return [self._stored(rows) if self._has_views else self._read(rows)]

    def _stored(self, rows: Rows) -> Array:
        values = self.values
        return values[rows, :] if isinstance(rows, slice) else self.home.take_rows(values, rows)

    def _read(self, rows: Rows) -> Array:
        xp, block = self.home.xp, self._stored(rows)
        if block.dtype == self.home.dtype(self.precision):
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
    def _has_views(self) -> bool:
        whole, picked = self.values
        return bool(whole._has_views and isinstance(picked, range))

    def _parts(self, rows: Rows) -> list[Array]:
        return list(self.values[0]._parts(self._in_whole(rows)))

    def _read(self, rows: Rows) -> Array:
        return self.values[0]._read(self._in_whole(rows))

    def _in_whole(self, rows: Rows) -> Rows:
        whole, picked = self.values
        if not isinstance(picked, range):
            return np.asarray(picked[rows])
        if not isinstance(rows, slice):
            return picked.start + picked.step * rows
        part = picked[rows]
        return slice(
            part.start, min(part.stop, whole.n_rows), None if part.step == 1 else part.step
        )


def is_plain(dtype: object) -> bool:
    """Whether the backends' operations take this type as it is."""
    return not isinstance(dtype, np.dtype) or (dtype.char in "?bBhHiIlLqQfd" and dtype.isnative)
