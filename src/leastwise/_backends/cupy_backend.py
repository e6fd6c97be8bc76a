"""The CuPy backend. Importing this module does not import CuPy."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property

from .._tuning import TUNING
from .base import Backend, BackendUnavailableError, SparseProducts
from .blocks import Array, Block, Codes, Moments, Shifted, SparseMatrix
from .cuda.fused import WIDEST, fused_moments
from .cuda.products import tile_products
from .cuda.upload import Uploader

_INSTALL = 'run `pip install "cupy-cuda13x[ctk]"` (or cupy-cuda12x, to match the driver)'
# Two blocks being uploaded, one shifted, the products of its tiles, and as much to spare.
_BLOCKS_IN_FREE_MEMORY = 8


class CuPyBackend(Backend):
    """Computes on one CUDA device. An instance serves one call, and holds its upload buffers."""

    # A shift moves X through memory twice more, which doubles the time of a narrow fit.
    most_unshifted_loss = 100.0
    fuses = True
    """Whether narrow blocks go to our own kernel."""

    def __init__(self, index: int) -> None:
        import array_api_compat.cupy
        import cupy

        super().__init__(
            f"cupy:{index}" if index else "cupy", array_api_compat.cupy, cupy.cuda.Device(index)
        )
        self.index, self.least_order = index, TUNING.least_gpu_order
        self._uploaders: defaultdict[str, Uploader] = defaultdict(Uploader)

    @cached_property
    def block_bytes(self) -> int:
        return min(TUNING.gpu_block_bytes, int(self.free_bytes()) // _BLOCKS_IN_FREE_MEMORY)

    def free_bytes(self) -> float:
        import cupy

        with self.activate():
            pooled = cupy.get_default_memory_pool().free_bytes()
            return float(cupy.cuda.runtime.memGetInfo()[0] + pooled)

    def describe(self) -> str:
        import cupy

        card = cupy.cuda.runtime.getDeviceProperties(self.index)
        return f"{card['name'].decode()} with {card['totalGlobalMem'] / 2**30:.0f} GiB"

    def asarray(self, host: Array) -> Array:
        with self.activate():
            return self.xp.asarray(host)

    def upload(self, host: Array, lane: str) -> Array:
        with self.activate():
            return self._uploaders[lane].upload(host)

    def sparse(self, matrix: SparseMatrix) -> SparseProducts:
        from cupyx.scipy.sparse import csr_matrix

        # cuSPARSE is far quicker along rows than across them, so the transpose gets its own.
        @cache
        def on_device(transposed: bool) -> SparseMatrix:
            with self.activate():
                return csr_matrix((matrix.T if transposed else matrix).tocsr())

        return SparseProducts(lambda W: on_device(False) @ W, lambda E: on_device(True) @ E)

    def to_numpy(self, array: Array) -> Array:
        with self.activate():
            return array.get(order="A")

    @contextmanager
    def activate(self, order: int = 0) -> Iterator[None]:
        import cupy

        # A Device object remembers what it replaced, so threads must not share one.
        with super().activate(), cupy.cuda.Device(self.index):
            yield

    def moments(self, block: Block) -> Moments:
        return (self.fuses and fused_moments(self, block)) or super().moments(block)

    def works_in_place(self, n_columns: int = 0, n_results: int = 0) -> bool:
        return self.fuses and n_columns <= WIDEST and not n_results

    def tile_rows(self, width: int) -> int:
        return super().tile_rows(width if width > WIDEST else 0)

    def longest_sum(self, width: int) -> int:
        return self.tile_rows(width)

    def cross(self, left: Array, right: Array) -> Array:
        """Beside a wide X, that leaves cuBLAS only the two products that involve X."""
        if left is right and self.fuses and 1 < left.shape[1] <= WIDEST:
            block = Block([Shifted.as_is(left)], [], None, left.dtype.type)
            if found := fused_moments(self, block):
                return found.products[1:, 1:]
        return super().cross(left, right)

    def add_by_group(self, rows: Array, groups: Codes) -> Array:
        sums = self.xp.zeros((groups.n_levels, rows.shape[1]), dtype=rows.dtype)
        self.xp.add.at(sums, self.xp.asarray(groups.codes), rows)
        return sums

    def cholesky(self, matrix: Array) -> Array | None:
        import cupyx

        try:
            with cupyx.errstate(linalg="raise"):  # otherwise cuSOLVER's status is ignored
                return self.xp.linalg.cholesky(matrix)
        except self.not_positive_definite:
            return None

    def sum_of_tiles(self, left: Array, right: Array, tile: int) -> Array:
        xp = self.xp
        tiles = xp.astype(tile_products(left, right, tile), xp.float64, copy=False)
        # CuPy's sum down the first axis would keep only a few thread blocks busy.
        total = xp.ones(len(tiles), dtype=xp.float64) @ xp.reshape(tiles, (len(tiles), -1))
        return xp.reshape(total, tiles.shape[1:])

    def solve_triangular(self, matrix: Array, right: Array, *, lower: bool) -> Array:
        from cupyx.scipy.linalg import solve_triangular

        return solve_triangular(matrix, right, lower=lower)


def open_cupy(index: int | None = None) -> Backend:
    """The backend for GPU `index`, or for the current GPU."""
    try:
        import cupy
    except ImportError as error:
        cause = "is not installed" if error.name == "cupy" else f"cannot be imported ({error})"
        raise BackendUnavailableError(f"CuPy {cause}; {_INSTALL}") from error
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        if "cudaErrorNoDevice" not in str(error):
            raise BackendUnavailableError(
                f"the NVIDIA driver is missing or too old for this CuPy ({error}); "
                "install or update it, and check it with `nvidia-smi`"
            ) from error
        count = 0
    if index is None:
        index = cupy.cuda.runtime.getDevice() if count else 0
    if index >= count:
        raise BackendUnavailableError(
            f"there is no GPU {index}, as CUDA sees {count}; "
            "check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
        )
    _try_out(index)
    return CuPyBackend(index)


def view_in_cupy(array: Array, index: int) -> tuple[Array, Backend]:
    """Another library's array on GPU `index`, without a copy, and the backend for it."""
    backend = open_cupy(index)
    with backend.activate():
        return backend.xp.from_dlpack(array), backend


def is_cupy_sparse(data: object) -> bool:
    return type(data).__module__.startswith("cupyx.scipy.sparse")


def sparse_from_cupy(matrix: SparseMatrix) -> tuple[SparseMatrix, Backend]:
    """A copy of a CuPy sparse matrix as SciPy's, and the backend on which it lies."""
    backend = open_cupy(matrix.data.device.id)
    with backend.activate():
        return matrix.get(), backend


@cache
def _try_out(index: int) -> None:
    """CuPy loads its libraries on first use, so only using them shows that they are there."""
    try:
        backend = CuPyBackend(index)
        with backend.activate():
            identity = backend.xp.eye(2)
            lower = backend.cholesky(backend.cross(identity, identity))
            backend.solve_triangular(lower, identity, lower=True)
    except MemoryError as error:
        raise BackendUnavailableError(
            f"GPU {index} has no free memory; see what holds it with `nvidia-smi`"
        ) from error
    except (ImportError, RuntimeError) as error:
        raise BackendUnavailableError(
            f"CuPy cannot use the CUDA libraries ({error}); {_INSTALL}"
        ) from error
