"""Tables that are computed from others, a block at a time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._backends import Array, Backend, Codes, Floats, Sparse, get_backend
from .table import Rows, Table, count_rows

_VALUES_AT_ONCE = 2**20


@dataclass(eq=False, kw_only=True)
class Errors(Table):
    """`[1, X] @ matrix − Y`, or `X − Y` with no matrix, in float64."""

    X: Table
    Y: Table
    matrix: Floats | None

    @classmethod
    def of(cls, X: Table, Y: Table, matrix: Floats | None, backend: Backend) -> Self:
        return cls(
            label="The difference between the predictions and the truth",
            home=backend.for_size(X.n_values),
            n_rows=X.n_rows,
            precision=np.float64,
            eps=np.zeros(Y.n_columns),
            flat=Y.flat,
            has_gaps=X.has_gaps,
            X=X,
            Y=Y,
            matrix=matrix,
        )

    @property
    def sources(self) -> tuple[Table, ...]:
        return self.X, self.Y

    @property
    def n_values(self) -> int:
        return self.X.n_values

    @property
    def row_bytes(self) -> int:
        return self.X.product_row_bytes(self.n_columns, self.home)

    def stored(self, rows: Rows) -> list[Array | Codes | Sparse]:
        backend, xp = self.home, self.home.xp
        with backend.activate():
            if self.matrix is None:
                errors = xp.astype(self.X.block(rows, backend), xp.float64)
            else:
                errors = self.X.times(rows, self.matrix, np.float64, backend)
            errors -= self.Y.block(rows, backend)
            return [errors]


@dataclass(eq=False, kw_only=True)
class CompleteWeights(Table):
    """The weights that were given, or else 1, with 0 for each row that has a missing value."""

    checked: tuple[Table, ...]
    given: Table | None

    @classmethod
    def of(cls, checked: tuple[Table, ...], given: Table | None) -> Self:
        return cls(
            label="sample_weight",
            home=get_backend("numpy"),
            n_rows=checked[0].n_rows,
            precision=(given or checked[0]).precision,
            eps=np.zeros(1),
            flat=True,
            checked=checked,
            given=given,
        )

    def stored(self, rows: Rows) -> list[Array | Codes | Sparse]:
        weights = np.ones((count_rows(rows, self.n_rows), 1), self.precision)
        if self.given is not None:
            weights[...] = self.given.block(rows, self.home)
            weights[np.isnan(weights)] = 0
        length = _VALUES_AT_ONCE // int(sum(table.n_stored for table in self.checked)) + 1
        for start in range(0, len(weights), length):
            piece = slice(start, start + length)
            for table in self.checked:
                weights[piece, 0][table.gaps(_some_of(rows, piece, self.n_rows))] = 0
        return [weights]


def _some_of(rows: Rows, piece: slice, n_rows: int) -> Rows:
    if not isinstance(rows, slice):
        return rows[piece]
    some = range(n_rows)[rows][piece]
    return slice(some.start, min(some.stop, n_rows), rows.step)
