"""Sparse matrices, as tables that are made dense only a block at a time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from .._backends import (
    Array,
    Backend,
    Floats,
    Precision,
    get_backend,
    is_cupy_sparse,
    sparse_from_cupy,
)
from .table import Rows, Table


@dataclass(eq=False, kw_only=True)
class SparseTable(Table):
    """`values` is a SciPy CSR or CSC array, without duplicates."""

    origin: Backend
    """Where the user's matrix lies."""

    @property
    def place(self) -> Backend:
        return self.origin

    @property
    def _has_views(self) -> bool:
        return False

    @property
    def density(self) -> float:
        return float(self.values.nnz / self.n_rows / self.n_columns)

    @cached_property
    def by_rows(self) -> Any:
        return self.values.tocsr()

    def sparse_rows(self, rows: Rows) -> Any:
        if isinstance(rows, slice) and rows.step is None:
            if rows.stop - rows.start == self.n_rows:
                return self.values
            return row_view(self.by_rows, rows.start, rows.stop)
        return self.by_rows[rows]

    def product_row_bytes(self, n_results: int, backend: Backend) -> int:
        """Nothing is copied to the cache, so blocks can be long. CSC is best left whole."""
        stored = 3 * self.values.nnz // self.n_rows if self.values.format == "csr" else 0
        return int(stored) + 8 * n_results

    def times(self, rows: slice, matrix: Floats, precision: Precision, backend: Backend) -> Array:
        factors = backend.asarray(matrix.astype(precision, copy=False))
        products = backend.sparse(self.sparse_rows(rows).astype(precision, copy=False))
        return products.times(factors[1:, :]) + factors[0, :]

    def subset(self, rows: Rows) -> Table:
        values = self.sparse_rows(rows)
        return replace(self, values=values, n_rows=values.shape[0])

    def _read(self, rows: Rows) -> Array:
        return self.sparse_rows(rows).astype(self.precision, copy=False).toarray()


def is_sparse(data: Any) -> bool:
    return scipy.sparse.issparse(data) or is_cupy_sparse(data)


def sparse_table(data: Any, label: str) -> SparseTable:
    host = get_backend("numpy")
    data, origin = sparse_from_cupy(data) if is_cupy_sparse(data) else (data, host)
    if data.ndim > 2:
        raise ValueError(f"{label} must have one or two dimensions, but has shape {data.shape}.")
    matrix = data.reshape(-1, 1) if data.ndim == 1 else data
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    elif not matrix.has_canonical_format:  # SciPy would tidy the user's own arrays when it chose
        matrix = matrix.copy()
    matrix.sum_duplicates()
    values = matrix
    if scipy.sparse.isspmatrix(matrix):
        values = (scipy.sparse.csc_array if matrix.format == "csc" else scipy.sparse.csr_array)(
            matrix
        )
    precision = np.float32 if values.dtype == np.float32 else np.float64
    return SparseTable(
        label=label,
        values=values,
        home=host,
        origin=origin,
        n_rows=values.shape[0],
        precision=precision,
        eps=np.full(values.shape[1], np.finfo(precision).eps, np.float64),
        flat=data.ndim == 1,
    )


def row_view(matrix: Any, start: int, stop: int) -> Any:
    """Rows of a CSR array that share its memory. SciPy's slices and constructor copy them."""
    edges = matrix.indptr[start : stop + 1]
    view = scipy.sparse.csr_array((len(edges) - 1, matrix.shape[1]), dtype=matrix.dtype)
    values = slice(edges[0], edges[-1])
    view.data, view.indices = matrix.data[values], matrix.indices[values]
    view.indptr = edges - edges[0]
    return view
