"""Intervals for the mean at new rows, and for new observations there."""

import numpy as np

from .._backends import Array, Backend, Block, Shifted
from .._data import (
    SparseTable,
    Table,
    UserData,
    as_weights,
    check_finite,
    check_same_rows,
    reduce_blocks,
)
from .estimate import Estimate
from .summarise import quantile


def predict_interval(
    estimate: Estimate,
    X: Table,
    fits: Array,
    weights: UserData,
    kind: str,
    level: float,
    backend: Backend,
) -> tuple[Array, Array]:
    """The lower and upper ends around `fits`, which is n × k and lies where X does."""
    estimate.refuse_without_leverage("predict_interval")
    if kind not in ("prediction", "mean"):
        raise ValueError(f"kind must be 'prediction' or 'mean', not {kind!r}.")
    if (weights := as_weights(weights, X.n_rows)) is not None:
        check_same_rows([(it.label, it.n_rows, it.index) for it in (X, weights)])
        check_finite(weights, least=0.0)
    xp, home, df = backend.xp, X.place, estimate.df_resid
    coordinates, encoding = estimate.coordinates, estimate.encoding
    unseen = [rows for _, rows in X.rows_with_other_levels(encoding.seen_columns)]
    X = X.with_levels(encoding.layout.columns or ()) if encoding.layout.categories else X
    widths = backend.asarray(quantile(df, level) * estimate.rmse / np.sqrt(df))
    total_weight = float(estimate.digest.weight)
    with home.activate():
        lower = home.xp.empty_like(fits)

    def widen(rows: slice) -> None:
        parts = [X.block(rows, backend)] if isinstance(X, SparseTable) else X.parts(rows, backend)
        offsets = [Shifted(parts, coordinates.centre)]
        u = backend.project(offsets, coordinates.to_u)
        variance = backend.row_dots(u, u)[:, None]
        if kind == "prediction":
            own = 1.0 if weights is None else xp.astype(weights.block(rows, backend), xp.float64)
            variance += total_weight / own
        half = xp.where(xp.isinf(variance), np.inf, xp.sqrt(variance) * widths)
        if not np.isfinite(coordinates.inflation[encoding.is_shown]).all():
            null = coordinates.null_part(backend.form(Block(offsets, []))[0], backend)
            half = xp.where(xp.any(null != 0, axis=1, keepdims=True), np.inf, half)
        for others in unseen:
            is_unseen = np.isin(np.arange(rows.start, rows.stop), others)
            half = xp.where(backend.asarray(is_unseen[:, None]), np.inf, half)
        half = half if backend.shares_arrays_with(home) else home.asarray(backend.to_numpy(half))
        with home.activate():
            half = home.xp.astype(half, fits.dtype, copy=False)
            lower[rows, :] = fits[rows, :] - half
            fits[rows, :] += half

    row_bytes = 16 * (X.n_columns + len(estimate.rmse))
    reduce_blocks(widen, lambda *_: None, X.n_rows, row_bytes, backend)
    return lower, fits
