"""A fitted model's predictions and scores, for any kind of input."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._backends import Array, Backend, Floats, Precision, choose_backend
from .._data import (
    Difference,
    Layout,
    NoWeightError,
    Part,
    Reduction,
    Table,
    add_present,
    as_features,
    as_source,
    check_finite,
    fold_blocks,
    in_library_of,
    is_empty,
    naming,
    partitions,
    row_counts,
)
from .._digest import Digest
from .metrics import Errors, mean_r2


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
        source = as_source(X, y, sample_weight, self.backend, self.layout, owner=self.owner)
        reduction: Reduction[Any, Any] = Reduction(self._errors, add_present)
        if (errors := source.reduce(reduction).value) is None:
            raise NoWeightError("Every sample_weight is zero. At least one must be positive.")
        return float(errors.r2())

    def _errors(self, _: None, part: Part) -> Errors | None:
        matrix = np.vstack([self.intercept, self.coef])
        try:
            return Errors.read(Difference.dataset(part.data, matrix, part.backend), part.backend)
        except NoWeightError:
            return None

    def scores_on(self, digest: Digest) -> tuple[float, float]:
        """R² and the mean squared error."""
        digest = digest.matched_to(self.layout)
        with np.errstate(all="ignore"):
            error, spread = digest.errors(self.coef, self.intercept), digest.y_sd()
            return mean_r2(error, spread), float(np.mean(error**2))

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
    matrix, backend = np.vstack([intercept, coef]), backend.for_size(X.n_values)
    precision: Precision = np.float32 if single and _fits_float32(matrix) else np.float64

    def predict(rows: slice) -> Array:
        block = X.times(rows, matrix, precision, backend)
        block = xp.astype(block, xp.float32 if single else xp.float64, copy=False)
        local = block if backend.name == home.name else home.asarray(backend.to_numpy(block))
        with home.activate():
            result[rows, :] = local
        # NaN and infinity carry through any coefficient, 0 too.
        return xp.all(xp.isfinite(block))

    row_bytes = X.product_row_bytes(len(intercept), backend)
    if not fold_blocks(predict, xp.logical_and, X.n_rows, row_bytes, backend):
        check_finite(X)
        raise ValueError(f"The predictions are too large for {X.precision.__name__}.")
    return result


def _fits_float32(matrix: Floats) -> bool:
    limits = np.finfo(np.float32)
    sizes = np.abs(matrix)
    return bool(((sizes == 0) | ((limits.tiny < sizes) & (sizes < limits.max))).all())
