"""The CuPy backend. Importing this module does not import CuPy."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from numpy.typing import NDArray

from .base import Array, Backend, BackendUnavailableError

_INSTALL = 'run `pip install "cupy-cuda13x[ctk]"` (or cupy-cuda12x, to match the driver)'


class CuPyBackend(Backend):
    """Computes on one CUDA device."""

    def __init__(self, index: int) -> None:
        import array_api_compat.cupy
        import cupy

        name = f"cupy:{index}" if index else "cupy"
        super().__init__(name, array_api_compat.cupy, cupy.cuda.Device(index), block_bytes=2**28)

    def asarray(self, host: NDArray[Any]) -> Array:
        with self.activate():
            return self.xp.asarray(host)

    def to_numpy(self, array: Array) -> NDArray[Any]:
        with self.activate():
            host: NDArray[Any] = array.get(order="A")
        return host

    @contextmanager
    def activate(self, order: int = 0) -> Iterator[None]:
        import cupy

        # A Device object remembers what it replaced, so threads must not share one.
        with super().activate(), cupy.cuda.Device(self.device.id):
            yield

    def shift(self, block: Array, centre: Array, out: Array) -> None:
        self.xp.subtract(block, centre, out=out)

    def solve_triangular(self, matrix: Array, right: Array, *, lower: bool) -> Array:
        from cupyx.scipy.linalg import solve_triangular

        return solve_triangular(matrix, right, lower=lower)


def open_cupy(index: int | None = None) -> Backend:
    """The backend for GPU `index`, or for the current GPU."""
    try:
        import cupy
    except ImportError as error:
        raise BackendUnavailableError(f"CuPy cannot be imported ({error}); {_INSTALL}") from error
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise BackendUnavailableError(
            f"CUDA finds no usable GPU ({error}); check the NVIDIA driver with `nvidia-smi`"
        ) from error
    if index is None:
        index = cupy.cuda.runtime.getDevice()
    if index >= count:
        raise BackendUnavailableError(
            f"there is no GPU {index}, as CUDA sees {count}; check CUDA_VISIBLE_DEVICES"
        )
    return _tried_out(index)


@cache
def _tried_out(index: int) -> Backend:
    """CuPy loads its libraries on first use, so only using them shows that they are there."""
    try:
        backend = CuPyBackend(index)
        with backend.activate():
            identity = backend.xp.eye(2)
            lower = backend.cholesky(backend.gram(identity))
            backend.solve_triangular(lower, identity, lower=True)
    except (ImportError, RuntimeError) as error:
        raise BackendUnavailableError(
            f"CuPy cannot use the CUDA libraries ({error}); {_INSTALL}"
        ) from error
    return backend
