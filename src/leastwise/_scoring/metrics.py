"""Scores of predictions, computed where the predictions lie, in float64."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from .._backends import Array, Floats
from .._data import Dataset, add_up, as_table, as_weights, fold_blocks


def mean_squared_error(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The weighted mean of `(y_true − y_pred)²`, averaged over the targets.

    Either argument may be a vector or a column, of any real type, on the host or a device.
    """
    (_, error), (_, unit) = _mean_squares(_pair(y_true, y_pred, sample_weight))
    with np.errstate(all="ignore"):
        return float(np.mean(error * unit * unit))


def r2_score(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The share of `y_true`'s variance that `y_pred` explains, averaged over the targets.

    As in scikit-learn, a constant target scores 1 if it is predicted exactly and 0 if not,
    and a single row scores NaN with a warning.
    """
    return score_tables(_pair(y_true, y_pred, sample_weight))


def score_tables(data: Dataset) -> float:
    """R² of the predictions `data.X`."""
    (variance, error), (variance_unit, error_unit) = _mean_squares(data)
    if data.n_rows < 2:
        warnings.warn("R² needs at least two rows.", UndefinedMetricWarning, stacklevel=3)
        return float("nan")
    with np.errstate(all="ignore"):
        return mean_r2(error / variance * (error_unit / variance_unit) ** 2, variance, error)


def mean_r2(unexplained: Floats, spread: Floats, error: Floats) -> float:
    return float(np.mean(np.where(spread > 0, 1 - unexplained, error == 0)))


def _pair(y_true: Any, y_pred: Any, sample_weight: Any) -> Dataset:
    truth = as_table(y_true, "y_true")
    predictions = as_table(y_pred, "y_pred")
    if truth.names and set(truth.names) == set(predictions.names or ()):
        predictions = as_table(y_pred, "y_pred", columns=truth.columns)
    if truth.n_columns != predictions.n_columns:
        raise ValueError(
            f"y_true has {truth.n_columns} target(s), but y_pred has {predictions.n_columns}."
        )
    return Dataset(predictions, truth, as_weights(sample_weight, truth.n_rows))


class _Totals(NamedTuple):
    weight: Array
    negatives: Array
    distance: Array
    size: Array


def _mean_squares(data: Dataset) -> tuple[Floats, Floats]:
    """Each target's variance and mean squared error, and the roots of the units they are in.

    A first read finds the mean, and units in which the second read's squares cannot overflow.
    """
    backend, xp = data.X.home, data.X.home.xp
    row, heaviest = data.heaviest_row()
    # Distances from one of the rows are exactly 0 for a constant target.
    anchor = backend.asarray(data.Y.host_rows(slice(row, row + 1))[0])

    def read(rows: slice) -> tuple[Array, Array, Array]:
        truth = xp.astype(data.Y.block(rows, backend), xp.float64, copy=False)
        if data.weights is None:
            shares = xp.ones_like(truth[:, :1])
        else:
            shares = xp.astype(data.weights.block(rows, backend), xp.float64) / heaviest
        return shares, truth - anchor, truth - data.X.block(rows, backend)

    def totals(rows: slice) -> _Totals:
        shares, distance, error = read(rows)
        sizes = [backend.dots(shares, xp.abs(part)) for part in (distance, error)]
        return _Totals(
            xp.sum(shares),
            xp.count_nonzero(shares < 0),
            backend.dots(shares, distance),
            xp.stack(sizes),
        )

    def squares(rows: slice) -> Array:
        shares, distance, error = read(rows)
        distance -= mean
        parts = (distance / units[0, :], error / units[1, :])
        return xp.stack([backend.dots(shares * part, part) for part in parts])

    # The work holds about this many copies of a block, which should fit the cache together.
    layout = (data.n_rows, 6 * 8 * data.n_columns, backend)
    with backend.activate():
        total = fold_blocks(totals, add_up, *layout)
        if total.negatives or not xp.all(xp.isfinite(total.size)):
            data.check_values()
            raise ValueError("y_true and y_pred are too large to add up in float64.")
        mean = total.distance / total.weight
        # Powers of two scale without rounding.
        host_units = np.ldexp(0.5, np.frexp(backend.to_numpy(total.size))[1])
        units = backend.asarray(host_units)
        scaled = fold_blocks(squares, xp.add, *layout)
        return backend.to_numpy(scaled / total.weight), host_units
