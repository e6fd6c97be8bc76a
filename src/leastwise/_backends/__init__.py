"""The backend registry, and the operations that each backend runs in its own way."""

from .base import Backend, BackendUnavailableError, SparseProducts
from .blocks import (
    Array,
    Block,
    Codes,
    Flags,
    Floats,
    Indices,
    Iterate,
    Moments,
    Pace,
    Precision,
    Shifted,
    Sparse,
    SparseMatrix,
    width_of,
)
from .cupy_backend import is_cupy_sparse, sparse_from_cupy
from .many import Anchored, Pairs
from .memory import check_memory, free_bytes
from .portable import descend
from .registry import (
    BackendFallbackWarning,
    adopt,
    available_backends,
    backend_names,
    choose_backend,
    get_backend,
    register_backend,
    reopen,
    solving_place,
)
from .sparse_parts import as_matrix
from .threads import at_most_threads
