"""`Backend.moments` in one read: each tile is shifted, weighted and multiplied in the cache."""

import math

import numpy as np
from numpy.typing import NDArray

from ..blocks import Block, Moments, Precision
from .compiler import Kernel
from .language import Code, Memory, Value
from .tiles import SPARE_COLUMNS, Plan, Tile, next_column

# The columns that stay in the fastest cache while the others go past them.
_PANEL = 4
# Rounding grows with the length of a sum, so tiles are added up in stretches of this many.
_STRETCH = 64

_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023


def moments(block: Block) -> Moments:
    weights, precision = block.weights, block.precision
    plan = Plan([*block.features, *block.targets], precision, weights is not None)
    n_leading, width = 1 + sum(len(it.centre) for it in block.features), plan.width
    # The total and the sum of one stretch, which has its products below the diagonal.
    sums = np.zeros((2, width + SPARE_COLUMNS, width + SPARE_COLUMNS))
    tally = _Tally(weights, precision)
    _multiply(precision)(plan.table, n_leading, int(block.drops_gaps), sums, *tally.arguments)
    products, squares = sums[0, :n_leading, :width], sums[0].diagonal()[n_leading:width]
    return Moments(
        products, squares, *tally.result(int(products[0, 0]) if block.drops_gaps else plan.n_rows)
    )


@Kernel
def _multiply(
    code: Code,
    precision: Precision,
    *,
    plan: Value,
    n_leading: Value,
    drops_gaps: Value,
    sums: Value,
    weigh: Value,
    weights: Value,
    weight_step: Value,
    tally: Value,
) -> None:
    """Multiply the leading columns by all the columns, and each of the others by itself."""
    tile = Tile(code, plan, precision)
    side = tile.width + SPARE_COLUMNS
    total = Memory(sums, np.float64)
    recent = total + side * side
    for start in code.range(0, tile.n_rows, tile.length * _STRETCH):
        for first, n_rows in tile.each(start, tile.n_rows.minimum(start + tile.length * _STRETCH)):
            with code.when(weigh.differs(0)):
                source = weights + first * weight_step
                code.call(weigh, source, weight_step, n_rows, tile.roots.address, tally)
            with code.when(drops_gaps.differs(0)):
                for row in code.range(0, n_rows, tile.lanes):
                    tile.roots[row] = code.constant(1, precision, tile.lanes)
            tile.read(first, n_rows)
            with code.when(drops_gaps.differs(0)):
                _clear_gaps(code, tile, n_rows)
            _add_products(code, tile, n_rows, n_leading, recent, side)
        for i in code.range(0, tile.width):
            for j in code.range(0, i + 1):
                total[i * side + j] = total[j * side + i] = (
                    total[i * side + j] + recent[i * side + j]
                )
                recent[i * side + j] = 0


def _clear_gaps(code: Code, tile: Tile, n_rows: Value) -> None:
    """Make zeros of each row that holds a NaN, and of its weight."""
    lanes = tile.lanes
    for row in code.range(0, n_rows, lanes):
        gaps = code.variable(0, tile.precision, lanes)
        for j in code.range(1, tile.width):
            values = tile.column(j).vector(row, lanes)
            gaps += values.where(values.differs(values), 0)
        with code.when(gaps.sum().differs(0)):
            for j in code.range(0, tile.width):
                tile.column(j)[row] = tile.column(j).vector(row, lanes).where(gaps.equals(0), 0)


def _add_products(
    code: Code, tile: Tile, n_rows: Value, n_leading: Value, sums: Memory, side: Value
) -> None:
    """Multiply each panel of columns by itself, and then by the later columns, a few at a time.

    Within such a block, each pair of columns has a register for its sum, with a lane for each of a
    few rows. A block also prefetches a share of the next tile, so that reading overlaps with it.
    """
    n_blocks, lanes = code.variable(0), tile.lanes
    zero = code.constant(0, tile.precision, lanes)

    def add_block(i: Value, j: Value, pairs: list[tuple[int, int]]) -> None:
        n_blocks.set(n_blocks + 1)
        upcoming, left, right = tile.upcoming(n_blocks.get()), tile.column(i), tile.column(j)
        registers = {pair: code.variable(0, tile.precision, lanes) for pair in pairs}
        for row in code.range(0, n_rows, lanes):
            upcoming.prefetch(row)
            for a, b in pairs:
                first, second = next_column(left, a), next_column(right, b)
                registers[a, b] += first.vector(row, lanes) * second.vector(row, lanes)
        for b in sorted({b for _, b in pairs}):
            found = _sums_of([registers.get((a, b), zero) for a in range(_PANEL)])
            cell = (j + b) * side + i
            sums[cell] = sums.vector(cell, _PANEL) + found.to(np.float64)

    n_later = 3 if code.n_registers == 16 else 6  # as many as leave registers to load into
    for i in code.range(0, tile.width, _PANEL):
        add_block(i, i, [(a, b) for b in range(_PANEL) for a in range(b + 1)])
        for j in code.range(i + _PANEL, tile.width.where(i < n_leading, 0), n_later):
            add_block(i, j, [(a, b) for a in range(_PANEL) for b in range(n_later)])


