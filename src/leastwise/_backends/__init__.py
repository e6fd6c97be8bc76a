"""The backend registry, and the little that the Array API standard lacks."""

from .base import Backend, BackendUnavailableError
from .blocks import Array, Block, Floats, Indices, Iterate, Moments, Pace, Precision, Shifted
from .cupy_backend import is_cupy_sparse, sparse_from_cupy
from .memory import free_host_bytes
from .portable import descend as descend_formed
from .registry import (
    BackendFallbackWarning,
    adopt,
    available_backends,
    backend_names,
    choose_backend,
    get_backend,
    register_backend,
)

__all__ = [
    "Array",
    "Backend",
    "BackendFallbackWarning",
    "BackendUnavailableError",
    "Block",
    "Floats",
    "Indices",
    "Iterate",
    "Moments",
    "Pace",
    "Precision",
    "Shifted",
    "adopt",
    "available_backends",
    "backend_names",
    "choose_backend",
    "descend_formed",
    "free_host_bytes",
    "get_backend",
    "is_cupy_sparse",
    "register_backend",
    "sparse_from_cupy",
]
