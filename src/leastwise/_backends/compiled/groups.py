"""`Backend.group_sums` in one read: each tile's rows are added to the rows of their groups."""

from collections.abc import Sequence

import numpy as np

from ..blocks import Codes, Floats, Shifted
from .compiler import Kernel
from .language import Code, Memory, Value
from .tiles import Plan, Tile

# How many rows ahead a group's sums are fetched into the cache.
_LOOK_AHEAD = 16


def group_sums(columns: Sequence[Shifted], factors: Floats | None, groups: Codes) -> Floats:
    plan, codes = Plan(columns, np.float64, factors is not None), np.ascontiguousarray(groups.codes)
    given = 0 if factors is None else np.ascontiguousarray(factors, np.float64)
    # Rounding grows with the length of a sum, so many rows are added up a stretch at a time.
    stretch, total = 2048 + 64 * groups.n_levels, np.zeros((groups.n_levels, plan.width))
    recent = np.zeros_like(total) if plan.n_rows > stretch else total
    _add_by_group(codes.dtype)(plan.table, given, codes, stretch, recent, total, total.size)
    return total


@Kernel
def _add_by_group(
    code: Code,
    dtype: np.dtype[np.integer],
    *,
    plan: Value,
    factors: Value,
    codes: Value,
    stretch: Value,
    recent: Value,
    total: Value,
    size: Value,
) -> None:
    tile, sums = Tile(code, plan, np.float64), Memory(recent, np.float64)

    def sums_of(row: Value) -> Memory:
        return sums + Memory(codes, dtype)[row].to(np.int64) * tile.width

    for start in code.range(0, tile.n_rows, stretch):
        for first, n_rows in tile.each(start, tile.n_rows.minimum(start + stretch)):
            with code.when(factors.differs(0)):
                for row in code.range(0, n_rows):
                    tile.roots[row] = Memory(factors, np.float64)[first + row]
            tile.read(first, n_rows)
            for row in code.range(0, n_rows):
                own, later = sums_of(first + row), first + row + _LOOK_AHEAD
                upcoming = sums_of(later.minimum(tile.n_rows - 1))
                for offset in code.range(0, tile.width + 7, 8):
                    upcoming.prefetch(offset)
                for j in code.range(0, tile.width):
                    own[j] += tile.column(j)[row]
        for cell in code.range(0, size.where(recent.differs(total), 0)):
            Memory(total, np.float64)[cell] += sums[cell]
            sums[cell] = 0
