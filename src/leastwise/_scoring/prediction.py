"""A fitted model's predictions and scores, for any kind of input."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._backends import Array, Backend, Floats, choose_backend
from .._data import (
    Dataset,
    Layout,
    NoWeightError,
    Part,
    Reduction,
    Table,
    add_present,
    as_dataset,
    as_features,
    as_source,
    as_table,
    check_finite,
    fold_blocks,
    in_library_of,
    is_dask,
    is_empty,
    naming,
    partitions,
    row_counts,
)
from .._digest import Digest, Spread, read_spread
from .metrics import mean_r2, score_tables


@dataclass(frozen=True, eq=False)
class Predictor:
    """All of a model that predicting needs, which is all that goes to Dask's workers."""

    coef: Floats
    """p × k."""
    intercept: Floats
    layout: Layout
    backend: str
    owner: str

    def predict(self, X: Any) -> Array:
        return self.shaped(self.rows(as_features(X, self.layout, self.owner)), X)

    def shaped(self, result: Array, X: Any) -> Array:
        """An n × k result, in the shape that y had and the library of X."""
        return in_library_of(X, result[:, 0] if self.layout.flat else result)

    def predict_lazily(self, X: Any) -> Array:
        """A Dask array with a chunk for each partition of X."""
        import dask.array

        is_array = hasattr(X, "chunks")
        single = all(dtype == np.float32 for dtype in ([X.dtype] if is_array else X.dtypes))
        targets = () if self.layout.flat else (self.layout.n_targets,)
        like = X._meta if is_array else np.empty(0)
        empty = np.empty_like(like, np.float32 if single else np.float64, shape=(0, *targets))

        def predict(number: int, part: Any) -> Array:
            with naming("partition", number):
                return (
                    empty if is_empty(part) else self.predict(part).astype(empty.dtype, copy=False)
                )

        chunks = [
            dask.array.from_delayed(
                dask.delayed(predict)(number, part), (count, *targets), meta=empty
            )
            for number, (part, count) in enumerate(zip(partitions(X), row_counts(X), strict=True))
        ]
        return dask.array.concatenate(chunks)

    def score(self, X: Any, y: Any, sample_weight: Any) -> float:
        if not is_dask(X):
            data = as_dataset(X, y, sample_weight, self.layout, self.owner)
            return score_tables(Dataset(as_table(self.rows(data.X), "X"), data.Y, data.weights))
        reduction: Reduction[Any, Any] = Reduction(self._spread_of_errors, add_present)
        spread = as_source(X, y, sample_weight, self.backend, self.layout).reduce(reduction).value
        if spread is None:
            raise NoWeightError("Every sample_weight is zero. At least one must be positive.")
        k = self.layout.n_targets
        with np.errstate(all="ignore"):
            error, y_sd = np.hypot(spread.mean[:k], spread.sd[:k]), spread.sd[k:]
            return mean_r2((error / y_sd) ** 2, y_sd, error)

    def _spread_of_errors(self, _: None, part: Part) -> Spread | None:
        """Of the errors and of y, side by side."""
        data, home = part.data, part.data.X.place
        check_finite(data.Y)
        errors = self.rows(data.X) - data.Y.block(slice(0, data.n_rows), home)
        try:
            return read_spread(Dataset(as_table(errors, "X"), data.Y, data.weights), home)
        except NoWeightError:
            return None

    def scores_on(self, digest: Digest) -> tuple[float, float]:
        """R² and the mean squared error."""
        digest = digest.matched_to(self.layout)
        with np.errstate(all="ignore"):
            error, spread = digest.errors(self.coef, self.intercept), digest.y_sd()
            return mean_r2((error / spread) ** 2, spread, error), float(np.mean(error**2))

    def rows(self, X: Table) -> Array:
        # No second warning of a fallback: `fit` gave one, or the model came from another machine.
        backend, _ = choose_backend(self.backend, X.place)
        return _predict_rows(X, self.coef, self.intercept, backend)


def _predict_rows(X: Table, coef: Floats, intercept: Floats, backend: Backend) -> Array:
    """Predictions of shape (n, k), where X lies and in its float type, in one checking read."""
    home, xp, single = X.place, backend.xp, X.precision is np.float32
    with home.activate():
        dtype = home.xp.float32 if single else home.xp.float64
        result = home.xp.empty((X.n_rows, coef.shape[1]), dtype=dtype, device=home.device)
    precision = np.float32 if single and _fits_float32(coef, intercept) else np.float64
    matrix, constant = (backend.asarray(part.astype(precision)) for part in (coef, intercept))

    def predict(rows: slice) -> Array:
        block = X.times(rows, matrix, backend)
        block += constant
        block = xp.astype(block, xp.float32 if single else xp.float64, copy=False)
        local = block if backend.name == home.name else home.asarray(backend.to_numpy(block))
        with home.activate():
            result[rows, :] = local
        # NaN and infinity carry through any coefficient, 0 too.
        return xp.all(xp.isfinite(block))

    if not fold_blocks(
        predict, xp.logical_and, X.n_rows, X.stored_row_bytes + 8 * len(intercept), backend
    ):
        check_finite(X)
        raise ValueError(f"The predictions are too large for {X.precision.__name__}.")
    return result


def _fits_float32(coef: Floats, intercept: Floats) -> bool:
    limits = np.finfo(np.float32)
    sizes = np.abs(np.concat([coef, intercept], axis=None))
    return bool(((sizes == 0) | ((limits.tiny < sizes) & (sizes < limits.max))).all())
