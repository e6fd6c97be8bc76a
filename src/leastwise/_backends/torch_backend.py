"""The PyTorch backend, for any device with float64. Importing this module does not import torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from .._tuning import TUNING
from .base import Backend, BackendUnavailableError
from .blocks import Array, Codes


class TorchBackend(Backend):
    def __init__(self, device: Array) -> None:
        import array_api_compat.torch
        import torch

        name = "torch" if device == _default_device() else f"torch:{device}"
        super().__init__(name, array_api_compat.torch, device)
        self.out_of_memory = (MemoryError, torch.OutOfMemoryError)
        self.not_positive_definite = (torch.linalg.LinAlgError,)
        self._torch, self._type = torch, device.type
        if self._type != "cpu":
            self.least_order, self.most_unshifted_loss = TUNING.least_gpu_order, 100.0

    @cached_property
    def block_bytes(self) -> int:
        if self._type == "cpu":
            return TUNING.cpu_block_bytes
        return min(TUNING.gpu_block_bytes, int(self.free_bytes()) // 8)

    def describe(self) -> str:
        is_cuda = self._type == "cuda"
        return str(self._torch.cuda.get_device_name(self.device) if is_cuda else self.device)

    def free_bytes(self) -> float:
        library = self._torch.get_device_module(self.device)
        if not hasattr(library, "mem_get_info"):
            return super().free_bytes()
        pooled = library.memory_reserved(self.device) - library.memory_allocated(self.device)
        return float(library.mem_get_info(self.device)[0] + pooled)

    def asarray(self, host: Array) -> Array:
        host = np.asarray(host)
        if not host.flags.writeable or any(it < 0 or it % host.itemsize for it in host.strides):
            host = host.copy()  # torch can view neither
        return self._torch.from_numpy(host).to(self.device)

    def to_numpy(self, array: Array) -> Array:
        return (array.float() if array.dtype == self._torch.bfloat16 else array).numpy(force=True)

    @contextmanager
    def activate(self, order: int = 0) -> Iterator[None]:
        with super().activate(), self._torch.autocast(self._type, enabled=False):
            yield

    def longest_sum(self, width: int) -> int:
        return super().longest_sum(width) if self._type == "cpu" else self.tile_rows(width)

    def cross(self, left: Array, right: Array) -> Array:
        if left.dtype == self.xp.float32 and self._rounds_float32():
            left, right = left.double(), right.double()
        return super().cross(left, right)

    def project(self, columns: Array, matrix: Array, precision: Array = np.float64) -> Array:
        wider = np.float64 if self._rounds_float32() else precision
        return super().project(columns, matrix, wider).to(self.dtype(precision))

    def take_rows(self, array: Array, rows: Array) -> Array:
        return array[self.asarray(rows.astype(np.int64, copy=False))]

    def add_by_group(self, rows: Array, groups: Codes) -> Array:
        codes = self.asarray(groups.codes) if isinstance(groups.codes, np.ndarray) else groups.codes
        return rows.new_zeros((groups.n_levels, rows.shape[1])).index_add_(0, codes.long(), rows)

    def cholesky(self, matrix: Array) -> Array | None:
        lower, failure = self._torch.linalg.cholesky_ex(matrix)
        return None if failure else lower

    def solve_triangular(self, matrix: Array, right: Array, *, lower: bool) -> Array:
        return self._torch.linalg.solve_triangular(matrix, right, upper=not lower)

    def _rounds_float32(self) -> bool:
        """Programs that train networks often let products round float32 to 10 bits or fewer."""
        backends = self._torch.backends
        matmul = backends.mkldnn.matmul if self._type == "cpu" else backends.cuda.matmul
        return getattr(matmul, "fp32_precision", "tf32") not in ("none", "ieee")


def open_torch(device: object = None) -> Backend:
    """By default on the current accelerator or, without one that has float64, on the CPU."""
    try:
        import torch
    except ImportError as error:
        raise BackendUnavailableError(
            "PyTorch is not installed; run `pip install torch`"
        ) from error
    try:
        device = torch.zeros(1, dtype=torch.float64, device=device or _default_device()).device
    except (AssertionError, RuntimeError, TypeError) as error:
        raise BackendUnavailableError(f"PyTorch has no float64 on {device} ({error})") from error
    return TorchBackend(device)


def can_be_viewed(tensor: Array) -> bool:
    """Whether NumPy, or CuPy if it can run, should take the tensor through DLPack."""
    import torch

    is_nvidia = tensor.device.type == "cuda" and torch.version.hip is None
    return (tensor.device.type == "cpu" or is_nvidia) and tensor.dtype != torch.bfloat16


def _default_device() -> Array:
    import torch

    kind = torch.accelerator.current_accelerator(check_available=True)
    if kind is None or kind.type == "mps":
        return torch.device("cpu")
    return torch.device(kind.type, torch.accelerator.current_device_index())
