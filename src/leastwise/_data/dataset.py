"""X, y and the weights together, and the checks on their values."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from numbers import Real
from typing import NamedTuple

import numpy as np

from .._backends import Array, Backend, Codes, Flags, Floats, Indices, Sparse
from .factors import Key, split_off
from .labels import Grouping
from .layout import Layout
from .tables.computed import CompleteWeights, Errors
from .tables.convert import as_scalar, as_table
from .tables.frames import Wanted
from .tables.table import Rows, Table, UserData
from .walk import reduce_blocks


class NoWeightError(ValueError):
    """No row has any weight: an error for a whole fit, but not for one of its batches."""


class Intake(NamedTuple):
    """How a call takes its rows."""

    backend: str = "auto"
    drops_missing: bool = False
    like: Layout | None = None
    """The layout of earlier rows, to which these are matched. They may bring new levels."""
    owner: str = "the model"
    is_fitting: bool = True
    absorb: tuple[Key, ...] = ()
    """The columns of X that are labels for fixed effects."""
    ignored: tuple[int, ...] = ()
    """Columns of an array that the model does not use."""
    categories: tuple[str, ...] = ()
    """Columns that are categorical, whatever their type."""
    is_whole: bool = True
    """Whether the rows come all at once."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Tables with the same rows. Their shapes are checked, but not yet their values.

    Bad values show in the results of a pass, so `check_values` is needed only then.
    """

    X: Table
    Y: Table
    weights: Table | None
    layout: Layout
    factors: dict[Key, Grouping] = field(default_factory=dict)
    """The labels for fixed effects."""

    @classmethod
    def of(
        cls,
        X: Table,
        Y: Table,
        weights: Table | None,
        like: Layout | None = None,
        factors: dict[Key, Grouping] | None = None,
    ) -> "Dataset":
        tables = [X, Y] if weights is None else [X, Y, weights]
        for table in tables:
            check_not_empty(
                table, may_lack_columns=table is X and (X.columns is not None or bool(factors))
            )
        check_same_rows([(table.label, table.n_rows, table.index) for table in tables])
        targets = Y.columns if Y.n_columns > 1 else None  # a single one cannot be mixed up
        layout = like or Layout(X.n_columns, Y.n_columns, Y.flat, X.columns, targets, Y.name)
        if X.columns and layout.n_features != X.n_columns:
            layout = layout.with_columns(X.columns)
        if X.has_gaps:
            gaps = [it.codes < 0 for it in (factors or {}).values() if it.codes.min() < 0]
            weights = CompleteWeights.of((X, Y), weights, np.any(gaps, axis=0) if gaps else None)
        return cls(X, Y, weights, layout, factors or {})

    @cached_property
    def tables(self) -> list[Table]:
        return [table for table in (self.X, self.Y, self.weights) if table is not None]

    @property
    def n_rows(self) -> int:
        return self.X.n_rows

    @cached_property
    def n_columns(self) -> int:
        return sum(table.n_columns for table in self.tables)

    def subset(self, rows: Rows) -> "Dataset":
        """Some of the rows, without copying them."""
        weights = self.weights and self.weights.subset(rows)
        factors = {name: it._replace(codes=it.codes[rows]) for name, it in self.factors.items()}
        return Dataset(self.X.subset(rows), self.Y.subset(rows), weights, self.layout, factors)

    def within(self, layout: Layout) -> "Dataset":
        """Without the levels that `layout` lacks, which only rows of no weight may have."""
        if self.layout.n_features == layout.n_features:
            return self
        X = self.X.with_levels(layout.columns or ())
        for column, rows in self.X.rows_with_other_levels(layout.columns or ()):
            if self.weights is None or self.weights.host_rows(rows).any():
                raise ValueError(
                    f"Column {column.name!r} has a level that the fitted rows did not have."
                )
        return replace(self, X=X, layout=layout)

    def errors(self, matrix: Floats | None, backend: Backend) -> "Dataset":
        """With `[1, X] @ matrix − Y` in place of X, or `X − Y` with no matrix."""
        layout = Layout(self.Y.n_columns, self.Y.n_columns, self.Y.flat)
        return replace(self, X=Errors.of(self.X, self.Y, matrix, backend), layout=layout)

    def count_dropped(self, n_kept: int) -> int:
        """The rows that had weight but were left out for a missing value."""
        if not isinstance(weights := self.weights, CompleteWeights):
            return 0
        if (given := weights.given) is None:
            return self.n_rows - n_kept

        def count(rows: slice) -> int:
            return int(np.count_nonzero(given.host_rows(rows)))

        return reduce_blocks(count, int.__add__, self.n_rows, 8, given.home) - n_kept

    @contextmanager
    def checked_on_failure(self) -> Iterator[None]:
        """A subset counts rows from its own start, so a fault in one is looked for in the whole."""
        try:
            yield
        except ValueError:
            self.check_values()
            raise

    def check_values(self) -> None:
        """Raise for the first NaN, infinity or negative weight."""
        check_finite(self.X)
        check_finite(self.Y)
        if self.weights is not None:
            check_finite(self.weights, least=0.0)

    def holds_everywhere(self, asked: Flags, test: Callable[[Array, Indices], Array]) -> Flags:
        """Which `asked` columns of `[X, Y]` pass `test(values, positions)` in every weighty row.

        The values are float64 on X's home. The columns are not levels.
        """
        backend, xp, result = self.X.home, self.X.home.xp, np.zeros_like(asked)
        if not asked.any():
            return result

        def passes(rows: slice) -> Array:
            start, blocks = 0, []
            for part in (*self.X.parts(rows, backend), *self.Y.parts(rows, backend)):
                if len(own := np.flatnonzero(asked[start : (start := start + part.shape[1])])):
                    if isinstance(part, Sparse):
                        picked = backend.asarray(part.matrix[:, own].toarray())
                    else:
                        span = part[:, int(own[0]) : int(own[-1]) + 1]  # type: ignore[call-overload]
                        picked = xp.take(span, backend.asarray(own - own[0]), axis=1)
                    blocks.append(xp.astype(picked, xp.float64, copy=False))
            good = test(xp.concat(blocks, axis=1), np.flatnonzero(asked))
            if self.weights is not None:
                good |= self.weights.block(rows, backend) == 0
            return xp.all(good, axis=0)

        row_bytes = self.X.row_bytes + 24 * int(asked.sum())
        passed = reduce_blocks(passes, xp.logical_and, self.n_rows, row_bytes, backend)
        result[asked] = backend.to_numpy(passed)
        return result

    def heaviest_row(self) -> tuple[int, float]:
        """The position and weight of the heaviest row. Raises if no row has any weight."""
        if (weights := self.weights) is None:
            return 0, 1.0
        xp = weights.home.xp

        def heaviest(rows: slice) -> tuple[float, int]:
            block = weights.block(rows, weights.home)
            return float(xp.max(block)), rows.start + int(xp.argmax(block))

        weight, row = reduce_blocks(heaviest, max, self.n_rows, weights.row_bytes, weights.home)
        if not weight > 0:
            self.check_values()
            raise no_weight(self.X.has_gaps)
        return row, weight


def drops_missing(missing: object) -> bool:
    if not (isinstance(missing, str) and missing in ("raise", "drop")):
        raise ValueError(f"missing must be 'raise' or 'drop', not {missing!r}.")
    return missing == "drop"


def no_weight(drops_missing: bool) -> NoWeightError:
    if drops_missing:
        return NoWeightError("Every row has a missing value or a sample_weight of zero.")
    return NoWeightError("Every sample_weight is zero. At least one must be positive.")


def as_dataset(X: UserData, y: UserData, sample_weight: UserData, intake: Intake) -> Dataset:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    like, (features, factors) = intake.like, features_and_factors(X, intake)
    Y = as_table(y, "y", Wanted(like.targets if like else None, has_gaps=intake.drops_missing))
    if like is not None and Y.n_columns != like.n_targets:
        raise ValueError(f"y has {Y.n_columns} target(s), but {intake.owner} has {like.n_targets}.")
    if like is not None and intake.is_fitting:
        like.check_target_is(Y.name)
    return Dataset.of(features, Y, as_weights(sample_weight, features.n_rows), like, factors)


def features_and_factors(X: UserData, intake: Intake) -> tuple[Table, dict[Key, Grouping]]:
    like, factors = intake.like, dict[Key, Grouping]()
    columns, has_gaps = like.columns if like else None, intake.drops_missing
    wanted = Wanted(
        columns, like is None, intake.is_fitting, has_gaps, intake.categories, intake.is_whole
    )
    if intake.absorb or intake.ignored:
        table, factors = split_off(X, intake.absorb, intake.ignored, wanted)
    else:
        table = as_table(X, "X", wanted)
    if table.flat and like is not None and like.columns is not None:
        raise ValueError("X must be a frame. For one row, pass a mapping, such as row.to_dict().")
    if table.flat:
        raise ValueError(
            "X must have two dimensions, but has one. Reshape your data with X.reshape(-1, 1) "
            "for a single feature, or X.reshape(1, -1) for a single row."
        )
    check_not_empty(table, may_lack_columns=table.columns is not None or bool(factors))
    if like is not None and (like.columns is None or table.columns is None):
        _check_width(table, like, intake.owner)
    for name, (codes, _) in factors.items():
        if not has_gaps and codes.min() < 0:
            raise ValueError(
                f"Column {name!r} of X has a missing value, first in row {codes.argmin()} "
                "(counting from 0). Fit with missing='drop' to leave such rows out."
            )
    return table, factors


def _check_width(table: Table, like: Layout, owner: str) -> None:
    if like.categories:
        raise ValueError(f"X must be a frame, since {owner} has categorical columns to encode.")
    if table.n_columns != like.n_features:
        raise ValueError(
            f"X has {table.n_columns} features, but {owner} is expecting "
            f"{like.n_features} features as input."
        )


def as_weights(sample_weight: UserData, n_rows: int) -> Table | None:
    if sample_weight is None:
        return None
    if isinstance(number := as_scalar(sample_weight), Real):
        sample_weight = np.broadcast_to(float(number), n_rows)
    weights = as_table(sample_weight, "sample_weight")
    if weights.n_columns != 1:
        raise ValueError(f"sample_weight must be one number a row, not {weights.n_columns}.")
    return weights


def check_same_rows(arguments: Sequence[tuple[str, int, UserData]]) -> None:
    """Compare arguments, each given as its label, row count and pandas index or None."""
    for (label, n_rows, index), (other, other_rows, other_index) in combinations(arguments, 2):
        if n_rows != other_rows:
            raise ValueError(f"{label} has {n_rows} rows, but {other} has {other_rows}.")
        if index is not None and other_index is not None and not index.equals(other_index):
            raise ValueError(
                f"The indexes of {label} and {other} differ, so their rows may not belong "
                "together. Align them with `.loc`, or pass `.to_numpy()` to pair rows by position."
            )


def check_not_empty(table: Table, may_lack_columns: bool) -> None:
    for count, noun in ((table.n_rows, "sample"), (table.n_columns or may_lack_columns, "feature")):
        if not count:
            raise ValueError(
                f"{table.label} has 0 {noun}(s) (shape={(table.n_rows, table.n_columns)}) "
                "while a minimum of 1 is required."
            )


def check_finite(table: Table, least: float = -np.inf) -> None:
    """Raise for the first value that is infinite, under `least`, or an unwanted NaN."""
    for source in table.sources:
        check_finite(source)
    home = table.home

    def is_bad(values: Array) -> Array:
        bad = home.xp.isinf(values) | (values < least)
        return bad if table.has_gaps else bad | home.xp.isnan(values)

    def check(rows: slice) -> None:
        start, faults = 0, list[tuple[int, int, float]]()
        for part in table.stored(rows):
            if isinstance(part, Sparse):
                entries = part.matrix.tocoo()
                bad = is_bad(entries.data.astype(np.float64))
                faults += zip(entries.row[bad], entries.col[bad], entries.data[bad], strict=True)
            elif not isinstance(part, Codes):
                values = home.xp.astype(part, home.xp.float64, copy=False)
                if home.xp.any(bad := is_bad(values)):
                    row, column = divmod(int(np.argmax(home.to_numpy(bad))), part.shape[1])
                    faults.append((row, start + column, float(values[row, column])))
            start += part.shape[1]
        if faults:
            row, column, value = min(faults)
            raise _bad_value(table, value, table.describe_cell(rows.start + int(row), int(column)))

    reduce_blocks(check, lambda *_: None, table.n_rows, 2 * table.row_bytes, home)


def _bad_value(table: Table, value: float, place: str) -> ValueError:
    if table.sources:
        return ValueError(f"{table.label} is too large for float64 in {place}.")
    if np.isfinite(value):
        return ValueError(f"{table.label} must not be negative, but is {value:g} in {place}.")
    remedy = "Drop such rows, or fill in the values, for instance with SimpleImputer"
    if np.isnan(value) and table.label in ("X", "y", "sample_weight"):
        remedy = "Fit with missing='drop' to leave such rows out, or fill in the values"
    return ValueError(
        f"{table.label} contains {'NaN' if np.isnan(value) else 'infinity'}, first in {place} "
        f"(counting from 0). {remedy}."
    )
