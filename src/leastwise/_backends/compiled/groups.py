"""`Backend.group_sums` in one read: each tile's rows are added to the rows of their groups."""

from collections.abc import Sequence

import numpy as np

from ..blocks import Floats, Indices, Shifted
from .compiler import Kernel
from .language import Code, Memory, Value
from .tiles import Plan, Tile

# How many rows ahead a group's sums are fetched into the cache.
_LOOK_AHEAD = 16


def group_sums(
    columns: Sequence[Shifted], factors: Floats | None, codes: Indices, n_groups: int
) -> Floats:
    plan = Plan(columns, np.float64, weighted=factors is not None)
    sums, codes = np.zeros((n_groups, plan.width)), np.ascontiguousarray(codes)
    given = 0 if factors is None else np.ascontiguousarray(factors, np.float64)
    _add_by_group(codes.dtype)(plan.table, given, codes, sums)
    return sums


@Kernel
def _add_by_group(
    code: Code,
    dtype: np.dtype[np.integer],
    *,
    plan: Value,
    factors: Value,
    codes: Value,
    sums: Value,
) -> None:
    tile = Tile(code, plan, np.float64)

    def sums_of(row: Value) -> Memory:
        return Memory(sums, np.float64) + Memory(codes, dtype)[row].to(np.int64) * tile.width

    for first, n_rows in tile.each(0, tile.n_rows):
        with code.when(factors.differs(0)):
            for row in code.range(0, n_rows):
                tile.roots[row] = Memory(factors, np.float64)[first + row]
        tile.read(first, n_rows)
        for row in code.range(0, n_rows):
            own, later = sums_of(first + row), (first + row + _LOOK_AHEAD).minimum(tile.n_rows - 1)
            for offset in code.range(0, tile.width + 7, 8):
                sums_of(later).prefetch(offset)
            for j in code.range(0, tile.width):
                own[j] += tile.column(j)[row]
