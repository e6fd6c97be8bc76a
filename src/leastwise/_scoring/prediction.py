"""A fitted model's predictions and scores, for any kind of input."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._backends import Array, Backend, Flags, Floats, choose_backend
from .._data import (
    Column,
    Demeaned,
    Encoding,
    Intake,
    Key,
    Layout,
    LazyBatches,
    NoWeightError,
    Part,
    Source,
    Table,
    UserData,
    add_present,
    as_source,
    check_finite,
    check_order_is_stable,
    features_and_factors,
    in_library_of,
    is_dask,
    is_empty,
    is_lazy,
    listing,
    naming,
    no_weight,
    partitions,
    reduce_blocks,
    warn_caller,
)
from .._digest import Centred, Digest
from .._panel import Effects, Offsets
from .._solvers import root_mean_squared_errors
from .metrics import Scores, mean_r2


class UnseenLevelWarning(UserWarning):
    """A category has a level that no fitted row had, so it got its column's average effect."""


class Unseen(NamedTuple):
    """The levels, and the number of rows that have them, by column."""

    columns: dict[str, tuple[set[object], int]]

    def __add__(self, other: "Unseen") -> "Unseen":  # type: ignore[override]
        both = dict(self.columns)
        for name, (levels, count) in other.columns.items():
            earlier, n_earlier = both.get(name, (set(), 0))
            both[name] = earlier | levels, n_earlier + count
        return Unseen(both)

    def warn(self) -> None:
        if causes := [
            f"{name!r} has the unseen {listing('level', sorted(levels, key=str))} "
            f"in {count:,} row(s)"
            for name, (levels, count) in self.columns.items()
        ]:
            message = (
                f"Column {', and column '.join(causes)}. Those get the column's average effect."
            )
            warn_caller(UnseenLevelWarning(message))


