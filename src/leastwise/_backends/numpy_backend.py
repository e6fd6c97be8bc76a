"""The NumPy backend: the portable operations, arranged to suit a CPU."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, partial
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

from .base import LONGEST_TILE, Array, Backend, Result
from .threads import MOST_THREADS, blas_threads, one_blas_thread, thread_map

# A block should stay in the cache while it is shifted and multiplied.
_BLOCK_BYTES = 3 * 2**20
# With many cores the blocks shrink, so that memory does not grow with the machine.
_ALL_BLOCKS_BYTES = 12 * 2**20
# Past this, one block at a time is shared out by BLAS's own threads.
_POOL_BYTES = 2**27
# Rows this short are too short for NumPy's inner loops and for BLAS's kernels.
_NARROW = 6
# Up to this many columns, a matrix-vector product each beats one matrix product.
_FEW = 3


class NumPyBackend(Backend):
    """Computes on the host, on as many threads as BLAS is set to use."""

    def __init__(self) -> None:
        super().__init__("numpy", np, "cpu")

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

    def shift(self, block: Array, centre: Array, out: Array) -> None:
        n_rows, width = block.shape
        if width > 1 and block.flags.c_contiguous and out.flags.c_contiguous:
            # One inner loop for many rows, long enough that NumPy does not buffer it.
            rows = math.gcd(n_rows, 1 << (np.getbufsize() // width).bit_length())
            block, out = block.reshape(-1, rows * width), out.reshape(-1, rows * width)
            centre = centre[None].repeat(rows, axis=0).ravel()
        np.subtract(block, centre, out=out)

    def scale_rows(self, block: Array, factors: Array) -> None:
        order: Any = "F" if block.shape[1] < _NARROW else "K"
        np.multiply(block, factors, out=block, order=order)

    def row_squares(self, block: Array) -> Array:
        return np.vecdot(block, block)

    def row_dots(self, left: Array, right: Array) -> Array:
        return np.einsum("ij,ij->i", left, right)

    def gram(self, block: Array) -> Array:
        n_rows, width = block.shape
        if not 1 < width <= _NARROW or n_rows % 4 or not block.flags.forc:
            return self.cross(block, block)
        # Lay four rows side by side, to fill BLAS's registers, and add the diagonal blocks.
        if block.flags.c_contiguous:
            folded = block.reshape(-1, 4 * width)
            return np.einsum("aiaj->ij", self.cross(folded, folded).reshape(4, width, 4, width))
        folded = block.T.reshape(4 * width, -1).T
        return np.einsum("iaja->ij", self.cross(folded, folded).reshape(width, 4, width, 4))

    def sum_of_tiles(self, left: Array, right: Array, tile: int) -> Array:
        width = left.shape[1]
        if not 1 < width <= _FEW:
            return super().sum_of_tiles(left, right, tile)
        # One matrix-vector product a column, each tile taken by all of them while it is cached.
        vectors = left.T.reshape(width, -1, 1, tile).swapaxes(0, 1)
        tiles = right.reshape(-1, 1, tile, right.shape[1])
        return np.add.reduce(vectors @ tiles, dtype=np.float64)[:, 0]

    def dots(self, left: Array, right: Array) -> Array:
        if right.shape[1] > 8 and right.flags.c_contiguous:
            if left.shape == right.shape and left.dtype == np.float64:
                return np.einsum("ij,ij->j", left, right)
            return super().dots(left, right)
        # BLAS's dot keeps many partial sums, so long tiles lose nothing.
        whole = len(left) - len(left) % LONGEST_TILE
        total = np.zeros(right.shape[1])
        if whole:
            left_tiles = left[:whole].T.reshape(left.shape[1], -1, LONGEST_TILE)
            right_tiles = right[:whole].T.reshape(right.shape[1], -1, LONGEST_TILE)
            total = np.add.reduce(np.vecdot(left_tiles, right_tiles), axis=1, dtype=np.float64)
        if whole < len(left):
            total = total + np.vecdot(left[whole:].T, right[whole:].T)
        return total

    def sum_of_logs(self, values: Array) -> Array:
        # Logarithms are slow, so multiply first, if no product is 0 or out of range.
        if len(values) % 16 == 0:
            products = np.multiply.reduce(values.reshape(16, -1))
            if products.min() > 1e-30 and products.max() < 1e30:
                return np.log(products, dtype=np.float64).sum()
        return super().sum_of_logs(values)

    def cholesky(self, matrix: Array) -> Array | None:
        upper, failure = _call_scipy(lapack.dpotrf, matrix)
        return None if failure else upper.T

    def solve_triangular(self, matrix: Array, right: Array, *, lower: bool) -> Array:
        solve = partial(blas.dtrsm, 1.0, b=right, lower=not lower, trans_a=True)
        return _call_scipy(solve, matrix)

    def invert_triangular(self, matrix: Array, *, lower: bool) -> Array:
        return _call_scipy(partial(lapack.dtrtri, lower=not lower), matrix)[0].T


def _call_scipy(routine: Callable[[Array], Any], matrix: Array) -> Any:
    """Call `routine` on the transpose, which is in Fortran order without a copy."""
    # SciPy has a BLAS of its own, whose threads would fight NumPy's.
    with _serial(len(matrix), below=2500):
        return routine(matrix.T)


def _serial(order: int, below: int) -> AbstractContextManager[None]:
    """Keep BLAS's threads asleep: once woken they spin for about 0.1 s, taking cores from us."""
    return one_blas_thread() if 16 <= order < below else nullcontext()
