"""`Backend.moments` by the kernel in `moments.cu`, once that has matched cuBLAS on the card."""

import math
import warnings
from collections.abc import Callable
from copy import copy
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from ..base import Backend
from ..blocks import Array, Block, Moments, Shifted

# Of features and targets together. With more, a tile outgrows shared memory.
WIDEST = 39
_THREADS = 256
_C_TYPES = {
    "?": "bool",
    "b": "signed char",
    "B": "unsigned char",
    "h": "short",
    "i": "int",
    "l": "long",
    "q": "long long",
    "f": "float",
    "d": "double",
}


class Variant(NamedTuple):
    """What the kernel is compiled for. Types are NumPy's character codes."""

    real: str
    x_type: str
    y_type: str
    weight_type: str | None
    p: int
    k: int
    has_gaps: bool

    def source(self) -> str:
        types = (self.real, self.x_type, self.y_type, self.weight_type or "d")
        names = ("Real", "XType", "YType", "WeightType")
        lines = [f"typedef {_C_TYPES[it]} {name};" for it, name in zip(types, names, strict=True)]
        lines.append(f"constexpr int P = {self.p}, K = {self.k}, THREADS = {_THREADS};")
        lines.append(f"constexpr int STRETCH = {_stretch(1 + self.p + self.k)};")
        lines.append(f"constexpr bool WEIGHTED = {int(self.weight_type is not None)};")
        lines.append(f"constexpr bool HAS_GAPS = {int(self.has_gaps)};")
        return "\n".join([*lines, files(__package__).joinpath("moments.cu").read_text("utf-8")])


_kernels: dict[tuple[str, Variant], Callable[..., None] | None] = {}
"""By card. None stands for one that failed its check."""


def fused_moments(backend: Backend, block: Block) -> Moments | None:
    """None if the block is not one or two narrow arrays, or the kernel has failed its check."""
    columns = [*block.features, *block.targets]
    if len(columns) > 2 or not all(len(it.parts) == 1 and it.is_dense for it in columns):
        return None
    if block.root_scale != 1 or any(it.scale is not None for it in columns):
        return None
    first, last, weights = columns[0].parts[0], columns[-1].parts[0], block.weights
    variant = Variant(
        np.dtype(block.precision).char,
        first.dtype.char,
        last.dtype.char,
        None if weights is None else weights.dtype.char,
        first.shape[1],
        last.shape[1] * (len(columns) - 1),
        weights is not None and any(it.has_gaps for it in columns),
    )
    if variant.p + variant.k > WIDEST or not {*variant[:4]} <= {*_C_TYPES, None}:
        return None
    if (key := (backend.name, variant)) not in _kernels:
        _kernels[key] = _checked_kernel(backend, variant)
    return None if (kernel := _kernels[key]) is None else _launch(kernel, backend, block)


def _stretch(width: int) -> int:
    """The rows of a thread block."""
    return 6144 if width <= 16 else 1024


def _launch(kernel: Callable[..., None], backend: Backend, block: Block) -> Moments:
    xp, columns = backend.xp, [*block.features, *block.targets]
    first, last = columns[0].parts[0], columns[-1].parts[0]
    weights = first if block.weights is None else block.weights
    centre = backend.asarray(np.concat([it.centre for it in columns], dtype=np.float64))
    n_rows, width = len(first), 1 + len(centre)
    n_blocks = math.ceil(n_rows / _stretch(width))
    results = xp.empty((n_blocks, width * width + 2), dtype=xp.float64)

    def steps(array: Array) -> list[np.int64]:
        return [np.int64(stride // array.itemsize) for stride in array.strides]

    matrices = (first, *steps(first), last, *steps(last), weights, steps(weights)[0])
    kernel((n_blocks,), (_THREADS,), (*matrices, centre, np.int64(n_rows), results))
    # CuPy's sum down the first axis would keep only a few thread blocks busy.
    total = xp.ones(n_blocks, dtype=xp.float64) @ results
    products = xp.reshape(total[:-2], (width, width))
    size = 1 + sum(len(it.centre) for it in block.features)
    counts = (n_rows, 0.0) if block.weights is None else (total[-2], total[-1])
    return Moments(products[:size], products.diagonal()[size:], *counts)


def _checked_kernel(backend: Backend, variant: Variant) -> Callable[..., None] | None:
    import cupy

    try:
        kernel = cupy.RawKernel(variant.source(), "moments", options=("-std=c++17",))
        blocks = (_awkward_block(backend, variant, by_columns) for by_columns in (False, True))
        if all(_matches(kernel, backend, block) for block in blocks):
            return kernel  # type: ignore[no-any-return]
        cause = "its sums differ from cuBLAS's"
    except (cupy.cuda.compiler.CompileException, cupy.cuda.driver.CUDADriverError) as error:
        cause = f"it does not compile or start ({error})"
    message = f"The fused CUDA kernel is not used on {backend.describe()}, because {cause}."
    warnings.warn(f"{message} cuBLAS does the work instead.", RuntimeWarning, stacklevel=2)
    return None


def _matches(kernel: Callable[..., None], backend: Backend, block: Block) -> bool:
    library = copy(backend)
    library.fuses = False  # type: ignore[attr-defined]
    found, expected = (
        np.concat(backend.moments_to_numpy(it), axis=None)
        for it in (_launch(kernel, backend, block), library.moments(block))
    )
    return bool(np.allclose(found, expected, rtol=1e-12, atol=0))


def _awkward_block(backend: Backend, variant: Variant, by_columns: bool) -> Block:
    """Views with an odd length and gaps between rows. Small whole numbers make every sum exact."""
    rng, n_rows = np.random.default_rng(0), 7001
    weights = rng.choice([0, 1, 4], (n_rows, 1))
    columns = []
    matrices = [(variant.p, variant.x_type), (variant.k, variant.y_type)]
    for width, kind in matrices if variant.k else matrices[:1]:
        values = rng.integers(0, 9, (n_rows + 2, width + 1)).astype(kind)
        values = np.asfortranarray(values) if by_columns else values
        if variant.has_gaps and kind in "fd":
            values[1:-1][weights[:, 0] == 0] = np.nan
        centre = rng.integers(0, 9, width).astype(np.float64)
        columns.append(Shifted([backend.asarray(values)[1:-1, 1:]], centre, None, variant.has_gaps))
    given = variant.weight_type and backend.asarray(weights.astype(variant.weight_type))
    return Block(columns[:1], columns[1:], given, np.dtype(variant.real).type)
