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
        return _average(self.each_mean_squared_error())

    def r2(self) -> float:
        return _average(self.each_r2())

    def each_mean_squared_error(self) -> Floats:
        k = len(self.spread.eps)
        with np.errstate(all="ignore"):
            return self.spread.mean[:k] ** 2 + self.spread.sd[:k] ** 2

    def each_r2(self) -> Floats:
        k, mean, sd = len(self.spread.eps), self.spread.mean, self.spread.sd
        if self.n_rows < 2:
            warn_caller(UndefinedMetricWarning("R² needs at least two rows."))
            return np.full(k, np.nan)
        return _each_r2(np.hypot(mean[:k], sd[:k]), sd[k:])

    def relative_variances(self) -> Floats:
        """Of the targets, in units in which they cannot overflow. All 1 if none varies."""
        sd = self.spread.sd[len(self.spread.eps) :]
        return (sd / sd.max()) ** 2 if sd.any() else np.ones_like(sd)


def mean_squared_error(
    y_true: UserData,
    y_pred: UserData,
    *,
    sample_weight: UserData = None,
    multioutput: UserData = "uniform_average",
) -> float | Floats:
    """The weighted mean of `(y_true − y_pred)²`, averaged over the targets.

    Either argument may be a vector or a column, of any real type, on the host or a device.
    `multioutput` may be a weight for each target, or "raw_values" for a NumPy array of each
    target's score.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.mean_squared_error([1, 2], [1, 4])
    2.0
    """
    return _combined(_errors(y_true, y_pred, sample_weight).each_mean_squared_error(), multioutput)


def r2_score(
    y_true: UserData,
    y_pred: UserData,
    *,
    sample_weight: UserData = None,
    multioutput: UserData = "uniform_average",
) -> float | Floats:
    """The share of `y_true`'s variance that `y_pred` explains, averaged over the targets.

    As in scikit-learn, a constant target scores 1 if it is predicted exactly and 0 if not,
    and a single row scores NaN with a warning. `multioutput` is as for `mean_squared_error`, or
    "variance_weighted".
    """
    scores = _errors(y_true, y_pred, sample_weight)
    if isinstance(multioutput, str) and multioutput == "variance_weighted":
        multioutput = scores.relative_variances()
    return _combined(scores.each_r2(), multioutput)


def mean_r2(rmse: Floats, y_sd: Floats) -> float:
    return _average(_each_r2(rmse, y_sd))


def _each_r2(rmse: Floats, y_sd: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(y_sd > 0, 1 - (rmse / y_sd) ** 2, rmse == 0)


def _average(scores: Floats) -> float:
    return sum(scores.tolist(), 0.0) / len(scores)


def _combined(scores: Floats, multioutput: UserData) -> float | Floats:
    if multioutput is None or isinstance(multioutput, str):
        if multioutput not in (None, "uniform_average", "raw_values"):
            raise ValueError(
                "multioutput must be 'uniform_average', 'raw_values', a weight for each target "
                f"or, for R², 'variance_weighted', not {multioutput!r}."
            )
        return scores if multioutput == "raw_values" else _average(scores)
    table = as_table(multioutput, "multioutput")
    weights = table.host_rows(slice(0, table.n_rows)).ravel()
    if len(weights) != len(scores) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise ValueError(
            f"multioutput must have a finite weight of at least 0 for each of the {len(scores)} "
            f"target(s), and not all 0, but is {weights.tolist()}."
        )
    return float(np.average(scores[weights > 0], weights=weights[weights > 0]))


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
