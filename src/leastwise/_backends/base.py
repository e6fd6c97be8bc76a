"""What a backend is, with a portable version of every operation."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from threading import Event
from typing import Any, NamedTuple, TypeVar

import array_api_compat
import numpy as np
from numpy.typing import NDArray

from . import portable
from .blocks import Array, Block, Floats, Indices, Iterate, Moments, Pace, Precision, Shifted
from .memory import free_host_bytes

Result = TypeVar("Result")

# Rounding grows with the length of a sum, so a product covers one tile of rows and the tiles
# are added in float64.
SHORTEST_TILE = 256
LONGEST_TILE = 4096


class BackendUnavailableError(RuntimeError):
    """A backend cannot run on this machine. The message gives the cause and the fix."""


class SparseProducts(NamedTuple):
    """A sparse matrix, as its products with a backend's dense matrices."""

    times: Callable[[Array], Array]
    transposed_times: Callable[[Array], Array]


class Backend:
    """An Array API namespace and one of its devices.

    This class works as it is for any namespace with mutable arrays, float64 and the `linalg`
    extension. Subclasses override methods with faster native ones.

    Parameters
    ----------
    name : str
        What fitted models report as `backend_`.
    xp : module
        The namespace, as `array_api_compat.array_namespace` returns it.
    device : object
        The device that arrays are made on.

    Attributes
    ----------
    block_bytes : int
        About how much of the data is worked on at a time.
    workers : int
        How many tasks `map` runs at once.
    most_unshifted_factor : float
        Data whose 1 + (mean / sd)² is under this may be multiplied where it lies, without
        being shifted first. That saves memory traffic, and magnifies rounding by this factor.
    """

    most_unshifted_factor = 0.0
    workers = 1

    def __init__(self, name: str, xp: Any, device: Any) -> None:
        self.name = name
        self.xp = xp
        self.device = device

    def __repr__(self) -> str:
        return f"<Backend {self.name!r} on {self.describe()}>"

    @cached_property
    def block_bytes(self) -> int:
        return 2**21

    def describe(self) -> str:
        """The hardware, in words."""
        return str(self.device)

    def owns(self, array: Array) -> bool:
        """Whether `array` is of this namespace and on this device."""
        return bool(
            array_api_compat.array_namespace(array) is self.xp
            and array_api_compat.device(array) == self.device
        )

    def asarray(self, host: NDArray[Any]) -> Array:
        """Put a NumPy array on the device. The result may share its memory."""
        return self.xp.asarray(host, device=self.device)

    def to_numpy(self, array: Array) -> NDArray[Any]:
        """Bring an array to the host. The result may share its memory."""
        return np.from_dlpack(array, device="cpu")

    def upload(self, host: NDArray[Any], lane: str) -> Array:
        """As `asarray`, for one of a stream of blocks. The lane's next block may overwrite it."""
        return self.asarray(host)

    def sparse(self, matrix: Any) -> SparseProducts:
        """Multiply by a SciPy sparse matrix. The standard has none, so this does it on the host."""
        transposed = cache(matrix.transpose)
        return SparseProducts(
            lambda dense: self.asarray(matrix @ self.to_numpy(dense)),
            lambda dense: self.asarray(transposed() @ self.to_numpy(dense)),
        )

    def free_bytes(self) -> float:
        """The memory that is left on the device."""
        return free_host_bytes()

    @contextmanager
    def activate(self, order: int = 0) -> Iterator[None]:
        """Make this thread ready to compute on the device, and to factor matrices of `order`."""
        # Callers find NaN and overflow in the results, as they must on a GPU.
        with np.errstate(all="ignore"):
            yield

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        """Start no threads, because the caller has one on each core already."""
        yield

    def map(
        self, task: Callable[[int], Result], items: Sequence[int], bytes_each: int, stop: Event
    ) -> Generator[Result, None, None]:
        """Run independent tasks, each on `bytes_each` of data at a time, and yield in order.

        A backend with threads sets `stop` when it leaves, to end any tasks that still run.
        """
        yield from map(task, items)

    def take_rows(self, array: Array, rows: NDArray[np.int64]) -> Array:
        """A copy of these rows. `take` would first copy a whole array that is not contiguous."""
        with self.activate():
            return array[self.asarray(rows[:, None]), self.asarray(np.arange(array.shape[1]))]

    def dtype(self, precision: Precision) -> Any:
        return self.xp.float32 if precision is np.float32 else self.xp.float64

    def for_size(self, n_values: int) -> "Backend":
        """The backend for a pass over this many values."""
        return self

    def works_in_place(self, n_columns: int = 0, n_results: int = 0) -> bool:
        """Whether `moments` of this many columns, and `project` to this many, copy nothing."""
        return False

    def moments_to_numpy(self, moments: Moments) -> Moments:
        """In one transfer."""
        xp, products, k = self.xp, moments.products, moments.squares.shape[0]
        counts = xp.stack([xp.zeros_like(products[0, 0]) + it for it in moments[2:]])
        packed = self.to_numpy(xp.concat([xp.reshape(products, (-1,)), moments.squares, counts]))
        return Moments(packed[: -k - 2].reshape(products.shape), packed[-k - 2 : -2], *packed[-2:])

    def moments(self, block: Block) -> Moments:
        """All the sums that least squares needs from a block of rows."""
        return portable.moments(self, block)

    def project(
        self, columns: Sequence[Shifted], matrix: Floats, precision: Precision = np.float64
    ) -> Array:
        """`[1, columns] @ matrix`, as a new array."""
        return portable.project(self, columns, matrix, precision)

    def group_sums(
        self, columns: Sequence[Shifted], factors: Array | None, codes: Indices, n_groups: int
    ) -> Array:
        """A row for each group: the sum of its rows of `factors · [1, columns]`, in float64."""
        return portable.group_sums(self, columns, factors, codes, n_groups)

    def descend(self, block: Block, rows: Indices | None, pace: Pace, start: Iterate) -> Iterate:
        """Take a gradient step on the squared errors of each mini-batch of the block in turn.

        The features are one matrix. With `rows`, the block's are those rows of it.
        """
        if rows is not None:
            (X,) = block.features
            block = block._replace(features=[X._replace(parts=[self.take_rows(X.parts[0], rows)])])
        X, Z = self.form(block)
        return portable.descend(self, X, Z[:, 1:], pace, start)

    def form(self, block: Block) -> tuple[Array, Array]:
        """The features and `[1, targets]`, shifted and weighted. Do not write to the first."""
        return portable.form(self, block)

    def row_dots(self, left: Array, right: Array) -> Array:
        """The dot product of each pair of rows."""
        return self.xp.sum(left * right, axis=1)

    def cross(self, left: Array, right: Array) -> Array:
        """`leftᵀ @ right` in float64, multiplied in the operands' own type."""
        n_rows, tile = left.shape[0], self.tile_rows(left.shape[1])
        if n_rows <= tile or not (left.shape[1] and right.shape[1]):
            return self.xp.astype(left.mT @ right, self.xp.float64, copy=False)
        whole = n_rows - n_rows % tile
        if whole == n_rows:
            return self.sum_of_tiles(left, right, tile)
        total = self.sum_of_tiles(left[:whole, :], right[:whole, :], tile)
        return total + self.cross(left[whole:, :], right[whole:, :])

    def sum_of_tiles(self, left: Array, right: Array, tile: int) -> Array:
        """As `cross`, for a whole number of tiles."""
        xp, n_tiles = self.xp, left.shape[0] // tile
        left_tiles = xp.reshape(left, (n_tiles, tile, left.shape[1]))
        right_tiles = xp.reshape(right, (n_tiles, tile, right.shape[1]))
        return xp.sum(left_tiles.mT @ right_tiles, axis=0, dtype=xp.float64)

    def tile_rows(self, width: int) -> int:
        """Wide results get long tiles, to keep adding them up cheap."""
        return min(LONGEST_TILE, SHORTEST_TILE << (width // 4).bit_length())

    def longest_sum(self, width: int) -> int:
        """The most terms that `moments` adds one after another. A CPU splits tiles further."""
        return SHORTEST_TILE

    def cholesky(self, matrix: Array) -> Array | None:
        """The lower Cholesky factor, or None if `matrix` is not positive definite."""
        try:
            lower = self.xp.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            return None
        # CuPy does not raise: it leaves NaN, or a pivot that is not positive.
        return lower if self.xp.all(self.xp.linalg.diagonal(lower) > 0) else None

    def solve_triangular(self, matrix: Array, right: Array, *, lower: bool) -> Array:
        """Solve `matrix @ result = right`, for a float64 matrix with no zero on its diagonal."""
        return self.xp.linalg.solve(matrix, right)

    def invert_triangular(self, matrix: Array, *, lower: bool) -> Array:
        """The inverse of a float64 matrix with no zero on its diagonal."""
        identity = self.xp.eye(matrix.shape[0], dtype=matrix.dtype, device=self.device)
        return self.solve_triangular(matrix, identity, lower=lower)
