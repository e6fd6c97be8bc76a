"""The one way to read rows for arithmetic: shifted near zero and weighted, a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from .._backends import Array, Backend, Block, Floats, Precision, Shifted
from .blocks import fold_blocks
from .dataset import Dataset
from .table import Rows

Result = TypeVar("Result")

_MOST_TARGET_VALUES = 2**22


@dataclass(frozen=True, eq=False)
class Shift:
    """Each row becomes `√weight · root_scale · [1, (x − x_centre) · x_scale, the same of y]`."""

    x_centre: Floats
    y_centre: Floats
    precision: Precision = np.float64
    x_scale: Floats | None = None
    y_scale: Floats | None = None
    root_scale: float = 1.0


class RowReader:
    def __init__(self, data: Dataset, shift: Shift, backend: Backend) -> None:
        self.data, self.shift = data, shift
        self.backend = backend.for_size(sum(table.n_values for table in data.tables))

    def but(self, **changes: object) -> "RowReader":
        """With these changes to the shift."""
        return RowReader(self.data, replace(self.shift, **changes), self.backend)  # type: ignore[arg-type]

    def block(self, rows: Rows, x_parts: list[Array] | None = None) -> Block:
        data, shift, backend = self.data, self.shift, self.backend
        return Block(
            [Shifted(x_parts or data.X.parts(rows, backend), shift.x_centre, shift.x_scale)],
            [Shifted(data.Y.parts(rows, backend), shift.y_centre, shift.y_scale)],
            None if data.weights is None else data.weights.block(rows, backend),
            shift.precision,
            shift.root_scale,
        )

    def reduce(
        self,
        work: Callable[[slice], Result],
        merge: Callable[[Result, Result], Result],
        *,
        new_columns: int = 0,
        least_rows: int = 1,
    ) -> Result:
        """Call `work` on each block's rows, and merge the results.

        The work calls the backend's operations, and makes `new_columns` numbers for each row.
        """
        data, backend = self.data, self.backend
        size = np.dtype(self.shift.precision).itemsize
        row_bytes = max(data.X.row_bytes, size * data.X.n_columns) + size * (data.Y.n_columns + 1)
        in_place = (
            not new_columns
            and self.shift.x_scale is None
            and backend.works_in_place(data.n_columns)
            and all(table.is_read_in_place(backend) for table in data.tables)
        )
        # However many the targets are, their block need not outgrow their coefficients.
        most_rows = max(_MOST_TARGET_VALUES // data.Y.n_columns, data.X.n_columns)
        return fold_blocks(
            work,
            merge,
            data.n_rows,
            row_bytes + 8 * new_columns,
            backend,
            least_rows=min(least_rows, most_rows),
            in_place=in_place,
        )
