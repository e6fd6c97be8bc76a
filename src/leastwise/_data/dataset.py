"""X, y and the weights together, and the checks on their values."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._backends import Array, Backend, Indices
from .blocks import fold_blocks
from .convert import as_table
from .dask_input import is_dask
from .layout import Layout
from .sparse import SparseTable
from .table import Rows, Table


class NoWeightError(ValueError):
    """No row has any weight: an error for a whole fit, but not for one of its batches."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Tables with the same rows. Their shapes are checked, but not yet their values.

    Bad values show in the results of a pass, so `check_values` is needed only then.
    """

    X: Table
    Y: Table
    weights: Table | None
    like: Layout | None = None
    """The layout of earlier rows, which these have been matched to."""

    def __post_init__(self) -> None:
        for table in self.tables:
            check_not_empty(table)
        check_same_rows([(table.label, table.n_rows, table.index) for table in self.tables])

    @property
    def tables(self) -> list[Table]:
        return [table for table in (self.X, self.Y, self.weights) if table is not None]

    @property
    def n_rows(self) -> int:
        return self.X.n_rows

    @property
    def n_columns(self) -> int:
        return sum(table.n_columns for table in self.tables)

    @property
    def layout(self) -> Layout:
        X, Y = self.X, self.Y
        targets = Y.columns if Y.n_columns > 1 else None  # a single one cannot be mixed up
        return self.like or Layout(X.n_columns, Y.n_columns, Y.flat, X.columns, targets)

    def subset(self, rows: Rows) -> "Dataset":
        """Some of the rows, without copying them."""
        weights = self.weights and self.weights.subset(rows)
        return Dataset(self.X.subset(rows), self.Y.subset(rows), weights, self.layout)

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

    def holds_everywhere(
        self, asked: NDArray[np.bool], test: Callable[[Array, Indices], Array], backend: Backend
    ) -> NDArray[np.bool]:
        """Which of the `asked` columns of `[X, Y]` pass `test(values, their positions)`.

        Only rows of positive weight count.
        """
        xp, p, columns = backend.xp, self.X.n_columns, np.flatnonzero(asked)
        wanted = [(self.X, columns[columns < p]), (self.Y, columns[columns >= p] - p)]

        def passes(rows: slice) -> Array:
            parts = [
                xp.astype(
                    table.block(rows, backend)[:, int(own[0]) : int(own[-1]) + 1],
                    xp.float64,
                    copy=False,
                )
                for table, own in wanted
                if len(own)
            ]
            picks = [backend.asarray(own - own[0]) for _, own in wanted if len(own)]
            good = test(
                xp.concat(
                    [xp.take(a, b, axis=1) for a, b in zip(parts, picks, strict=True)], axis=1
                ),
                columns,
            )
            if self.weights is not None:
                good |= self.weights.block(rows, backend) == 0
            return xp.all(good, axis=0)

        result = np.zeros_like(asked)
        if len(columns):
            passed = fold_blocks(passes, xp.logical_and, self.n_rows, 16 * self.n_columns, backend)
            result[columns] = backend.to_numpy(passed)
        return result

    def heaviest_row(self) -> tuple[int, float]:
        """The position and weight of the heaviest row. Raises if no row has any weight."""
        if (weights := self.weights) is None:
            return 0, 1.0
        xp = weights.home.xp

        def heaviest(rows: slice) -> tuple[float, int]:
            block = weights.block(rows, weights.home)
            return float(xp.max(block)), rows.start + int(xp.argmax(block))

        weight, row = fold_blocks(heaviest, max, self.n_rows, weights.row_bytes, weights.home)
        if not weight > 0:
            self.check_values()
            raise NoWeightError("Every sample_weight is zero. At least one must be positive.")
        return row, weight


def as_dataset(
    X: Any, y: Any, sample_weight: Any, like: Layout | None = None, owner: str = "the model"
) -> Dataset:
    """The arguments of `fit` or, matched to the layout of earlier rows, of a later call."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    features, Y = (
        as_features(X, like, owner),
        as_table(y, "y", columns=like.targets if like else None),
    )
    if like is not None and Y.n_columns != like.n_targets:
        raise ValueError(f"y has {Y.n_columns} target(s), but {owner} has {like.n_targets}.")
    return Dataset(features, Y, as_weights(sample_weight, features.n_rows), like)


