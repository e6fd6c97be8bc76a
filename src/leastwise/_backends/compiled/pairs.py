"""`Backend.group_moments` and `running_moments`: each row's products go to its group's total."""

from collections.abc import Iterator
from enum import Enum, auto

import numpy as np

from ..blocks import Floats, Shifted
from ..many import Anchored, Pairs
from .compiler import Kernel
from .language import Code, Memory, Operand, Value
from .tiles import LONGEST_TILE, Plan, Tile

# Loops over up to this many columns are written out.
_UNROLLED = 24
# How many rows ahead a group's total is fetched into the cache.
_LOOK_AHEAD = 8


class _Output(Enum):
    NONE = auto()
    UP_TO_EACH_ROW = auto()
    AFTER_EACH_ROW = auto()
    """The rows are taken backwards, and their totals are added to what the output holds."""


def group_moments(rows: Anchored, pairs: Pairs) -> Floats:
    totals = np.zeros((rows.groups.n_levels, pairs.size))
    _run(rows, pairs, totals, _Output.NONE, totals)
    return totals


def running_moments(
    entering: Anchored, leaving: Anchored | None, start: Floats, pairs: Pairs
) -> Floats:
    sums = np.empty((len(entering.groups.codes), pairs.size))
    _run(entering, pairs, start.copy(), _Output.UP_TO_EACH_ROW, sums)
    if leaving is not None:
        _run(leaving, pairs, np.zeros(start.shape), _Output.AFTER_EACH_ROW, sums)
    return sums


def _run(rows: Anchored, pairs: Pairs, totals: Floats, output: _Output, out: Floats) -> None:
    plan = Plan([Shifted(rows.parts, np.zeros(pairs.width - 1))], np.float64, weighted=False)
    codes, anchors = (np.ascontiguousarray(it) for it in (rows.groups.codes, rows.anchors))
    weights = 0 if rows.weights is None else np.ascontiguousarray(rows.weights)
    scratch = np.ones((LONGEST_TILE, pairs.width))
    _add_rows(pairs, codes.dtype, output)(plan.table, weights, codes, anchors, scratch, totals, out)


@Kernel
def _add_rows(
    code: Code,
    pairs: Pairs,
    dtype: np.dtype[np.integer],
    output: _Output,
    *,
    plan: Value,
    weights: Value,
    codes: Value,
    anchors: Value,
    scratch: Value,
    totals: Value,
    out: Value,
) -> None:
    tile, width, backwards = (
        Tile(code, plan, np.float64),
        pairs.width,
        output is _Output.AFTER_EACH_ROW,
    )

    def of_group(table: Value, size: int, row: Value) -> Memory:
        return Memory(table, np.float64) + Memory(codes, dtype)[row].to(np.int64) * size

    def add(row: Value, place: Operand, products: Value) -> None:
        before = total.vector(place, products.lanes)
        total[place] = after = before + products
        own = Memory(out, np.float64) + row * pairs.size
        if output is not _Output.NONE:
            own[place] = own.vector(place, products.lanes) + before if backwards else after

    for done, n_rows in tile.each(0, tile.n_rows):
        tile.read(first := tile.n_rows - done - n_rows if backwards else done, n_rows)
        with code.when(weights.differs(0)):
            for row in code.range(0, n_rows):
                tile.roots[row] = Memory(weights, np.float64)[first + row]
        for row in code.range(0, n_rows):
            z, anchor = (
                Memory(scratch, np.float64) + row * width,
                of_group(anchors, width - 1, first + row),
            )
            has_weight = tile.roots[row].differs(0)
            for j, _ in _strips(code, width - 1, 1):
                z[j + 1] = (tile.column(j + 1)[row] - anchor[j]).where(has_weight, 0)
        for step in code.range(0, n_rows):
            row = n_rows - 1 - step if backwards else step
            z, weight = Memory(scratch, np.float64) + row * width, tile.roots[row]
            total = of_group(totals, pairs.size, first + row)
            if output is _Output.NONE:
                later = (first + row + _LOOK_AHEAD).minimum(tile.n_rows - 1)
                upcoming = of_group(totals, pairs.size, later)
                for offset in range(0, min(pairs.size, 64) + 7, 8):
                    upcoming.prefetch(offset)
            for i in range(pairs.order):
                factor = z[i] * weight
                for j, lanes in _strips(code, width - i, tile.lanes):
                    add(first + row, j + pairs.start_of(i), z.vector(j + i, lanes) * factor)
            for j, lanes in _strips(code, pairs.n_targets, tile.lanes):
                y = z.vector(j + pairs.order, lanes)
                add(first + row, j + pairs.start_of(pairs.order), y * weight * y)


def _strips(code: Code, count: int, lanes: int) -> Iterator[tuple[Operand, int]]:
    """As `Code.strips`, for a count that is known already."""
    start = count - count % lanes if count > _UNROLLED else 0
    if start:
        yield from ((it, lanes) for it in code.range(0, start, lanes))
    while start < count:
        lanes = min(lanes, 1 << (count - start).bit_length() - 1)
        yield start, lanes
        start += lanes
