"""The levels of text and categorical columns."""

from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from ..._backends import Indices
from ..layout import Level
from .table import UserData


class Encoded(NamedTuple):
    codes: Indices
    """Each row's position in `values`, or −1 where it is missing. Of any integer type."""
    values: list[Level]
    is_declared: bool
    """Whether the column's type lists the values, in an order of its own."""


def encode(series: "nw.Series[UserData]") -> Encoded:
    """Each library does this far more quickly than any common route."""
    native, library = series.to_native(), series.implementation
    if library.is_polars():
        declared = series.dtype == nw.Enum
        is_text = declared or series.dtype in (nw.String, nw.Categorical)
        values = native.dtype.categories if declared else native.drop_nulls().unique()
        if is_text:
            polars = library.to_native_namespace()
            codes = native.cast(polars.Enum(values.cast(polars.String))).to_physical()
        else:
            codes = native.replace_strict(
                values, range(len(values)), default=None, return_dtype=int
            )
        codes = codes.cast(int).fill_null(-1) if codes.null_count() else codes
        return _encoded(codes.to_numpy(), values.to_list(), declared)
    if library.is_pyarrow():
        declared = series.dtype == nw.Categorical
        array = (native if declared else native.dictionary_encode()).combine_chunks()
        codes = array.indices.cast("int64").fill_null(-1) if array.null_count else array.indices
        return _encoded(codes.to_numpy(), array.dictionary.to_pylist(), declared)
    if declared := series.dtype in (nw.Categorical, nw.Enum):
        codes, values = native.cat.codes, native.cat.categories
    else:
        codes, values = native.factorize()
    if library.is_cudf():  # which has no `tolist`, and marks a missing code with a null
        codes = codes.astype("int64").fillna(-1).to_numpy() if declared else codes.get()
        return _encoded(codes, values.to_arrow().to_pylist(), declared)
    return _encoded(np.asarray(codes), values.tolist(), declared)


def _encoded(codes: Indices, values: list[Level], is_declared: bool) -> Encoded:
    """Intervals and the like stand as their text, which can be saved."""
    if not set(map(type, values)) <= {str, int, float, bool}:
        values = [it if type(it) in (str, int, float, bool) else str(it) for it in values]
    return Encoded(codes, values, is_declared)
