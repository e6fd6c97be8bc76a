"""Blocks of sparse rows that multiply as if they had been centred and scaled."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._backends import Array, Backend, Floats
from .._data import Dataset, Rows, Shift, SparseTable, row_view
from .design import Products


@dataclass(frozen=True, eq=False)
class SparseBlock:
    """`matrix − root · centre`, for a column `root` and a row `centre` on the backend."""

    matrix: Any
    root: Array
    centre: Array
    backend: Backend

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape  # type: ignore[no-any-return]

    def __getitem__(self, key: tuple[slice, slice]) -> Self:
        """Some rows."""
        matrix = row_view(self.matrix, key[0].start, key[0].stop)
        return replace(self, matrix=matrix, root=self.root[key])

    @cached_property
    def _products(self) -> Any:
        return self.backend.sparse(self.matrix)

    def __matmul__(self, W: Array) -> Array:
        return self._products.times(W) - self.root * (self.centre @ W)

    @property
    def mT(self) -> Products:
        def times(E: Array) -> Array:
            return self._products.transposed_times(E) - self.centre.mT * (self.root.mT @ E)

        return Products(times, self.__matmul__, self.shape[::-1])

    def row_squares(self) -> Array:
        own = self.backend.asarray(self.matrix.power(2).sum(axis=1))
        centre, root = self.centre, self.root
        return (
            own + (root * (root * (centre @ centre.mT) - 2 * self._products.times(centre.mT)))[:, 0]
        )


class SparseReader:
    """As `ShiftedReader`, for a shift with scales."""

    def __init__(self, data: Dataset, shift: Shift, backend: Backend) -> None:
        assert isinstance(data.X, SparseTable)
        self._data, self._table, self._backend = data, data.X, backend
        self._y_centre, self._scales = shift.y_centre, shift
        assert shift.x_scale is not None
        assert shift.y_scale is not None
        self._x_scale, self._y_scale = shift.x_scale, shift.y_scale
        self._centre = backend.asarray((shift.x_centre * shift.x_scale)[None, :])

    def read(self, rows: Rows) -> tuple[SparseBlock, Array]:
        data, backend, scales = self._data, self._backend, self._scales
        Y = (data.Y.host_rows(rows) - self._y_centre) * self._y_scale
        root: Floats = np.ones((len(Y), 1))
        matrix = self._table.sparse_rows(rows).tocsr().astype(np.float64)
        matrix.data *= self._x_scale[matrix.indices]
        if data.weights is not None:
            root = np.sqrt(data.weights.host_rows(rows)) * scales.root_scale
            matrix.data *= root[:, 0].repeat(np.diff(matrix.indptr))
        Z = backend.asarray(np.c_[root, root * Y])
        return SparseBlock(matrix, Z[:, :1], self._centre, backend), Z
