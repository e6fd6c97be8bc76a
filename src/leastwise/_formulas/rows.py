"""The rows on which formulaic computes terms: the same pandas frame, from any library."""

from collections.abc import Collection, Sequence
from typing import TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from .._backends import Flags
from .._data import UserData, encode_labels

Frame: TypeAlias = UserData
"""One of narwhals'."""


def complete_rows(frame: Frame, names: Sequence[str], weight: str | None = None) -> Flags:
    """Those with a value in each of these columns, and a weight that is not 0."""
    is_complete = np.ones(len(frame), bool)
    for series in map(frame.get_column, names):
        is_complete &= ~series.is_null().to_numpy()
        if series.dtype.is_float() or series.name == weight:
            values = series.cast(nw.Float64).to_numpy().astype(float, copy=False)
            is_complete &= ~np.isnan(values) & ((values != 0) | (series.name != weight))
    return is_complete


def as_pandas(frame: Frame, names: Sequence[str], rows: Flags, labels: Collection[str]) -> UserData:
    """Numbers become float64, in which no product wraps around, unless they are also `labels`.

    A category has only the levels of these rows, in the order that the estimators give them.
    """
    import pandas as pd

    columns = {}
    for name in names:
        series = frame.get_column(name)
        series = series if rows.all() else series[np.flatnonzero(rows)]
        if series.dtype in (nw.String, nw.Categorical, nw.Enum):
            codes, levels = encode_labels(series, name)[0]
            columns[name] = pd.Categorical.from_codes(codes, levels).remove_unused_categories()
        elif series.dtype.is_numeric():
            is_label = name in labels and series.dtype.is_integer()
            columns[name] = series.cast(nw.Int64 if is_label else nw.Float64).to_numpy()
        else:
            columns[name] = series.to_numpy()
    return pd.DataFrame(columns, index=range(np.count_nonzero(rows)), copy=False)


def is_rounded_to_float32(series: UserData) -> bool:
    """Whole numbers count as exact."""
    return series.dtype == nw.Float32 and bool(np.any(series.to_numpy() % 1 > 0))


def as_text(series: UserData) -> UserData:
    """So that equal numbers read the same, whatever their type."""
    if not series.dtype.is_float():
        return series.cast(nw.String)
    return series.fill_nan(None).cast(nw.String).str.replace(r"\.0$", "").str.replace("^-0$", "0")
