"""Split-K products by cuBLAS, on the operands where they lie.

CuPy's own batched `matmul` would first copy the transposed operand.
"""

from typing import NamedTuple

import numpy as np

from ..blocks import Array

_INT32_LIMIT = 2**31


class _Operand(NamedTuple):
    """A block of rows as cuBLAS, which is column-major, sees it."""

    array: Array
    transposed: bool
    """Whether the memory holds the block's transpose, as it does in C order."""
    leading: int
    """Elements from one of cuBLAS's columns to the next."""

    @property
    def row_step(self) -> int:
        return self.leading if self.transposed else 1


def tile_products(left: Array, right: Array, tile: int) -> Array:
    """`leftᵀ @ right` for each `tile` rows, as an array (tiles, left's width, right's width)."""
    import cupy
    from cupy.cuda import cublas, runtime

    if left.dtype != right.dtype:  # cuBLAS would read one as the other
        raise TypeError(f"Cannot multiply {left.dtype} by {right.dtype}.")
    b = _operand(left)
    a = b if right is left else _operand(right)
    n_tiles, n, m = len(left) // tile, left.shape[1], right.shape[1]
    out = cupy.empty((n_tiles, n, m), dtype=left.dtype)
    one, zero = np.ones(1, left.dtype), np.zeros(1, left.dtype)
    kind, arithmetic = (
        (runtime.CUDA_R_32F, cublas.CUBLAS_COMPUTE_32F)  # never TF32, which has 10 bits
        if left.dtype == np.float32
        else (runtime.CUDA_R_64F, cublas.CUBLAS_COMPUTE_64F)
    )
    # Column-major, each tile of `out` is the m × n matrix rightᵀ @ left.
    cublas.gemmStridedBatchedEx(
        cupy.cuda.device.get_cublas_handle(),
        cublas.CUBLAS_OP_N if a.transposed else cublas.CUBLAS_OP_T,
        cublas.CUBLAS_OP_T if b.transposed else cublas.CUBLAS_OP_N,
        m, n, tile,
        one.ctypes.data,
        a.array.data.ptr, kind, a.leading, tile * a.row_step,
        b.array.data.ptr, kind, b.leading, tile * b.row_step,
        zero.ctypes.data,
        out.data.ptr, kind, m, m * n,
        n_tiles, arithmetic, cublas.CUBLAS_GEMM_DEFAULT,
    )  # fmt: skip
    return out


def _operand(block: Array) -> _Operand:
    """Describe `block`, copying it only if cuBLAS cannot follow its strides."""
    (n_rows, width), size = block.shape, block.itemsize
    down, across = block.strides
    if width == 1:  # the stride across is then arbitrary
        across = n_rows * size if down == size else size
    if across == size and width * size <= down < _INT32_LIMIT * size / n_rows:
        return _Operand(block, True, down // size)
    if down == size and n_rows * size <= across < _INT32_LIMIT * size / width:
        return _Operand(block, False, across // size)
    if abs(down) < abs(across):
        return _Operand(block.copy(order="F"), False, n_rows)
    return _Operand(block.copy(order="C"), True, width)
