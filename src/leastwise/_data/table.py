"""A matrix of numbers, left where it lies and read a block at a time."""

from dataclasses import dataclass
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
    def copies_blocks(self) -> bool:
        """Whether every block is a fresh copy, which the caller may write to."""
        return self.precision is np.float64 and bool(self.values.dtype != self.home.xp.float64)

    @property
    def row_bytes(self) -> int:
        """The size of a row of a block."""
        return self.n_columns * np.dtype(self.precision).itemsize

    def block(self, rows: Rows, backend: Backend) -> Array:
        """These rows as floats on `backend`, until the next block. A slice may be a view."""
        block = self._read(rows)
        if backend.name == self.home.name:
            return block
        return backend.upload(self.home.to_numpy(block), lane=self.label)

    def host_rows(self, rows: Rows) -> Floats:
        """A few rows, as NumPy float64. The result may be a view, so do not write to it."""
        return self.home.to_numpy(self._read(rows)).astype(np.float64, copy=False)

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
