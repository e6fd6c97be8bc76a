"""Load a matrix of any type and strides as vectors that run down its columns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .language import Memory, Value


class Storage(NamedTuple):
    """What a kernel has to know of a matrix when it is compiled."""

    dtype: np.dtype[np.generic]
    by_columns: bool
    """Whether each column is contiguous."""
    run: int
    """How many neighbours in a row to load at once."""

    @classmethod
    def of(cls, matrix: NDArray[np.generic]) -> "Storage":
        dtype = np.dtype(np.uint8) if matrix.dtype.kind == "b" else matrix.dtype
        (down, across), width = matrix.strides, matrix.shape[1]
        if down == dtype.itemsize or across != dtype.itemsize or width == 1:
            return cls(dtype, down == dtype.itemsize, 1)
        return cls(dtype, False, 4 if width >= 4 and dtype.itemsize <= 4 else 2)


class Matrix(NamedTuple):
    storage: Storage
    address: Value
    down: Value
    across: Value
    """The strides, in bytes."""

    def at(self, row: Value, column: Value | int) -> Memory:
        return Memory(self.address + row * self.down + column * self.across, self.storage.dtype)

    def columns(self, row: Value, lanes: int, column: Value, count: int) -> list[Value]:
        """`count` columns of `lanes` rows. No byte outside them is read."""
        if self.storage.by_columns:
            return [self.at(row, column + j).vector(0, lanes) for j in range(count)]
        return _transpose([self.at(row + i, column).vector(0, count) for i in range(lanes)])

    def working_type(self, precision: type[np.floating]) -> type[np.floating]:
        """A value is rounded to float32 only after it has been shifted."""
        return precision if self.storage.dtype == np.float32 else np.float64


def _transpose(rows: list[Value]) -> list[Value]:
    """The columns of short rows. Shuffles are cheap only within 16 bytes, so they stay there."""
    run, lanes = rows[0].lanes, len(rows)
    if lanes < run:
        return [_join([row.pick([j]) for row in rows]) for j in range(run)]
    # Across these vectors, each group of `run` lanes is a square. Interleaving transposes it.
    vectors, half = [_join(rows[i::run]) for i in range(run)], run // 2
    low = [j - j % run + j % run // 2 + j % 2 * lanes for j in range(lanes)]
    for _ in range(run.bit_length() - 1):
        vectors = [
            vectors[i].pick([j + side for j in low], vectors[i + half])
            for i in range(half)
            for side in (0, half)
        ]
    return vectors


def _join(pieces: list[Value]) -> Value:
    if len(pieces) == 1:
        return pieces[0]
    left, right = _join(pieces[: len(pieces) // 2]), _join(pieces[len(pieces) // 2 :])
    return left.pick(range(2 * left.lanes), right)