@dataclass(frozen=True, eq=False)
class Predictor:
    """All of a model that predicting needs, which is all that goes to Dask's workers."""

    coef: Floats
    """A row for each feature that the encoding shows, and a column for each target."""
    intercept: Floats
    encoding: Encoding
    intake: Intake
    effects: Mapping[Key, Effects]

    def predict(self, X: UserData) -> Array:
        if isinstance(X, Mapping) and not hasattr(X, "nnz"):
            return self.shaped(self._one_row(X), None)
        if is_dask(X):
            check_order_is_stable(X)
            return self._predict_lazily(X)
        if not is_lazy(X):
            result, unseen = self._predict_batch(X)
            unseen.warn()
            return self.shaped(result, X)
        results, unseen = [np.empty((0, len(self.intercept)))], Unseen({})
        names = [*(it.name for it in self.encoding.layout.columns or ()), *map(str, self.effects)]
        for batch in LazyBatches(X, names):
            if not is_empty(batch):
                result, own = self._predict_batch(batch)
                results, unseen = [*results, result], unseen + own
        unseen.warn()
        return self.shaped(np.concat(results[1:] or results), None)

    def of_target(self, target: int) -> "Predictor":
        layout = replace(self.encoding.layout, n_targets=1, flat=True, targets=None)
        effects = {
            name: Effects(it.levels, it.values.reshape(len(it.levels), -1)[:, target])
            for name, it in self.effects.items()
        }
        coef, intercept = self.coef[:, target : target + 1], self.intercept[target : target + 1]
        encoding = (
            self.encoding if self.encoding.layout.flat else replace(self.encoding, layout=layout)
        )
        return Predictor(coef, intercept, encoding, self.intake, effects)

    def widened(self, layout: Layout, is_own: Flags) -> "Predictor":
        """For rows with further features, which get a coefficient of 0."""
        shares, is_shown = np.ones(len(is_own)), np.zeros(len(is_own), bool)
        shares[is_own], is_shown[is_own] = self.encoding.shares, self.encoding.is_shown
        return replace(self, encoding=Encoding(layout, shares, is_shown))

    def shaped(self, result: Array, X: UserData) -> Array:
        """An n × k result, in the shape that y had and the library of X."""
        return in_library_of(X, result[:, 0] if self.encoding.layout.flat else result)

    def rows(self, X: Table) -> Array:
        """Predictions of shape (n, k), where X lies and in its float type."""
        result = self._rows(X)
        self.unseen(X).warn()
        return result

    def unseen(
        self, X: Table, weights: Table | None = None, offsets: Offsets | None = None
    ) -> Unseen:
        others = X.rows_with_other_levels(self.encoding.seen_columns)
        found, columns = {}, [(it.name, it.levels or (), rows) for it, rows in others]
        for name, levels, rows in [*columns, *(offsets.unseen if offsets else ())]:
            if count := len(rows) if weights is None else np.count_nonzero(weights.host_rows(rows)):
                found[name] = set[object](levels), int(count)
        return Unseen(found)

    def score(self, X: UserData, y: UserData, sample_weight: UserData) -> float:
        return self.scores_of(as_source(X, y, sample_weight, self.intake)).r2()

    def scores_of(self, source: Source) -> Scores:
        scores, unseen = source.sum(self._score_part, _add_scores).value
        if scores is None:
            raise no_weight(self.intake.drops_missing)
        unseen.warn()
        return scores

    def scores_on(self, rows: Centred) -> tuple[float, float]:
        """R² and the mean squared error."""
        if self.effects:
            raise ValueError("A digest does not hold its rows' effects. Pass the rows to score.")
        layout = self.encoding.layout.joined(rows.layout)
        rows = rows.matched_to(layout) if isinstance(rows, Digest) else rows
        with np.errstate(all="ignore"):
            rmse = root_mean_squared_errors(
                rows, self.encoding.whole(self.coef, layout), self.intercept
            )
            return mean_r2(rmse, rows.y_sd), float(np.mean(rmse**2))

    def _score_part(self, part: Part) -> tuple[Scores | None, Unseen]:
        data, backend, offsets = (
            part.data,
            part.backend,
            Offsets.of(self.effects, part.data.factors),
        )
        try:
            matrix, rest = self._matrix(data.layout), data
            if self.effects:
                centre = np.zeros(data.Y.n_columns)
                rest = replace(
                    data, Y=Demeaned.of(data.Y, centre, offsets.values, offsets.codes, backend)
                )
            scores = Scores.read(replace(rest.errors(matrix, backend), Y=data.Y), backend)
        except NoWeightError:
            scores = None
        return scores, self.unseen(data.X, data.weights, offsets)

    def _predict_batch(self, X: UserData) -> tuple[Array, Unseen]:
        table, factors = features_and_factors(X, self.intake)
        result, offsets, place = self._rows(table), Offsets.of(self.effects, factors), table.place
        if self.effects:
            with place.activate():
                result += place.xp.astype(place.asarray(offsets.total()), result.dtype)
        return result, self.unseen(table, None, offsets)

    def _matrix(self, layout: Layout) -> Floats:
        return np.concat([self.intercept[None], self.encoding.whole(self.coef, layout)])

    def _rows(self, X: Table) -> Array:
        # No second warning of a fallback: `fit` gave one, or the model came from another machine.
        backend = choose_backend(self.intake.backend, X.place)[0]
        layout = self.encoding.layout
        layout = layout.with_columns(X.columns) if X.columns and layout.categories else layout
        return _predict_rows(X, self._matrix(layout), backend.for_size(X.n_values))

    def _one_row(self, row: Mapping[Key, object]) -> Floats:
        """In plain Python, since a single NumPy call takes as long as several columns do."""
        if (columns := self.encoding.lookup) is None:
            raise TypeError("X can be a mapping only for a model that was fitted to a frame.")
        places, values, totals, unseen = [], [], self.intercept, {}
        for column, first, by_level in columns:
            if (value := row.get(column.name, row)) is row:
                raise ValueError(f"X lacks column {column.name!r}.")
            if by_level is None:
                places.append(first)
                values.append(self._as_number(value, column))
            elif value is None or str(value == value) != "True":
                totals = totals + self._as_number(None, column)
            elif (place := by_level[_code_in(column, value)]) >= 0:
                places.append(place)
                values.append(1.0)
            elif place == self.encoding.UNSEEN:
                totals = totals + self.encoding.average_effect(self.coef, column)
                unseen[column.name] = {value}, 1
        for name, effects in self.effects.items():
            if (value := row.get(name, row)) is row:
                raise ValueError(f"X lacks column {name!r}.")
            if value is None or str(value == value) != "True":
                totals = totals + self._as_number(None, Column(str(name)))
            elif (effect := effects._of(value)) is None:
                unseen[str(name)] = {value}, 1
            else:
                totals = totals + effect
        if unseen:
            Unseen(unseen).warn()
        return np.asarray(totals + np.dot(values, self.coef[places]))[None]

    def _as_number(self, value: UserData, column: Column) -> float:
        if type(value) is not float:
            if (
                isinstance(value, str | bytes)
                or not (value is None or hasattr(value, "__float__") or str(value) == "<NA>")
                or np.ndim(value)
            ):
                raise TypeError(
                    f"Column {column.name!r} of X must be one number, not {value!r}. A mapping is "
                    "one row: for several, pass a frame."
                )
            value = float(value) if hasattr(value, "__float__") else math.nan
        if math.isinf(value):
            raise ValueError(f"X contains infinity in column {column.name!r}.")
        if value != value and not self.intake.drops_missing:
            raise ValueError(
                f"X has a missing value in column {column.name!r}. With missing='drop', the "
                "prediction would be NaN."
            )
        return float(value)

    def _predict_lazily(self, X: UserData) -> Array:
        """A Dask array with a chunk for each partition of X."""
        import dask.array

        is_array, layout = hasattr(X, "chunks"), self.encoding.layout
        dtypes = [X.dtype] if is_array else X.dtypes
        single = all(dtype == np.float32 for dtype in dtypes)
        targets = () if layout.flat else (layout.n_targets,)
        like = X._meta if is_array else np.empty(0)
        empty = np.empty_like(like, np.float32 if single else np.float64, shape=(0, *targets))

        def predict(number: int, part: UserData) -> Array:
            with naming("partition", number):
                return (
                    empty if is_empty(part) else self.predict(part).astype(empty.dtype, copy=False)
                )

        chunks = [
            dask.array.from_delayed(
                dask.delayed(predict)(number, part), (count, *targets), meta=empty
            )
            for number, (part, count) in enumerate(zip(*partitions(X), strict=True))
        ]
        return dask.array.concatenate(chunks)


