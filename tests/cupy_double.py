"""The part of CuPy that our backend uses, on NumPy, with streams that run as late as they may."""

import ctypes
from collections import deque
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np


class Stream:
    """A queue that runs only when something waits for it, or at once if `eager`."""

    def __init__(self, eager):
        self.eager, self._queue, self._queued = eager, deque(), 0

    def enqueue(self, operation):
        self._queue.append(operation)
        self._queued += 1
        if self.eager:
            self.synchronize()

    def record(self):
        position = self._queued
        return SimpleNamespace(synchronize=lambda: self._run_to(position))

    def wait_event(self, event):
        self.enqueue(event.synchronize)

    def synchronize(self):
        self._run_to(self._queued)

    def _run_to(self, position):
        while self._queued - len(self._queue) < position:
            self._queue.popleft()()


class DeviceArray(np.ndarray):
    @property
    def data(self):
        return SimpleNamespace(ptr=self.ctypes.data)

    def get(self, order):
        return np.array(self, order=order)

    def set(self, host, stream):
        assert (host.shape, host.dtype, self.flags.c_contiguous) == (self.shape, self.dtype, True)
        stream.enqueue(lambda: np.copyto(self, host))


class Namespace:
    """NumPy's functions, giving device arrays, of at most `most_bytes` each."""

    def __init__(self, module=np):
        self._module, self.most_bytes, self.refusals = module, np.inf, 0

    def __getattr__(self, name):
        if name == "linalg":
            return Namespace(np.linalg)
        found = getattr(self._module, name)
        if isinstance(found, type) or not callable(found):
            return found
        return lambda *args, device=None, **options: self._on_device(found(*args, **options))

    def _on_device(self, result):
        if isinstance(result, tuple) and hasattr(result, "_make"):
            return result._make(map(self._on_device, result))
        if not isinstance(result, np.ndarray):
            return result
        if result.nbytes > self.most_bytes:
            self.refusals += 1
            raise MemoryError("out of device memory")
        return result.view(DeviceArray)


class Device(nullcontext):
    def __init__(self, index):
        super().__init__()
        self.id = index

    def __eq__(self, other):
        return self.id == getattr(other, "id", None)


def gemm(
    handle, trans_a, trans_b, m, n, k, alpha, a, a_type, lda, a_stride, b, b_type, ldb, b_stride,
    beta, c, c_type, ldc, c_stride, count, compute_type, algorithm,
):  # fmt: skip
    """cublasGemmStridedBatchedEx as NVIDIA specifies it: column-major, on bare pointers."""
    assert a_type is b_type is c_type is compute_type
    size = np.dtype(a_type).itemsize

    def matrices(pointer, n_rows, n_columns, leading, stride, transposed=False):
        if transposed:
            return matrices(pointer, n_columns, n_rows, leading, stride).mT
        assert n_rows <= leading < 2**31
        length = (count - 1) * stride + (n_columns - 1) * leading + n_rows
        memory = (ctypes.c_char * (length * size)).from_address(pointer)
        strides = (stride * size, size, leading * size)
        return np.ndarray((count, n_rows, n_columns), a_type, memory, strides=strides)

    assert (matrices(alpha, 1, 1, 1, 0)[0].item(), matrices(beta, 1, 1, 1, 0)[0].item()) == (1, 0)
    left, right = (
        matrices(a, m, k, lda, a_stride, trans_a),
        matrices(b, k, n, ldb, b_stride, trans_b),
    )
    matrices(c, m, n, ldc, c_stride)[...] = left @ right


def modules(*, eager_compute=True, eager_uploads=False, free_bytes=2**21):
    """What to put in `sys.modules`."""
    from scipy.linalg import solve_triangular

    xp, compute = Namespace(), Stream(eager_compute)
    cuda = SimpleNamespace(
        Device=Device,
        Stream=lambda non_blocking: Stream(eager_uploads),
        get_current_stream=lambda: compute,
        device=SimpleNamespace(get_cublas_handle=lambda: 0),
        runtime=SimpleNamespace(
            getDeviceCount=lambda: 2,
            getDevice=lambda: 0,
            getDeviceProperties=lambda index: {"name": b"A double", "totalGlobalMem": 2**33},
            memGetInfo=lambda: (free_bytes, 2**33),
            CUDA_R_32F=np.float32,
            CUDA_R_64F=np.float64,
        ),
        cublas=SimpleNamespace(
            gemmStridedBatchedEx=gemm,
            CUBLAS_OP_N=False,
            CUBLAS_OP_T=True,
            CUBLAS_COMPUTE_32F=np.float32,
            CUBLAS_COMPUTE_64F=np.float64,
            CUBLAS_GEMM_DEFAULT=-1,
        ),
    )
    pool = SimpleNamespace(free_bytes=lambda: 0)
    return {
        "cupy": SimpleNamespace(
            cuda=cuda, ndarray=DeviceArray, empty=xp.empty, get_default_memory_pool=lambda: pool
        ),
        "cupy.cuda": cuda,
        "cupyx": SimpleNamespace(empty_pinned=np.empty),
        "cupyx.scipy.linalg": SimpleNamespace(
            solve_triangular=lambda a, b, lower: solve_triangular(a, b, lower=lower).view(
                DeviceArray
            )
        ),
        "array_api_compat.cupy": xp,
    }
