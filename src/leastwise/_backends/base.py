"""What a backend is: a device, and a few whole operations with a portable version of each."""

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager
from functools import cache, cached_property
from threading import Event
from types import ModuleType
from typing import NamedTuple, Self, TypeVar

import array_api_compat
import numpy as np

from . import many, portable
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
    SparseMatrix,
)
from .many import Anchored, Pairs, Solved
from .memory import free_host_bytes
from .sparse_parts import as_matrix
from .subsystems import Subsystems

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
    most_unshifted_loss : float
        Data whose 1 + (mean / sd)² is under this may be multiplied where it lies, without
        being shifted first. That saves memory traffic, and magnifies rounding by this factor.
    least_order : int
        Problems with fewer features than this are factored and solved on the host.
    compiles : bool
        Whether its operations are compiled whole, and so make no array for each step.
    out_of_memory, not_positive_definite : tuple of exception types
        What the library raises for each.
    """

    most_unshifted_loss = 0.0
    least_order = 0
    workers = 1
    compiles = False
    out_of_memory: tuple[type[Exception], ...] = (MemoryError,)
    not_positive_definite: tuple[type[Exception], ...] = (np.linalg.LinAlgError,)

    def __init__(self, name: str, xp: ModuleType, device: object) -> None:
        self.name, self.xp, self.device = name, xp, device
        self.key = name
        """What the registry knows it by."""

    def __repr__(self) -> str:
        return f"<Backend {self.name!r} on {self.describe()}>"

    # The device.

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

    def shares_arrays_with(self, other: "Backend") -> bool:
        return self.xp is other.xp and self.device == other.device

    def dtype(self, precision: Precision) -> object:
        return self.xp.float32 if precision is np.float32 else self.xp.float64

    def asarray(self, host: Array) -> Array:
        """Put a NumPy array on the device. The result may share its memory."""
        return self.xp.asarray(host, device=self.device)

    def to_numpy(self, array: Array) -> Array:
        """Bring an array to the host. The result may share its memory."""
        return np.from_dlpack(array, device="cpu")

    def upload(self, host: Array, lane: str) -> Array:
        """As `asarray`, for one of a stream of blocks. The lane's next block may overwrite it."""
        return self.asarray(host)

    def free_bytes(self) -> float:
        """The memory that is left on the device."""
        return free_host_bytes()

    def activate(self, order: int = 0) -> AbstractContextManager[object]:
        """Make this thread ready to compute on the device, and to factor matrices of `order`."""
        # Callers find NaN and overflow in the results, as they must on a GPU.
        return np.errstate(all="ignore")

    def for_size(self, n_values: int) -> Self:
        """The backend for a pass over this many values."""
        return self

    def map(
        self, task: Callable[[int], Result], items: Sequence[int], bytes_each: int, stop: Event
    ) -> Generator[Result, None, None]:
        """Run independent tasks, each on `bytes_each` of data at a time, and yield in order.

        A backend with threads sets `stop` when it leaves, to end any tasks that still run.
        """
        yield from map(task, items)

    def each(self, task: Callable[[int], Result], count: int) -> list[Result]:
        """As `map`, for a few tasks whose results are all kept."""

        def active(number: int) -> Result:
            with self.activate():
                return task(number)

        return list(self.map(active, range(count), 0, Event()))

    # Operations on blocks of rows.

    def moments(self, block: Block) -> Moments:
        """All the sums that least squares needs from a block of rows."""
        return portable.moments(self, block)

    def project(
        self, columns: Sequence[Shifted], matrix: Floats, precision: Precision = np.float64
    ) -> Array:
        """`[1, columns] @ matrix`, as a new array."""
        return portable.project(self, columns, matrix, precision)

    def group_sums(self, columns: Sequence[Shifted], factors: Array | None, groups: Codes) -> Array:
        """A row for each group: the sum of its rows of `factors · [1, columns]`, in float64."""
        return portable.group_sums(self, columns, factors, groups)

    def descend(self, block: Block, rows: Indices | None, pace: Pace, start: Iterate) -> Iterate:
        """Take a gradient step on the squared errors of each mini-batch of the block in turn.

        The features are one array. With `rows`, the block's are those rows of it.
        """
        if rows is not None:
            (whole,) = block.features
            picked = whole._replace(parts=[self.take_rows(whole.parts[0], rows)])
            block = block._replace(features=[picked])
        X, Z = self.form(block)

        def gradient(batch: slice, coef: Array) -> Array:
            return X[batch, :].mT @ (X[batch, :] @ coef - Z[batch, 1:])

        return portable.descend(gradient, self.to_numpy(self.row_dots(X, X)), pace, start)

    def works_in_place(self, n_columns: int = 0, n_results: int = 0) -> bool:
        """Whether `moments` of this many columns, and `project` to this many, copy nothing."""
        return False

    form = portable.form
    rows_times = portable.rows_times

    def moments_to_numpy(self, moments: Moments) -> Moments:
        """In one transfer."""
        xp, (products, squares, *counts) = self.xp, moments
        on_device = [xp.reshape(it, (1,)) for it in counts if not isinstance(it, int | float)]
        packed = self.to_numpy(xp.concat([xp.reshape(products, (-1,)), squares, *on_device]))
        first = len(packed) - squares.shape[0] - len(on_device)
        last = len(packed) - len(on_device)
        n_rows, log_weight = packed[last:].tolist() or counts
        return Moments(
            packed[:first].reshape(products.shape), packed[first:last], n_rows, log_weight
        )

    # Operations for many small fits at once.

    def group_moments(self, rows: Anchored, pairs: Pairs) -> Array:
        """A row for each group: the sums of its rows' products."""
        return many.group_moments(self, rows, pairs)

    def running_moments(
        self, entering: Anchored, leaving: Anchored | None, start: Array, pairs: Pairs
    ) -> Array:
        """For each row, the sum of three parts of its group, whose rows must be consecutive.

        They are its `start`, the `entering` rows up to this one, and the `leaving` rows after it.
        """
        return many.running_moments(self, entering, leaving, start, pairs)

    def solve_many(self, sums: Array, anchors: Array, pairs: Pairs, has_constant: bool) -> Solved:
        """Solve each row's normal equations, without any column whose sum of squares is 0.

        `anchors` has a column for each fit. Singular equations give NaN or a huge inverse.
        """
        return many.solve_many(self, sums, anchors, pairs, has_constant)

    # What the operations are built from, where the standard has nothing or is slow.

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

    def row_dots(self, left: Array, right: Array) -> Array:
        """The dot product of each pair of rows."""
        return self.xp.sum(left * right, axis=1)

    def take_rows(self, array: Array, rows: Indices) -> Array:
        """A copy of these rows. `take` would first copy a whole array that is not contiguous."""
        with self.activate():
            index = self.asarray(rows.astype(np.int64, copy=False)[:, None])
            return array[index, self.asarray(np.arange(array.shape[1]))]

    def add_by_group(self, rows: Array, groups: Codes) -> Array:
        """The standard cannot add at indices, so this is a product with the groups' indicators."""
        if not isinstance(groups.codes, np.ndarray):
            groups = groups._replace(codes=self.to_numpy(groups.codes))
        return self.sparse(as_matrix(groups)).transposed_times(rows)

    def sparse(self, matrix: SparseMatrix) -> SparseProducts:
        """Multiply by a SciPy sparse matrix. The standard has none, so this does it on the host."""
        transposed = cache(matrix.transpose)
        return SparseProducts(
            lambda dense: self.asarray(matrix @ self.to_numpy(dense)),
            lambda dense: self.asarray(transposed() @ self.to_numpy(dense)),
        )

    # Factorisations.

    def cholesky(self, matrix: Array) -> Array | None:
        """The lower Cholesky factor, or None if `matrix` is not positive definite."""
        try:
            lower = self.xp.linalg.cholesky(matrix)
        except self.not_positive_definite:
            return None
        # A library that does not raise leaves NaN, or a pivot that is not positive.
        return lower if self.xp.all(self.xp.linalg.diagonal(lower) > 0) else None

    def solve_triangular(self, matrix: Array, right: Array, *, lower: bool) -> Array:
        """Solve `matrix @ result = right`, for a float64 matrix with no zero on its diagonal."""
        return self.xp.linalg.solve(matrix, right)

    def invert_triangular(self, matrix: Array, *, lower: bool) -> Array:
        """The inverse of a float64 matrix with no zero on its diagonal."""
        identity = self.xp.eye(matrix.shape[0], dtype=matrix.dtype, device=self.device)
        return self.solve_triangular(matrix, identity, lower=lower)

    def subsystems(self, gram: Array) -> Subsystems:
        """For solving many systems of some of the rows and columns of one Gram matrix."""
        return Subsystems(gram, self)
