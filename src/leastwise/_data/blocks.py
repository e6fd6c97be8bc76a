"""The one walk over the rows: work on each block, and merge the results."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar

from .._backends import Backend

Result = TypeVar("Result")
Sums = TypeVar("Sums", bound=tuple[Any, ...])

# Blocks are whole multiples of the tiles in which backends multiply.
_SHORT_TILE, _LONG_TILE = 256, 4096
# Blocks are grouped into tasks: enough to keep threads level, and short enough to interrupt.
_TASKS, _MOST_BLOCKS_A_TASK = 16, 32


def fold_blocks(
    work: Callable[[slice], Result],
    merge: Callable[[Result, Result], Result],
    n_rows: int,
    row_bytes: int,
    backend: Backend,
    *,
    least_rows: int = 1,
) -> Result:
    """Call `work` on each block of rows, and merge the results in row order.

    `row_bytes` is the memory that the work takes for a row. `least_rows` is for work with
    a fixed cost a block.
    """
    size = _whole_tiles(max(backend.block_bytes // row_bytes, least_rows, 1))
    if n_rows <= size:
        with backend.activate():
            return work(slice(0, n_rows))
    n_blocks = math.ceil(n_rows / size)
    if n_blocks < _TASKS:  # a power of two shares out evenly
        n_blocks = 1 << (n_blocks - 1).bit_length()
        size = _whole_tiles(math.ceil(n_rows / n_blocks))
    starts = range(0, n_rows, size)
    n_tasks = min(_TASKS * math.ceil(len(starts) / _TASKS / _MOST_BLOCKS_A_TASK), len(starts))

    def task(number: int) -> Result:
        mine = starts[number * len(starts) // n_tasks : (number + 1) * len(starts) // n_tasks]
        with backend.activate():
            return reduce(merge, (work(slice(s, min(s + size, n_rows))) for s in mine))

    with backend.activate():
        return reduce(merge, backend.map(task, range(n_tasks), size * row_bytes))


def add_up(first: Sums, second: Sums) -> Sums:
    """Merge two named tuples of sums."""
    return type(first)(*(a + b for a, b in zip(first, second, strict=True)))


def _whole_tiles(n_rows: int) -> int:
    for tile in (_LONG_TILE, _SHORT_TILE):
        if n_rows >= tile:
            return tile * math.ceil(n_rows / tile)
    return n_rows
