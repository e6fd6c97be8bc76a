"""Read a few hundred rows at a time into a *tile*: shifted, weighted, and a column at a time.

A tile stays in the cache while a kernel works on it. Each type and layout of input has a small
reader of its own, so a kernel that works on tiles is compiled only once for each precision.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ..blocks import Precision, Shifted
from .compiler import Kernel
from .language import Code, Memory, Operand, Value
from .matrices import Matrix, Storage

_COLUMN_BYTES = 2048
LONGEST_TILE = _COLUMN_BYTES // 8
"""In rows of float64."""
# A cache line between columns keeps them from competing for the same sets of the cache.
_COLUMN_STEP = _COLUMN_BYTES + 64
# Kernels work on several columns at once, and may run this far past the last.
SPARE_COLUMNS = 8
# Up to this many columns, a tile of half the length fits the fastest cache.
_NARROW = 12


class Plan:
    """Where the input lies, and the tile to read it into, as a table that a kernel can follow."""

    def __init__(self, columns: Sequence[Shifted], precision: Precision, weighted: bool) -> None:
        parts = [part for shifted in columns for part in shifted.parts if part.shape[1]]
        has_gaps = weighted and any(shifted.has_gaps for shifted in columns)
        self._centre = np.concat([shifted.centre for shifted in columns], dtype=np.float64)
        self.n_rows, self.width = columns[0].parts[0].shape[0], 1 + len(self._centre)
        self._tile = np.zeros((self.width + SPARE_COLUMNS) * _COLUMN_STEP + 64, np.uint8)
        tile = (self._tile.ctypes.data + 63) & -64  # aligned with the cache's lines
        length = _COLUMN_BYTES // np.dtype(precision).itemsize // (1 + (self.width <= _NARROW))
        table = [self.n_rows, self.width, length, tile, self._centre.ctypes.data, len(parts)]
        for part in parts:
            reader = _read(Storage.of(part), precision, weighted, has_gaps)
            table += [reader.address, part.ctypes.data, *part.strides, part.shape[1]]
        self.table = np.array(table, np.int64)


class Tile:
    """A kernel's view of a `Plan`. Column 0 holds the roots of the weights, or else ones."""

    def __init__(self, code: Code, plan: Value, precision: Precision) -> None:
        self._code, self.precision, self.lanes = code, precision, code.lanes(precision)
        table = Memory(plan, np.int64)
        self.n_rows, self.width, self.length, address, self._centre, self._n_parts = (
            table[j] for j in range(6)
        )
        self._parts, self.roots = table + 6, Memory(address, precision)
        for row in code.range(0, self.length):
            self.roots[row] = 1

    def column(self, number: Operand) -> Memory:
        return next_column(self.roots, number)

    def upcoming(self, number: Value) -> Memory:
        """A share of the next tile's input, to prefetch. There is one for each column but 0."""
        return Memory(_upcoming(self.column(number.minimum(self.width - 1)))[0], self.precision)

    def each(self, start: Operand, stop: Value) -> Iterator[tuple[Value, Value]]:
        """The first row and the number of rows of each tile between these rows."""
        for first in self._code.range(start, stop, self.length):
            yield first, (stop - first).minimum(self.length)

    def read(self, first: Value, n_rows: Value) -> None:
        """Fill the columns after the first, and pad all with zeros to a whole vector."""
        code, filled = self._code, self._code.variable(0)
        for number in code.range(0, self._n_parts):
            reader, address, down, across, width = (self._parts[5 * number + j] for j in range(5))
            source = (address + first * down, down, across, width, n_rows)
            out = self.column(filled + 1).address
            code.call(reader, *source, self._centre + filled * 8, self.roots.address, out)
            filled += width
        for row in code.range(n_rows, (n_rows + self.lanes - 1) & -self.lanes):
            for number in code.range(0, self.width):
                self.column(number)[row] = 0


def next_column(column: Memory, count: Operand) -> Memory:
    return Memory(column.address + count * _COLUMN_STEP, column.dtype)


def _upcoming(column: Memory) -> Memory:
    """The gap after a column holds an address from which the next tile will read."""
    return Memory(column.address + _COLUMN_BYTES, np.int64)


@Kernel
def _read(
    code: Code,
    storage: Storage,
    precision: Precision,
    weighted: bool,
    has_gaps: bool,
    *,
    source: Value,
    down: Value,
    across: Value,
    width: Value,
    n_rows: Value,
    centre: Value,
    roots: Value,
    out: Value,
) -> None:
    """`out = (source − centre) · roots`, reading the source in the order in which it lies."""
    matrix, tile, run = Matrix(storage, source, down, across), Memory(out, precision), storage.run
    exact, centres = matrix.working_type(precision), Memory(centre, np.float64)

    def store(row: Value, column: Value, values: Value, middle: Value) -> None:
        values = (values.to(exact) - middle).to(precision)
        if weighted:
            factors = Memory(roots, precision).vector(row, values.lanes)
            values = (values.where(factors.differs(0), 0) if has_gaps else values) * factors
        next_column(tile, column)[row] = values

    for column in code.range(0, width):
        share = column * (across if run == 1 else n_rows * storage.dtype.itemsize)
        _upcoming(next_column(tile, column))[0] = source + n_rows * down + share
    if run == 1:
        for column in code.range(0, width):
            middle = centres[column].to(exact)
            for row, lanes in code.strips(n_rows, code.lanes(precision)):
                store(row, column, matrix.columns(row, lanes, column, 1)[0], middle)
        return
    for row, lanes in code.strips(n_rows, code.lanes(precision)):
        for start in code.range(0, width, run):
            first = start.minimum(width - run)  # the last run overlaps the one before
            for j, values in enumerate(matrix.columns(row, lanes, first, run)):
                store(row, first + j, values, centres[first + j].to(exact))
