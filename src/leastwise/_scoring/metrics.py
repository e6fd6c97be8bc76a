"""Scores of predictions, computed where the predictions lie, in float64."""

from typing import NamedTuple

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from .._backends import Backend, Floats
from .._data import Dataset, UserData, Wanted, as_table, as_weights, warn_caller
from .._digest import Spread, read_spread


class Scores(NamedTuple):
    """All that the scores need from some rows. Those of disjoint rows add."""

    n_rows: int
    spread: Spread
    """Of each target's errors, and then of the targets."""

    @classmethod
    def read(cls, data: Dataset, backend: Backend) -> "Scores":
        """`data.X` holds the errors."""
        return cls(data.n_rows, read_spread(data, backend))

    def __add__(self, other: "Scores") -> "Scores":  # type: ignore[override]
        return Scores(self.n_rows + other.n_rows, self.spread + other.spread)

    def mean_squared_error(self) -> float:
        k = len(self.spread.eps)
        with np.errstate(all="ignore"):
            return float(np.mean(self.spread.mean[:k] ** 2 + self.spread.sd[:k] ** 2))

    def r2(self) -> float:
        if self.n_rows < 2:
            warn_caller(UndefinedMetricWarning("R² needs at least two rows."))
            return float("nan")
        k, mean, sd = len(self.spread.eps), self.spread.mean, self.spread.sd
        return mean_r2(np.hypot(mean[:k], sd[:k]), sd[k:])


def mean_squared_error(
    y_true: UserData, y_pred: UserData, *, sample_weight: UserData = None
) -> float:
    """The weighted mean of `(y_true − y_pred)²`, averaged over the targets.

    Either argument may be a vector or a column, of any real type, on the host or a device.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.mean_squared_error([1, 2], [1, 4])
    2.0
    """
    return _errors(y_true, y_pred, sample_weight).mean_squared_error()


def r2_score(y_true: UserData, y_pred: UserData, *, sample_weight: UserData = None) -> float:
    """The share of `y_true`'s variance that `y_pred` explains, averaged over the targets.

    As in scikit-learn, a constant target scores 1 if it is predicted exactly and 0 if not,
    and a single row scores NaN with a warning.
    """
    return _errors(y_true, y_pred, sample_weight).r2()


def mean_r2(rmse: Floats, y_sd: Floats) -> float:
    with np.errstate(all="ignore"):
        return float(np.mean(np.where(y_sd > 0, 1 - (rmse / y_sd) ** 2, rmse == 0)))


def _errors(y_true: UserData, y_pred: UserData, sample_weight: UserData) -> Scores:
    truth = as_table(y_true, "y_true")
    predictions = as_table(y_pred, "y_pred")
    if truth.names and set(truth.names) == set(predictions.names or ()):
        predictions = as_table(y_pred, "y_pred", Wanted(truth.columns))
    if truth.n_columns != predictions.n_columns:
        raise ValueError(
            f"y_true has {truth.n_columns} target(s), but y_pred has {predictions.n_columns}."
        )
    data = Dataset.of(predictions, truth, as_weights(sample_weight, truth.n_rows))
    return Scores.read(data.errors(None, predictions.home), predictions.home)
