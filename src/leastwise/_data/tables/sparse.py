"""Sparse matrices as tables."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse

from ..._backends import (
    Array,
    Backend,
    Codes,
    Sparse,
    SparseMatrix,
    get_backend,
    is_cupy_sparse,
    sparse_from_cupy,
)
from .table import Rows, Table, UserData

# Under this share of stored values, sparse products are quicker than dense blocks.
_VERY_SPARSE = 0.05


@dataclass(eq=False, kw_only=True)
class SparseTable(Table):
    matrix: SparseMatrix
    """CSR or CSC, without duplicates."""
    origin: Backend
    """Where the user's matrix lies."""

    @property
    def place(self) -> Backend:
        return self.origin

    @property
    def n_stored(self) -> float:
        return float(self.matrix.nnz / self.n_rows)

    @property
    def is_very_sparse(self) -> bool:
        return self.n_stored < _VERY_SPARSE * self.n_columns

    @cached_property
    def by_rows(self) -> SparseMatrix:
        return self.matrix.tocsr()

    def stored(self, rows: Rows) -> list[Array | Codes | Sparse]:
        return [Sparse(self._rows(rows))]

    def product_row_bytes(self, n_results: int, backend: Backend) -> int:
        """Nothing is copied to the cache, so blocks can be long. CSC is best left whole."""
        return 8 * n_results + (int(self.n_stored // 2) if self.matrix.format == "csr" else 0)

    def subset(self, rows: Rows) -> Table:
        matrix = self._rows(rows)
        return replace(self, matrix=matrix, n_rows=matrix.shape[0])

    def _rows(self, rows: Rows) -> SparseMatrix:
        if not (isinstance(rows, slice) and rows.step is None):
            return self.by_rows[rows]
        if rows.stop - rows.start == self.n_rows:
            return self.matrix
        return row_view(self.by_rows, rows.start, rows.stop)


def is_sparse(data: UserData) -> bool:
    return scipy.sparse.issparse(data) or is_cupy_sparse(data)


def sparse_table(data: UserData, label: str) -> SparseTable:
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
    if scipy.sparse.isspmatrix(matrix):
        kind = scipy.sparse.csc_array if matrix.format == "csc" else scipy.sparse.csr_array
        matrix = kind(matrix)
    precision = np.float32 if matrix.dtype == np.float32 else np.float64
    return SparseTable(
        label=label,
        matrix=matrix,
        home=host,
        origin=origin,
        n_rows=matrix.shape[0],
        precision=precision,
        eps=np.full(matrix.shape[1], np.finfo(precision).eps, np.float64),
        flat=data.ndim == 1,
    )


def row_view(matrix: SparseMatrix, start: int, stop: int) -> SparseMatrix:
    """Rows of a CSR array that share its memory. SciPy's slices and constructor copy them."""
    edges = matrix.indptr[start : stop + 1]
    view = scipy.sparse.csr_array((len(edges) - 1, matrix.shape[1]), dtype=matrix.dtype)
    values = slice(edges[0], edges[-1])
    view.data, view.indices = matrix.data[values], matrix.indices[values]
    view.indptr = edges - edges[0]
    return view
