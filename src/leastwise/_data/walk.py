"""The one walk over the rows: work on each block, and merge the results."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import reduce
from threading import Event
from typing import Generic, TypeVar

from .._backends import Array, Backend
from .progress_bar import progress

Result = TypeVar("Result")
Sums = TypeVar("Sums", bound=tuple[Array, ...])

# Blocks are whole multiples of the tiles in which backends multiply.
_SHORT_TILE, _LONG_TILE = 256, 4096
# Blocks are grouped into tasks: enough to keep threads level, and short enough to interrupt.
_TASKS, _MOST_BLOCKS_A_TASK = 16, 32


def reduce_blocks(
    work: Callable[[slice], Result],
    merge: Callable[[Result, Result], Result],
    n_rows: int,
    row_bytes: int,
    backend: Backend,
    *,
    least_rows: int = 1,
    in_place: bool = False,
) -> Result:
    """Call `work` on each block of rows, and merge the results in row order.

    `row_bytes` is the memory that the work takes for a row. `least_rows` is for work with
    a fixed cost a block. Work that is `in_place` only reads that memory, so its blocks are long.
    """
    size = _block_rows(n_rows, max(backend.block_bytes // row_bytes, least_rows, 1))
    with backend.activate():
        if n_rows <= size:
            with suppress(*backend.out_of_memory):
                return work(slice(0, n_rows))
        return _Walk(work, merge, backend, size).run(n_rows, row_bytes, in_place)


@dataclass
class _Walk(Generic[Result]):
    """Several blocks: shared out as tasks, smaller if memory runs out, and easy to stop."""

    work: Callable[[slice], Result]
    merge: Callable[[Result, Result], Result]
    backend: Backend
    size: int
    stop: Event = field(default_factory=Event)

    def run(self, n_rows: int, row_bytes: int, in_place: bool) -> Result:
        n_blocks = math.ceil(n_rows / self.size)
        n_tasks = min(_TASKS * math.ceil(n_blocks / _TASKS / _MOST_BLOCKS_A_TASK), n_blocks)
        edges = [min(n * n_blocks // n_tasks * self.size, n_rows) for n in range(n_tasks + 1)]
        bytes_each = self.size * row_bytes
        if in_place:
            self.size *= _MOST_BLOCKS_A_TASK

        def task(number: int) -> Result:
            with self.backend.activate():
                return reduce(self.merge, self._blocks(edges[number], edges[number + 1]))

        results = self.backend.map(task, range(n_tasks), bytes_each, self.stop)
        with closing(results), progress(n_rows) as report:
            total = next(results)
            for done, result in zip(edges[2:], results, strict=True):
                total = self.merge(total, result)
                report(done)
        return total

    def _blocks(self, start: int, end: int) -> Iterator[Result]:
        while start < end and not self.stop.is_set():
            n_rows = min(self.size, end - start)
            try:
                result = self.work(slice(start, start + n_rows))
            except self.backend.out_of_memory:
                if n_rows == 1:
                    raise
                self.size = _whole_tiles(n_rows // 2)
            else:
                yield result
                start += n_rows


def add_up(first: Sums, second: Sums) -> Sums:
    """Merge two tuples of sums, named or not."""
    sums = (a + b for a, b in zip(first, second, strict=True))
    return tuple.__new__(type(first), sums)


def _block_rows(n_rows: int, about: int) -> int:
    size = _whole_tiles(about)
    if size < n_rows < _TASKS * size:  # a few blocks share out evenly as a power of two
        n_blocks = 1 << (math.ceil(n_rows / size) - 1).bit_length()
        return _whole_tiles(math.ceil(n_rows / n_blocks))
    return size


def _whole_tiles(n_rows: int) -> int:
    for tile in (_LONG_TILE, _SHORT_TILE):
        if n_rows >= tile:
            return tile * math.ceil(n_rows / tile)
    return n_rows
