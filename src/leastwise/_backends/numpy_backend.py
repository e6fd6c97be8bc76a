"""The NumPy backend: compiled kernels for large passes, and threads to share them out."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from threading import Event
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from .._tuning import TUNING
from .base import Backend, Result
from .blocks import (
    Array,
    Block,
    Codes,
    Floats,
    Indices,
    Iterate,
    Moments,
    Pace,
    Precision,
    Shifted,
    width_of,
)
from .many import Anchored, Pairs, Solved
from .subsystems import Subsystems
from .threads import allowed_threads, one_blas_thread, thread_map

# With many cores the blocks shrink, so that memory does not grow with the machine.
_ALL_BLOCKS_BYTES = 12 * 2**20
# Past this, one block at a time is shared out by BLAS's own threads.
_POOL_BYTES = 2**27
# Past this many columns a tile outgrows the cache, and BLAS is quicker.
_WIDEST_COMPILED = 400
# For more results a row, BLAS's matrix products are quicker than our kernels.
_FEW_RESULTS = 4


class NumPyBackend(Backend):
    """Computes on the host, on as many threads as BLAS is set to use."""

    def __init__(self) -> None:
        super().__init__("numpy", np, "cpu")

    @cached_property
    def workers(self) -> int:  # type: ignore[override]
        return allowed_threads()

    @cached_property
    def block_bytes(self) -> int:
        return min(TUNING.cpu_block_bytes, _ALL_BLOCKS_BYTES // self.workers)

    def describe(self) -> str:
        return f"{self.workers} CPU thread(s)"

    def owns(self, array: Array) -> bool:
        return isinstance(array, np.ndarray)

    def asarray(self, host: Array) -> Array:
        return np.asarray(host)

    def to_numpy(self, array: Array) -> Array:
        return np.asarray(array)

    def activate(self, order: int = 0) -> AbstractContextManager[object]:
        return _on_one_blas_thread() if 16 <= order < 400 else super().activate()

    def for_size(self, n_values: int) -> Self:
        sized = object.__new__(type(self))
        vars(sized).update(vars(self), compiles=n_values >= TUNING.least_compiled_values)
        return sized

    def map(
        self, task: Callable[[int], Result], items: Sequence[int], bytes_each: int, stop: Event
    ) -> Generator[Result, None, None]:
        if min(self.workers, len(items)) <= 1 or self.workers * bytes_each > _POOL_BYTES:
            return super().map(task, items, bytes_each, stop)
        return thread_map(task, items, self.workers, stop)

    def moments(self, block: Block) -> Moments:
        columns = [*block.features, *block.targets]
        if not (self.works_in_place(width_of(columns)) and _are_plain(columns)):
            return super().moments(block)
        from . import compiled

        return compiled.moments(block)

    def project(
        self, columns: Sequence[Shifted], matrix: Floats, precision: Precision = np.float64
    ) -> Array:
        if not (self.works_in_place(n_results=matrix.shape[1]) and _are_plain(columns)):
            return super().project(columns, matrix, precision)
        from . import compiled

        return compiled.project(columns, matrix, precision)

    def group_sums(self, columns: Sequence[Shifted], factors: Array | None, groups: Codes) -> Array:
        if not (self.works_in_place(width_of(columns)) and _are_plain(columns)):
            return super().group_sums(columns, factors, groups)
        from . import compiled

        return compiled.group_sums(columns, factors, groups)

    def descend(self, block: Block, rows: Indices | None, pace: Pace, start: Iterate) -> Iterate:
        if not self.works_in_place(n_results=width_of(block.targets)):
            return super().descend(block, rows, pace, start)
        from . import compiled

        _, Z = self.form(block._replace(features=[]))
        return compiled.descend(block.features[0], rows, Z, pace, start)

    def group_moments(self, rows: Anchored, pairs: Pairs) -> Array:
        if not self.compiles:
            return super().group_moments(rows, pairs)
        from . import compiled

        return compiled.group_moments(rows, pairs)

    def running_moments(
        self, entering: Anchored, leaving: Anchored | None, start: Array, pairs: Pairs
    ) -> Array:
        if not self.compiles:
            return super().running_moments(entering, leaving, start, pairs)
        from . import compiled

        return compiled.running_moments(entering, leaving, start, pairs)

    def solve_many(self, sums: Array, anchors: Array, pairs: Pairs, has_constant: bool) -> Solved:
        if not self.compiles:
            return super().solve_many(sums, anchors, pairs, has_constant)
        from . import compiled

        return compiled.solve_many(sums, anchors, pairs, has_constant)

    def subsystems(self, gram: Array) -> Subsystems:
        if not self.compiles:
            return super().subsystems(gram)
        from . import compiled

        return compiled.UpdatedSubsystems(gram, self)

    def works_in_place(self, n_columns: int = 0, n_results: int = 0) -> bool:
        return self.compiles and n_columns <= _WIDEST_COMPILED and n_results <= _FEW_RESULTS

    def moments_to_numpy(self, moments: Moments) -> Moments:
        return moments

    def row_dots(self, left: Array, right: Array) -> Array:
        return np.einsum("ij,ij->i", left, right)

    def take_rows(self, array: Array, rows: Indices) -> Array:
        in_place = array.flags.c_contiguous and array.flags.aligned
        return array.take(rows, axis=0) if in_place else array[rows]

    def cholesky(self, matrix: Array) -> Array | None:
        upper, failure = _call_scipy(lapack.dpotrf, matrix)
        return None if failure else upper.T

    def solve_triangular(self, matrix: Array, right: Array, *, lower: bool) -> Array:
        solve = partial(blas.dtrsm, 1.0, b=right, lower=not lower, trans_a=True)
        return _call_scipy(solve, matrix)

    def invert_triangular(self, matrix: Array, *, lower: bool) -> Array:
        return _call_scipy(partial(lapack.dtrtri, lower=not lower), matrix)[0].T


def _are_plain(columns: Sequence[Shifted]) -> bool:
    """The kernels leave out scales, which only data in extreme units needs."""
    return all(shifted.scale is None and shifted.is_dense for shifted in columns)


def _call_scipy(routine: Callable[[Array], Array], matrix: Array) -> Array:
    """Call `routine` on the transpose, which is in Fortran order without a copy."""
    if not 64 <= len(matrix) < 1200:
        return routine(matrix.T)
    with one_blas_thread():  # SciPy has a BLAS of its own, whose threads would fight NumPy's
        return routine(matrix.T)


@contextmanager
def _on_one_blas_thread() -> Iterator[None]:
    """Keep BLAS's threads asleep: once woken they spin for about 0.1 s, taking cores from us."""
    with np.errstate(all="ignore"), one_blas_thread():
        yield
