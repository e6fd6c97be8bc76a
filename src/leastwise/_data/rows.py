"""The one way to read rows for arithmetic: shifted near zero and weighted, a block at a time."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from .._backends import Array, Backend, Block, Floats, Precision, Shifted
from .dataset import Dataset
from .tables.computed import CompleteWeights
from .tables.sparse import SparseTable
from .tables.table import Rows
from .walk import reduce_blocks

Result = TypeVar("Result")

_MOST_TARGET_VALUES = 2**22


class Shift(NamedTuple):
    """Each row becomes `√weight · root_scale · [1, (x − x_centre) · x_scale, the same of y]`.

    For the backends' operations to keep a category as codes, its levels need centre 0 and scale 1.
    """

    x_centre: Floats
    y_centre: Floats
    precision: Precision = np.float64
    x_scale: Floats | None = None
    y_scale: Floats | None = None
    root_scale: float = 1.0


class RowReader:
    def __init__(self, data: Dataset, shift: Shift, backend: Backend) -> None:
        self.data, self.shift, X = data, shift, data.X
        self.backend = backend.for_size(sum(table.n_values for table in data.tables))
        self._forms_x = isinstance(X, SparseTable) and not (
            X.is_very_sparse and shift.x_scale is None and not shift.x_centre.any()
        )

    def block(
        self, rows: Rows, x_parts: list[Array] | None = None, *, for_moments: bool = False
    ) -> Block:
        """`Backend.moments` can find the rows with missing values itself, as it reads them."""
        drops_gaps = for_moments and self._has_only_gaps
        (X, Y, *weights), shift, backend = self.data.tables, self.shift, self.backend
        x_parts = x_parts or ([X.block(rows, backend)] if self._forms_x else X.parts(rows, backend))
        y_parts = [Y.block(rows, backend)] if isinstance(Y, SparseTable) else Y.parts(rows, backend)
        return Block(
            [Shifted(x_parts, shift.x_centre, shift.x_scale, X.has_gaps)],
            [Shifted(y_parts, shift.y_centre, shift.y_scale, X.has_gaps)],
            weights[0].block(rows, backend) if weights and not drops_gaps else None,
            shift.precision,
            shift.root_scale,
            drops_gaps,
        )

    @cached_property
    def _has_only_gaps(self) -> bool:
        """Whether the weights do no more than leave out rows of dense numbers that hold a NaN."""
        data, weights = self.data, self.data.weights
        return (
            isinstance(weights, CompleteWeights)
            and (weights.checked, weights.given) == ((data.X, data.Y), None)
            and weights.lacks_label is None
            and self.backend.compiles
            and not (data.layout.categories or isinstance(data.X, SparseTable))
        )

    def reduce(
        self,
        work: Callable[[slice], Result],
        merge: Callable[[Result, Result], Result],
        *,
        new_columns: int = 0,
        result_values: int = 0,
    ) -> Result:
        """Call `work` on each block's rows, and merge the results.

        The work calls the backend's operations, and makes `new_columns` numbers for each row. Its
        result has `result_values` numbers, and blocks are long enough to make adding those cheap.
        """
        X, Y, backend = self.data.X, self.data.Y, self.backend
        size = np.dtype(self.shift.precision).itemsize
        width = X.n_columns if self._forms_x else X.n_stored
        row_bytes = int(max(X.row_bytes, size * width)) + size * (Y.n_columns + 1) + 8 * new_columns
        in_place = (
            not new_columns
            and self.shift.x_scale is None
            and backend.works_in_place(int(width) + Y.n_columns)
            and all(table.is_read_in_place(backend) for table in self.data.tables)
        )
        least_rows = min(32 * result_values, max(2**25, 8 * result_values)) // row_bytes
        # However many the targets are, their block need not outgrow their coefficients.
        least_rows = min(least_rows, max(_MOST_TARGET_VALUES // Y.n_columns, X.n_columns))
        least_rows = max(least_rows, X.least_rows)
        return reduce_blocks(
            work, merge, X.n_rows, row_bytes, backend, least_rows=least_rows, in_place=in_place
        )
