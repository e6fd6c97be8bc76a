"""Scores of predictions, computed where the predictions lie, in float64."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from .._backends import Array, Floats
from .._data import Dataset, add_up, as_table, as_weights, fold_blocks, warn_caller


def mean_squared_error(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The weighted mean of `(y_true − y_pred)²`, averaged over the targets.

    Either argument may be a vector or a column, of any real type, on the host or a device.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.mean_squared_error([1, 2], [1, 4])
    2.0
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
        warn_caller(UndefinedMetricWarning("R² needs at least two rows."))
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
    sizes: Array
    """Of the distances and of the errors."""


def _mean_squares(data: Dataset) -> tuple[Floats, Floats]:
    """Each target's variance and mean squared error, and the roots of the units they are in."""
    backend, xp = data.X.home, data.X.home.xp
    row, heaviest = data.heaviest_row()

    def totals(squares: bool, mean: Array, units: Array, rows: slice) -> _Totals:
        truth = xp.astype(data.Y.block(rows, backend), xp.float64, copy=False)
        parts = [truth - anchor, truth - data.X.block(rows, backend)]
        if mean is not None:
            parts = [(parts[0] - mean) / units[0, :], parts[1] / units[1, :]]
        if data.weights is None:
            shares, negatives, weighted = xp.ones_like(truth[:, :1]), 0, parts
        else:
            shares = xp.astype(data.weights.block(rows, backend), xp.float64) / heaviest
            negatives, weighted = xp.count_nonzero(shares < 0), [shares * part for part in parts]
        if squares:
            sizes = list(map(backend.dots, weighted, parts))
        else:
            sizes = [backend.dots(shares, xp.abs(part)) for part in parts]
        return _Totals(xp.sum(shares), negatives, backend.dots(shares, parts[0]), xp.stack(sizes))

    def means(squares: bool, mean: Array = None, units: Array = None) -> tuple[Floats, Floats]:
        work = partial(totals, squares, mean, units)
        # The work holds about this many copies of a block, which should fit the cache together.
        total = fold_blocks(work, add_up, data.n_rows, 4 * 8 * data.n_columns, backend)
        if total.negatives:
            data.check_values()
        found = backend.to_numpy(xp.concat([total.distance[None, :], total.sizes]) / total.weight)
        return found[0], found[1:]

    with backend.activate():
        # Distances from one of the rows are exactly 0 for a constant target.
        anchor = backend.asarray(data.Y.host_rows(slice(row, row + 1))[0])
        offset, sizes = means(squares=True)
        if np.all((sizes > 1e-250) & (sizes < 1e250) & (offset**2 < 0.99 * sizes[0])):
            return np.stack([sizes[0] - offset**2, sizes[1]]), np.ones_like(sizes)

        # Otherwise find the mean, and units in which the squares cannot overflow.
        offset, sizes = means(squares=False)
        if not np.isfinite(sizes).all():
            data.check_values()
            raise ValueError("y_true and y_pred are too large to add up in float64.")
        host_units = np.ldexp(0.5, np.frexp(sizes)[1])  # powers of two scale without rounding
        return means(True, backend.asarray(offset), backend.asarray(host_units))[1], host_units