def _sums_of(vectors: list[Value]) -> Value:
    """A lane for each vector, with the sum of its lanes. Sharing the shuffles keeps that cheap."""
    count = len(vectors)
    while len(vectors) > 1:
        # Each holds alternating partial sums of this many vectors. Merge them two by two.
        held, n = count // len(vectors), vectors[0].lanes
        pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
        low = [i + side + j for i in range(0, n, 2 * held) for side in (0, n) for j in range(held)]
        high = [lane + held for lane in low]
        vectors = [
            a.pick(low, b) + a.pick(high, b) if n > held else a.pick(low, b) for a, b in pairs
        ]
    (vector,) = vectors
    while (n := vector.lanes) > count:
        vector = vector.pick(range(n // 2)) + vector.pick(range(n // 2, n))
    return vector


class _Tally:
    """The count of the weights that are not 0, and the product of their roots."""

    def __init__(self, weights: NDArray[np.floating] | None, precision: Precision) -> None:
        self._numbers = np.array([0.0, 1.0, 0.0])  # the count, a mantissa and an exponent
        self.arguments: tuple[int | NDArray[np.floating], ...] = (0, 0, 0, 0)
        if weights is not None:
            step = weights.strides[0]
            weigh = _weigh(weights.dtype, precision, step == weights.itemsize)
            self.arguments = (weigh.address, weights, step, self._numbers)
        self._is_weighted = weights is not None

    def result(self, n_rows: int) -> tuple[float, float]:
        count, mantissa, exponent = self._numbers.tolist()
        if not self._is_weighted:
            return n_rows, 0.0
        return count, 2 * (math.log(mantissa) + exponent * math.log(2))


@Kernel
def _weigh(
    code: Code,
    dtype: np.dtype[np.generic],
    precision: Precision,
    contiguous: bool,
    *,
    source: Value,
    step: Value,
    n_rows: Value,
    out: Value,
    tally: Value,
) -> None:
    """Write the roots of the weights, and tally them. One product is far quicker than many logs."""
    exact = np.float32 if dtype == np.float32 and precision is np.float32 else np.float64
    numbers, most_lanes = Memory(tally, np.float64), code.lanes(precision) if contiguous else 1
    counts, mantissas, exponents = (
        {lanes: code.variable(first, kind, lanes) for lanes in (most_lanes, 1)}
        for first, kind in ((0, np.int64), (1, np.float64), (0, np.int64))
    )
    for row, lanes in code.strips(n_rows, most_lanes):
        roots = Memory(source + row * step, dtype).vector(0, lanes).to(exact).sqrt()
        Memory(out, precision)[row] = roots
        factors = roots.to(np.float64)
        counts[lanes] += (factors > 0).to(np.int64)
        mantissa, exponent = _split(mantissas[lanes] * factors.where(factors > 0, 1))
        mantissas[lanes].set(mantissa)
        exponents[lanes] += exponent
    for lanes in counts:
        mantissa, exponent = _split(numbers[1] * mantissas[lanes].reduce(Value.__mul__))
        numbers[0] += counts[lanes].sum().to(np.float64)
        numbers[1] = mantissa
        numbers[2] += (exponent + exponents[lanes].sum()).to(np.float64)


def _split(positive: Value) -> tuple[Value, Value]:
    """A mantissa from 1 to 2, and an exponent, so that a long product cannot overflow."""
    bits = positive.view(np.int64)
    mantissa = bits & (2**_MANTISSA_BITS - 1) | _EXPONENT_BIAS << _MANTISSA_BITS
    return mantissa.view(np.float64), (bits >> _MANTISSA_BITS) - _EXPONENT_BIAS
