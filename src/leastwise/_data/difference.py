"""Predictions minus the truth, as a table that is computed a block at a time."""

from dataclasses import dataclass

import numpy as np

from .._backends import Array, Backend, Floats
from .dataset import Dataset
from .table import Rows, Table


@dataclass(eq=False, kw_only=True)
class Difference(Table):
    """`[1, X] @ matrix − Y`, or `X − Y` with no matrix, in float64. `values` holds X and Y."""

    matrix: Floats | None

    @classmethod
    def dataset(cls, data: Dataset, matrix: Floats | None, backend: Backend) -> Dataset:
        """`data` with these differences in place of X."""
        table = cls(
            label="The difference between the predictions and the truth",
            values=(data.X, data.Y),
            home=backend.for_size(data.X.n_values),
            n_rows=data.n_rows,
            precision=np.float64,
            eps=np.zeros(data.Y.n_columns),
            flat=data.Y.flat,
            matrix=matrix,
        )
        return Dataset(table, data.Y, data.weights)

    @property
    def sources(self) -> tuple[Table, ...]:
        return tuple(self.values)

    @property
    def n_values(self) -> int:
        return int(self.values[0].n_values)

    @property
    def row_bytes(self) -> int:
        return int(self.values[0].product_row_bytes(self.n_columns, self.home))

    @property
    def _has_views(self) -> bool:
        return False

    def _read(self, rows: Rows) -> Array:
        (X, Y), backend, xp = self.values, self.home, self.home.xp
        with backend.activate():
            if self.matrix is None:
                return xp.astype(X.block(rows, backend), xp.float64, copy=False) - Y.block(
                    rows, backend
                )
            errors = X.times(rows, self.matrix, np.float64, backend)
            errors -= Y.block(rows, backend)
            return errors
