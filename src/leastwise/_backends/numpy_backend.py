"""The NumPy backend: compiled kernels for large blocks, and threads to share them out."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, partial
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

from .base import Backend, Result
from .blocks import Array, Block, Floats, Indices, Iterate, Moments, Pace, Precision, Shifted
from .threads import MOST_THREADS, blas_threads, one_blas_thread, thread_map

# A block should stay in the cache while it is shifted and multiplied.
_BLOCK_BYTES = 3 * 2**20
# With many cores the blocks shrink, so that memory does not grow with the machine.
_ALL_BLOCKS_BYTES = 12 * 2**20
# Past this, one block at a time is shared out by BLAS's own threads.
_POOL_BYTES = 2**27
# A smaller pass is quick enough without importing the compiler.
_LEAST_COMPILED_VALUES = 2**16
# Past this many columns a tile outgrows the cache, and BLAS is quicker.
_WIDEST_COMPILED = 400
# For more results a row, BLAS's matrix products are quicker than our kernels.
_FEW_RESULTS = 4


class NumPyBackend(Backend):
    """Computes on the host, on as many threads as BLAS is set to use."""

    def __init__(self) -> None:
        super().__init__("numpy", np, "cpu")
        self._compiles = False

    @cached_property
    def workers(self) -> int:  # type: ignore[override]
        return min(blas_threads(), MOST_THREADS)

    @cached_property
    def block_bytes(self) -> int:
        return min(_BLOCK_BYTES, _ALL_BLOCKS_BYTES // self.workers)

    def describe(self) -> str:
        return f"{self.workers} CPU thread(s)"

    def owns(self, array: Array) -> bool:
        return isinstance(array, np.ndarray)

    def to_numpy(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    @contextmanager
    def activate(self, order: int = 0) -> Iterator[None]:
        with super().activate(), _serial(order, below=400):
            yield

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        workers, self.workers = self.workers, 1
        try:
            with one_blas_thread():
                yield
        finally:
            self.workers = workers

    def map(
        self, task: Callable[[int], Result], items: Sequence[int], bytes_each: int, stop: Event
    ) -> Generator[Result, None, None]:
        if min(self.workers, len(items)) == 1 or self.workers * bytes_each > _POOL_BYTES:
            return super().map(task, items, bytes_each, stop)
        return thread_map(task, items, self.workers, stop)

    def take_rows(self, array: Array, rows: NDArray[np.int64]) -> Array:
        in_place = array.flags.c_contiguous and array.flags.aligned
        return array.take(rows, axis=0) if in_place else array[rows]

    def for_size(self, n_values: int) -> Backend:
        sized = object.__new__(type(self))
        vars(sized).update(vars(self), _compiles=n_values >= _LEAST_COMPILED_VALUES)
        return sized

    def works_in_place(self, n_columns: int = 0, n_results: int = 0) -> bool:
        return self._compiles and n_columns <= _WIDEST_COMPILED and n_results <= _FEW_RESULTS

    def moments_to_numpy(self, moments: Moments) -> Moments:
        return moments

    def moments(self, block: Block) -> Moments:
        columns = [*block.features, *block.targets]
        if not (self.works_in_place(sum(len(it.centre) for it in columns)) and _are_plain(columns)):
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

    def group_sums(
        self, columns: Sequence[Shifted], factors: Array | None, codes: Indices, n_groups: int
    ) -> Array:
        if not (self.works_in_place(sum(len(it.centre) for it in columns)) and _are_plain(columns)):
            return super().group_sums(columns, factors, codes, n_groups)
        from . import compiled

        return compiled.group_sums(columns, factors, codes, n_groups)

    def descend(self, block: Block, rows: Indices | None, pace: Pace, start: Iterate) -> Iterate:
        (X,), (Y,) = block.features, block.targets
        if not self.works_in_place(n_results=len(Y.centre)):
            return super().descend(block, rows, pace, start)
        from . import compiled

        return compiled.descend(X, rows, self.form(block._replace(features=[]))[1], pace, start)

    def row_dots(self, left: Array, right: Array) -> Array:
        return np.einsum("ij,ij->i", left, right)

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
    return all(shifted.scale is None for shifted in columns)


def _call_scipy(routine: Callable[[Array], Any], matrix: Array) -> Any:
    """Call `routine` on the transpose, which is in Fortran order without a copy."""
    # SciPy has a BLAS of its own, whose threads would fight NumPy's.
    with _serial(len(matrix), below=2500):
        return routine(matrix.T)


def _serial(order: int, below: int) -> AbstractContextManager[None]:
    """Keep BLAS's threads asleep: once woken they spin for about 0.1 s, taking cores from us."""
    return one_blas_thread() if 16 <= order < below else nullcontext()
