"""The backend registry, and the little that the Array API standard lacks."""

from .base import Array, Backend, BackendUnavailableError, Floats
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
    "Floats",
    "adopt",
    "available_backends",
    "backend_names",
    "choose_backend",
    "get_backend",
    "register_backend",
]
