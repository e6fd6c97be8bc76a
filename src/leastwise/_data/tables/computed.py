"""Tables that are computed from others, a block at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ..._backends import Array, Backend, Codes, Flags, Floats, Indices, Sparse, get_backend
from .table import Rows, Table, UserData, count_rows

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
    lacks_label: Flags | None

    @classmethod
    def of(cls, checked: tuple[Table, ...], given: Table | None, lacks_label: Flags | None) -> Self:
        return cls(
            label="sample_weight",
            home=get_backend("numpy"),
            n_rows=checked[0].n_rows,
            precision=(given or checked[0]).precision,
            eps=np.zeros(1),
            flat=True,
            checked=checked,
            given=given,
            lacks_label=lacks_label,
        )

    @property
    def has_views(self) -> bool:
        """A number for each row is so little that blocks can be as long as if it were a view."""
        return True

    def stored(self, rows: Rows) -> list[Array | Codes | Sparse]:
        weights = np.ones((count_rows(rows, self.n_rows), 1), self.precision)
        if self.given is not None:
            weights[...] = self.given.block(rows, self.home)
            weights[np.isnan(weights)] = 0
        if self.lacks_label is not None:
            weights[self.lacks_label[rows]] = 0
        length = _VALUES_AT_ONCE // int(sum(table.n_stored for table in self.checked) + 1) + 1
        for start in range(0, len(weights), length):
            piece = slice(start, start + length)
            for table in self.checked:
                weights[piece, 0][table.gaps(_some_of(rows, piece, self.n_rows))] = 0
        return [weights]


@dataclass(eq=False, kw_only=True)
class Masked(Table):
    """The weights that were given, or else 1, with 0 for the rows that are not kept."""

    given: Table | None
    is_kept: Flags

    @classmethod
    def of(cls, given: Table | None, is_kept: Flags) -> Self:
        shared: dict[str, UserData] = {"precision": np.float64, "eps": np.zeros(1), "flat": True}
        shared |= {"label": "sample_weight", "home": get_backend("numpy"), "n_rows": len(is_kept)}
        return cls(**shared, given=given, is_kept=is_kept)

    def stored(self, rows: Rows) -> list[Array | Codes | Sparse]:
        return [
            self.is_kept[rows, None] * (1.0 if self.given is None else self.given.host_rows(rows))
        ]


@dataclass(eq=False, kw_only=True)
class Demeaned(Table):
    """`table − centre − Σ effects[codes]`, in float64."""

    table: Table
    centre: Array
    effects: list[Array]
    codes: list[Indices]

    @classmethod
    def of(
        cls,
        table: Table,
        centre: Floats,
        effects: list[Floats],
        codes: list[Indices],
        backend: Backend,
    ) -> Self:
        return cls(
            label=table.label,
            home=backend,
            n_rows=table.n_rows,
            precision=np.float64,
            eps=np.zeros(table.n_columns),
            flat=table.flat,
            has_gaps=table.has_gaps,
            table=table,
            centre=backend.asarray(centre),
            effects=[backend.asarray(np.ascontiguousarray(it)) for it in effects],
            codes=codes,
        )

    @property
    def sources(self) -> tuple[Table, ...]:
        return (self.table,)

    @property
    def row_bytes(self) -> int:
        return 24 * self.n_columns + 8

    def stored(self, rows: Rows) -> list[Array | Codes | Sparse]:
        backend, xp = self.home, self.home.xp
        with backend.activate():
            values = (
                xp.astype(self.table.block(rows, backend), xp.float64, copy=False) - self.centre
            )
            for effects, codes in zip(self.effects, self.codes, strict=True):
                values -= backend.take_rows(effects, codes[rows])
            return [values]


@dataclass(eq=False, kw_only=True)
class SideBySide(Table):
    """Runs of the columns of one array."""

    runs: list[Table]

    @classmethod
    def of(cls, runs: Sequence[Table]) -> Table:
        shared = {field.name: getattr(runs[0], field.name) for field in fields(Table)}
        shared["eps"] = np.concat([run.eps for run in runs])
        return cls(**shared, runs=list(runs)) if len(runs) > 1 else runs[0]

    @property
    def has_views(self) -> bool:
        return self.runs[0].has_views

    def stored(self, rows: Rows) -> list[Array | Codes | Sparse]:
        return [part for run in self.runs for part in run.stored(rows)]


def _some_of(rows: Rows, piece: slice, n_rows: int) -> Rows:
    if not isinstance(rows, slice):
        return rows[piece]
    some = range(n_rows)[rows][piece]
    return slice(some.start, min(some.stop, n_rows), rows.step)
