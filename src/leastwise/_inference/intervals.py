"""Intervals for the mean at new rows, and for new observations there."""

from typing import Any

import numpy as np

from .._backends import Array, Backend
from .._data import Table, as_weights, check_finite, check_same_rows, fold_blocks
from .estimate import Estimate
from .summary import quantile


def predict_interval(
    estimate: Estimate,
    X: Table,
    fits: Array,
    weights: Any,
    kind: str,
    level: float,
    backend: Backend,
) -> tuple[Array, Array]:
    """The lower and upper ends around `fits`, which is n × k and lies where X does."""
    if kind not in ("prediction", "mean"):
        raise ValueError(f"kind must be 'prediction' or 'mean', not {kind!r}.")
    if (weights := as_weights(weights, X.n_rows)) is not None:
        check_same_rows([(it.label, it.n_rows, it.index) for it in (X, weights)])
        check_finite(weights, least=0.0)
    xp, home, df = backend.xp, X.place, estimate.df_resid
    centre, whitener = backend.asarray(estimate.centre), backend.asarray(estimate.whitener)
    widths = backend.asarray(quantile(df, level) * estimate.rmse / np.sqrt(df))
    total_weight = float(estimate.digest.weight)
    with home.activate():
        lower = home.xp.empty_like(fits)

    def widen(rows: slice) -> None:
        offsets = X.block(rows, backend) - centre
        variance = backend.row_squares(backend.multiply(offsets, whitener))[:, None]
        variance += float(estimate.fit_intercept)
        if kind == "prediction":
            own = 1.0 if weights is None else xp.astype(weights.block(rows, backend), xp.float64)
            variance += total_weight / own
        half = xp.where(xp.isinf(variance), np.inf, xp.sqrt(variance) * widths)
        if not estimate.identified.all():
            half = xp.where(estimate.is_estimable(offsets, backend)[:, None], half, np.inf)
        half = half if backend.name == home.name else home.asarray(backend.to_numpy(half))
        with home.activate():
            half = home.xp.astype(half, fits.dtype, copy=False)
            lower[rows, :] = fits[rows, :] - half
            fits[rows, :] += half

    row_bytes = 16 * (X.n_columns + len(estimate.rmse))
    fold_blocks(widen, lambda *_: None, X.n_rows, row_bytes, backend)
    return lower, fits