def _code_in(column: Column, value: object) -> int:
    try:
        return column.code_of(value)
    except TypeError:
        raise TypeError(
            f"Column {column.name!r} of X must be one level, not a {type(value).__name__}. "
            "A mapping is one row: for several, pass a frame."
        ) from None


def _add_scores(
    first: tuple[Scores | None, Unseen], second: tuple[Scores | None, Unseen]
) -> tuple[Scores | None, Unseen]:
    return add_present(first[0], second[0]), first[1] + second[1]


def _predict_rows(X: Table, matrix: Floats, backend: Backend) -> Array:
    """`[1, X] @ matrix`, in one read that also checks X. Terms can cancel, so it is in float64."""
    home, xp = X.place, backend.xp
    with home.activate():
        result = home.xp.empty(
            (X.n_rows, matrix.shape[1]), dtype=home.dtype(X.precision), device=home.device
        )

    def predict(rows: slice) -> Array:
        block = xp.astype(
            X.times(rows, matrix, np.float64, backend), backend.dtype(X.precision), copy=False
        )
        # NaN and infinity carry through any coefficient, 0 too.
        is_fine = xp.isfinite(block)
        if X.has_gaps:
            gaps = backend.asarray(X.gaps(rows)[:, None])
            block, is_fine = xp.where(gaps, np.nan, block), is_fine | gaps
        local = block if backend.shares_arrays_with(home) else home.asarray(backend.to_numpy(block))
        with home.activate():
            result[rows, :] = local
        return xp.all(is_fine)

    row_bytes = X.product_row_bytes(matrix.shape[1], backend)
    if not reduce_blocks(
        predict, xp.logical_and, X.n_rows, row_bytes, backend, least_rows=X.least_rows
    ):
        check_finite(X)
        raise ValueError(f"The predictions are too large for {X.precision.__name__}.")
    return result