def as_features(X: Any, like: Layout | None, owner: str) -> Table:
    if is_dask(X):
        raise TypeError(
            "X is a Dask collection, and this call would have to load it whole. Pass one "
            "partition at a time or, to fit, use any estimator but SGDRegressor."
        )
    table = as_table(X, "X", columns=like.columns if like else None, encode=like is None)
    if table.flat:
        raise ValueError(
            "X must have two dimensions, but has one. Reshape your data with X.reshape(-1, 1) "
            "for a single feature, or X.reshape(1, -1) for a single row."
        )
    check_not_empty(table)
    if like is None:
        return table
    if table.columns is None and any(column.levels for column in like.columns or ()):
        raise ValueError(f"X must be a frame, since {owner} has categorical columns to encode.")
    if table.n_columns != like.n_features:
        raise ValueError(
            f"X has {table.n_columns} features, but {owner} is expecting "
            f"{like.n_features} features as input."
        )
    return table


def as_weights(sample_weight: Any, n_rows: int) -> Table | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.broadcast_to(float(sample_weight), n_rows)
    weights = as_table(sample_weight, "sample_weight")
    if weights.n_columns != 1:
        raise ValueError(f"sample_weight must be one number a row, not {weights.n_columns}.")
    return weights


def check_same_rows(arguments: Sequence[tuple[str, int, Any]]) -> None:
    """Compare arguments, each given as its label, row count and pandas index or None."""
    for (label, n_rows, index), (other, other_rows, other_index) in combinations(arguments, 2):
        if n_rows != other_rows:
            raise ValueError(f"{label} has {n_rows} rows, but {other} has {other_rows}.")
        if index is not None and other_index is not None and not index.equals(other_index):
            raise ValueError(
                f"The indexes of {label} and {other} differ, so their rows may not belong "
                "together. Align them with `.loc`, or pass `.to_numpy()` to pair rows by position."
            )


def check_not_empty(table: Table) -> None:
    for count, noun in ((table.n_rows, "sample"), (table.n_columns, "feature")):
        if not count:
            raise ValueError(
                f"{table.label} has 0 {noun}(s) (shape={(table.n_rows, table.n_columns)}) "
                "while a minimum of 1 is required."
            )


def check_finite(table: Table, least: float = -np.inf) -> None:
    """Raise for the first value that is NaN, infinite or below `least`."""
    for source in table.sources:
        check_finite(source)
    home: Backend = table.home
    xp = home.xp

    def check(rows: slice) -> None:
        block = table.block(rows, home)
        good = xp.isfinite(block) if least == -np.inf else xp.isfinite(block) & (block >= least)
        if xp.all(good):
            return
        row, column = divmod(int(np.argmin(home.to_numpy(good))), table.n_columns)
        value, place = float(block[row, column]), table.describe_cell(rows.start + row, column)
        if table.sources:
            raise ValueError(f"{table.label} is too large for float64 in {place}.")
        if np.isfinite(value):
            raise ValueError(f"{table.label} must not be negative, but is {value:g} in {place}.")
        raise ValueError(
            f"{table.label} contains {'NaN' if np.isnan(value) else 'infinity'}, first in {place} "
            "(counting from 0). Drop such rows, or fill in the values, for instance with "
            "SimpleImputer."
        )

    if isinstance(table, SparseTable):
        stored = table.by_rows.data
        if (bad := ~(np.isfinite(stored) & (stored >= least))).any():
            row = int(np.searchsorted(table.by_rows.indptr, bad.argmax(), side="right")) - 1
            check(slice(row, row + 1))
        return
    fold_blocks(check, lambda *_: None, table.n_rows, table.row_bytes, home)
