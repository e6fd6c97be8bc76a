"""Rows that a fit passes through almost exactly, set apart from the digest of the others.

For such a row 1 − leverage cancels, and with it the usual formulas for leaving the row out. There
are at most about as many as columns, so the fit without each can be made afresh.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .._backends import Backend, Floats, Indices, get_backend
from .._data import Dataset, Layout, add_present, as_table
from .accumulate import Accumulator
from .record import Digest

# Under this, the rounding of a digest in each precision leaves 1 − leverage too few digits.
LEAST_ROOM = {np.float64: 1e-6, np.float32: 1e-2}


@dataclass(frozen=True, eq=False)
class LoneRows:
    X: Floats
    Y: Floats
    weights: Floats
    others: Digest | None
    layout: Layout

    @classmethod
    def set_apart(cls, data: Dataset, rows: Indices, backend: Backend) -> "LoneRows":
        """`rows` are in rising order."""
        others = Accumulator(data.layout)
        for before, after in pairwise([-1, *rows.tolist(), data.n_rows]):
            if after > before + 1:
                others = others.plus_rows(data.subset(slice(before + 1, after)), backend)
        X, Y, *weights = (
            table.host_rows(rows) if len(rows) else np.empty((0, table.n_columns))
            for table in data.tables
        )
        return cls(
            X,
            Y,
            weights[0][:, 0] if weights else np.ones(len(X)),
            others.total(backend),
            data.layout,
        )

    def __add__(self, other: "LoneRows") -> "LoneRows":
        X, Y = np.concat([self.X, other.X]), np.concat([self.Y, other.Y])
        weights = np.concat([self.weights, other.weights])
        return LoneRows(X, Y, weights, add_present(self.others, other.others), self.layout)

    def __len__(self) -> int:
        return len(self.X)

    def without(self, number: int) -> Digest:
        """The digest of all the rows but this lone one."""
        total, host = self.others, get_backend("numpy")
        if (kept := np.arange(len(self)) != number).any():
            X, Y, weights = (as_table(it[kept], "X") for it in (self.X, self.Y, self.weights))
            data = Dataset(X, Y, weights, self.layout)
            rows = Accumulator(data.layout).plus_rows(data, host).total(host)
            total = add_present(total, rows)
        assert total is not None
        return total
