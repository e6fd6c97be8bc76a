"""The centred rows as a matrix on a backend, whether it is dense, sparse or read as it is used."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse

from .._backends import Array, Backend, Floats, Indices, SparseMatrix, SparseProducts, get_backend
from .._data import RowReader, Rows, Shift, row_view
from .._digest import Centred, Digest, SparseRows, UnreadRows, column_norms
from .._tuning import TUNING


class Operator(ABC):
    """A matrix A that is known by its products."""

    shape: tuple[int, int]

    @abstractmethod
    def times(self, W: Array) -> Array: ...

    @abstractmethod
    def transposed_times(self, E: Array) -> Array: ...

    def normal(self, W: Array) -> Array:
        """`AᵀAW`."""
        return self.transposed_times(self.times(W))

    def restricted(self, columns: slice | Indices) -> "Operator":
        raise NotImplementedError

    def formed(self) -> Array:
        raise NotImplementedError

    def gram(self) -> Array:
        matrix = self.formed()
        return matrix.mT @ matrix

    def outer(self) -> Array:
        """`AAᵀ`."""
        matrix = self.formed()
        return matrix @ matrix.mT


class DenseOperator(Operator):
    """`matrix · diag(factors)`, for a matrix on the backend."""

    def __init__(self, matrix: Array, factors: Floats, backend: Backend) -> None:
        self._matrix, self._host_factors, self._backend = matrix, factors, backend
        self.shape, self._factors = matrix.shape, backend.asarray(factors[:, None])

    def times(self, W: Array) -> Array:
        return self._matrix @ (self._factors * W)

    def transposed_times(self, E: Array) -> Array:
        return (E.mT @ self._matrix * self._factors.mT).mT

    def restricted(self, columns: slice | Indices) -> Operator:
        backend, factors = self._backend, self._host_factors[columns]
        if isinstance(columns, slice):
            return DenseOperator(self._matrix[:, columns], factors, backend)
        return DenseOperator(
            backend.xp.take(self._matrix, backend.asarray(columns), axis=1), factors, backend
        )

    def formed(self) -> Array:
        return self._matrix * self._factors.mT

    def outer(self) -> Array:
        common = float(self._host_factors[0])
        if 1e-50 < common < 1e50 and np.ptp(self._host_factors) < 1e-15 * common:
            return self._matrix @ self._matrix.mT * common**2  # as in plain ridge, with no copy
        return super().outer()


class _Piece(NamedTuple):
    rows: slice
    products: SparseProducts
    roots: Array


class SparseOperator(Operator):
    """`roots · (X − centre) · diag(factors)`, for a sparse X on the host.

    Subtracting the centre would fill X, so its part is subtracted from each product instead.
    """

    def __init__(
        self, X: SparseMatrix, roots: Floats, centre: Floats, factors: Floats, backend: Backend
    ) -> None:
        self._X, self._roots, self._centre, self._factors = X, roots, centre, factors
        self.shape, self._backend = X.shape, backend

    def times(self, W: Array) -> Array:
        return self._backend.xp.concat(self._backend.each(self._forward(W), len(self._pieces)))

    def transposed_times(self, E: Array) -> Array:
        return self._backward(lambda number: E[self._pieces[number].rows, :])

    def normal(self, W: Array) -> Array:
        return self._backward(self._forward(W))

    def restricted(self, columns: slice | Indices) -> Operator:
        centre, factors = self._centre[columns], self._factors[columns]
        return SparseOperator(
            self._by_columns[:, columns], self._roots, centre, factors, self._backend
        )

    def of_rows(self, rows: Rows) -> "SparseOperator":
        X = (
            row_view(self._by_rows, rows.start, rows.stop)
            if isinstance(rows, slice)
            else self._by_rows[rows]
        )
        return SparseOperator(X, self._roots[rows], self._centre, self._factors, self._backend)

    def formed(self) -> Array:
        centred = (self._X.toarray() - self._centre) * self._factors
        return self._backend.asarray(centred * self._roots[:, None])

    def gram(self) -> Array:
        """The squares of the roots add up to 1."""
        scaled = scipy.sparse.diags_array(self._roots) @ self._scaled()
        mean, centre = self._roots @ scaled, self._centre * self._factors
        gram = (scaled.T @ scaled).toarray() - np.outer(mean, mean)
        return self._backend.asarray(gram + np.outer(mean - centre, mean - centre))

    def row_squares(self) -> Floats:
        scaled, centre = self._scaled(), self._centre * self._factors
        squares = scaled.power(2).sum(axis=1) - 2 * (scaled @ centre) + centre @ centre
        return np.asarray(squares * self._roots**2)

    def _scaled(self) -> SparseMatrix:
        return self._X @ scipy.sparse.diags_array(self._factors)

    @cached_property
    def _by_columns(self) -> SparseMatrix:
        return self._X.tocsc()

    @cached_property
    def _by_rows(self) -> SparseMatrix:
        return self._X.tocsr()

    @cached_property
    def _on_backend(self) -> tuple[Array, Array]:
        return self._backend.asarray(self._centre[:, None]), self._backend.asarray(
            self._factors[:, None]
        )

    @cached_property
    def _pieces(self) -> list[_Piece]:
        """Runs of rows with about as many values each, one for each thread. CSC stays whole."""
        X, backend, edges = self._X, self._backend, [0, self.shape[0]]
        if X.format == "csr" and (count := X.nnz // TUNING.sparse_piece_values) > 1:
            count = min(count, backend.workers)
            edges[:1] = np.searchsorted(X.indptr, np.arange(count) * (X.nnz // count)).tolist()
        return [
            _Piece(
                slice(start, stop),
                backend.sparse(X if len(edges) == 2 else row_view(X, start, stop)),
                backend.asarray(self._roots[start:stop, None]),
            )
            for start, stop in pairwise(edges)
        ]

    def _forward(self, W: Array) -> Callable[[int], Array]:
        centre, factors = self._on_backend
        at_centre = self._backend.xp.sum(centre * (scaled := factors * W), axis=0)

        def product(number: int) -> Array:
            result = self._pieces[number].products.times(scaled)
            result -= at_centre
            result *= self._pieces[number].roots
            return result

        return product

    def _backward(self, errors: Callable[[int], Array]) -> Array:
        def product(number: int) -> tuple[Array, Array]:
            weighted = errors(number) * (piece := self._pieces[number]).roots
            return piece.products.transposed_times(weighted), self._backend.xp.sum(weighted, axis=0)

        products, totals = zip(*self._backend.each(product, len(self._pieces)), strict=True)
        centre, factors = self._on_backend
        return factors * (sum(products[1:], products[0]) - centre * sum(totals))


class ReadOperator(Operator):
    """Dense rows that are read again, a block at a time, for each product."""

    def __init__(self, reader: RowReader, roots: Floats) -> None:
        self._reader, self._roots, self.shape = reader, roots, (len(roots), reader.data.X.n_columns)

    def times(self, W: Array) -> Array:
        return self._reader.backend.xp.concat(self._reduce(lambda _, A: [A @ W]))

    def transposed_times(self, E: Array) -> Array:
        return self._reduce(lambda rows, A: A.mT @ E[rows, :])

    def normal(self, W: Array) -> Array:
        return self._reduce(lambda _, A: A.mT @ (A @ W))

    def _reduce(self, work: Callable[[slice, Array], Array]) -> Array:
        reader, backend = self._reader, self._reader.backend

        def on_block(rows: slice) -> Array:
            block = reader.block(rows)._replace(
                weights=backend.asarray(self._roots[rows, None] ** 2)
            )
            return work(rows, backend.form(block._replace(targets=[]))[0])

        return reader.reduce(on_block, lambda first, second: first + second)


def operator_of(rows: Centred, centred: bool, factors: Floats, backend: Backend) -> Operator:
    """R, times `factors`. Unless `centred`, the means are put back: in a digest, as a row."""
    if isinstance(rows, Digest):
        matrix = rows.R if centred else np.vstack([rows.x_mean, rows.R])
        return DenseOperator(backend.asarray(matrix), factors, backend)
    if isinstance(rows, SparseRows):
        centre = rows.x_offset if centred else -rows.x_centre
        return SparseOperator(rows.X, rows.roots, centre, factors, backend)
    assert isinstance(rows, UnreadRows)
    shift = Shift(rows.x_mean * centred, rows.y_mean, np.float64, factors)
    return ReadOperator(RowReader(rows.data, shift, backend), rows.roots)


def root_mean_squared_errors(rows: Centred, coef: Floats, intercept: Floats) -> Floats:
    """For each target, of coefficients of shape (..., p, k). It is shaped as `intercept`."""
    columns = np.moveaxis(coef, -2, 0).reshape(coef.shape[-2], intercept.size)
    used = np.flatnonzero(columns.any(axis=1))
    operator = operator_of(rows, True, np.ones(len(columns)), get_backend("numpy"))
    if 1000 < len(columns) > 4 * len(used):  # as on a lasso's path
        operator, columns = operator.restricted(used), columns[used]
    misses = operator.times(columns).reshape(len(rows.C), *intercept.shape)
    misses -= np.expand_dims(rows.C, tuple(range(1, coef.ndim - 1)))
    spread = column_norms(misses.reshape(len(misses), intercept.size)).reshape(intercept.shape)
    return np.hypot(np.hypot(spread, rows.rmse), rows.intercept(coef) - intercept)
