"""One column of a frame, read a block of rows at a time."""

import re
from bisect import bisect_left, bisect_right
from copy import copy
from functools import cached_property
from itertools import accumulate

import narwhals.stable.v2 as nw
import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..._backends import Array, Codes, Flags, Indices, Precision
from ..layout import Column, Level, sorted_levels
from ..text import check_not_identifier, check_spelling, check_text
from .levels import encode
from .table import Rows, UserData, is_plain

_NUMPY_TYPE = re.compile("double|float(32|64)?|u?int(8|16|32|64)", re.IGNORECASE)


class Numbers:
    """A numeric, boolean or decimal column. Missing values become NaN."""

    def __init__(self, native: UserData, library: nw.Implementation, where: str) -> None:
        self._native, self._library, self._where = native, library, where
        self.chunks = _views(native, library)
        self._starts = [0, *accumulate(map(len, self.chunks))]

    @property
    def has_views(self) -> bool:
        return len(self.chunks) == 1

    def read(self, rows: Rows, precision: Precision) -> Array:
        """A column, which is a view where it can be."""
        if self.has_views:
            return self.chunks[0][rows][:, None]
        if self.chunks and isinstance(rows, slice) and rows.step is None:
            starts = self._starts
            numbers = range(bisect_right(starts, rows.start) - 1, bisect_left(starts, rows.stop))
            pieces = [
                self.chunks[n][max(rows.start - starts[n], 0) : rows.stop - starts[n]]
                for n in numbers
            ]
            return (pieces[0] if len(pieces) == 1 else np.concat(pieces))[:, None]
        try:
            return self._converted(rows, precision)[:, None]
        except (TypeError, ValueError, nw.exceptions.NarwhalsError) as error:
            raise ValueError(
                f"{self._where} holds a value that is not a number ({error}). "
                "Convert it to numbers, or give it a categorical type."
            ) from None

    def _converted(self, rows: Rows, precision: Precision) -> Array:
        if self._library.is_pandas_like():
            return self._native.array[rows].to_numpy(precision, na_value=np.nan)
        if isinstance(rows, slice) and rows.step is not None:  # PyArrow's slices take no step
            rows = np.arange(*rows.indices(len(self._native)))
        series = nw.from_native(self._native, series_only=True)[rows]
        return series.cast(nw.Float32 if precision is np.float32 else nw.Float64).to_numpy()


def _views(native: UserData, library: nw.Implementation) -> list[Array]:
    """The column's memory as arrays, or none if that would take a copy.

    Slicing each column of each block through narwhals would take longer than the fit.
    """
    if library.is_cudf():  # this may be a copy, but it stays on the device
        if native.null_count or not isinstance(native.dtype, np.dtype):
            native = native.astype("float64").fillna(np.nan)
        return [native.to_cupy(copy=False)]
    if library.is_pandas_like():
        pieces = [native] if isinstance(native.dtype, np.dtype) else []
    elif library.is_polars():
        is_usable = _NUMPY_TYPE.fullmatch(str(native.dtype)) and not native.null_count()
        pieces = native.get_chunks() if is_usable else []
    else:
        is_usable = _NUMPY_TYPE.fullmatch(str(native.type)) and not native.null_count
        pieces = native.chunks if is_usable else []
    chunks = [piece.to_numpy() for piece in pieces]
    return chunks if all(is_plain(chunk.dtype) for chunk in chunks) else []


def side_by_side(readers: "list[Numbers | Categories]") -> Array | None:
    """The columns as one matrix, if they lie evenly spaced in one array, as they often do."""
    columns = [it.chunks[0] for it in readers if isinstance(it, Numbers) and it.has_views]
    if len(columns) < max(len(readers), 2) or not isinstance(first := columns[0], np.ndarray):
        return None
    if first.base is None or any(column.base is not first.base for column in columns):
        return None
    starts = [column.ctypes.data for column in columns]
    gap = starts[1] - starts[0]
    if not all(
        (column.dtype, column.strides, start) == (first.dtype, first.strides, starts[0] + j * gap)
        for j, (column, start) in enumerate(zip(columns, starts, strict=True))
    ):
        return None
    return as_strided(first, (len(first), len(columns)), (first.strides[0], gap), writeable=False)


class Categories:
    """A column with levels. Its `column` has those of earlier rows, and any that are new."""

    has_views = True

    def __init__(
        self,
        series: "nw.Series[UserData]",
        earlier: Column | None,
        where: str,
        checks_text: bool,
        is_whole: bool,
    ) -> None:
        self._codes, values, is_declared = encode(series)
        own = Column(
            earlier.name if earlier else str(series.name),
            tuple(values) if is_declared else sorted_levels(values),
            is_text=checks_text and series.dtype == nw.String,
        )
        if own.is_text and earlier is None:
            check_text(own.levels or (), where)
            check_not_identifier(own.levels or (), len(series), where, is_whole)
            check_spelling((), own.levels or (), where)
        self.column = earlier.joined(own) if earlier else own
        self.has_gaps = bool(self._codes.min(initial=0) < 0)
        if not self.column.levels:  # every value is missing, and a column needs some level
            self.column = Column(own.name, ("",))
        self._values = values

    @cached_property
    def _recoding(self) -> Indices | None:
        """From the library's codes to ours. A missing value, or a level that we lack, becomes 0."""
        if not self.has_gaps and self.column.levels == tuple(self._values):
            return None
        return np.maximum([*map(self.column.code_of, self._values), 0], 0).astype(np.int32)

    def read(self, rows: Rows, precision: Precision) -> Codes:
        codes = self._codes[rows]
        return Codes(codes if self._recoding is None else self._recoding[codes], self.column.width)

    def gaps(self, rows: Rows) -> Flags:
        return self._codes[rows] < 0

    def other_levels(self, known: Column) -> tuple[tuple[Level, ...], Indices]:
        """Those that some rows have and `known` lacks, and those rows."""
        is_other = np.array([*(known.code_of(value) < 0 for value in self._values), False])
        rows = np.flatnonzero(is_other[self._codes]) if is_other.any() else np.empty(0, np.int64)
        return sorted_levels([self._values[code] for code in np.unique(self._codes[rows])]), rows

    def recoded(self, column: Column) -> "Categories":
        other = copy(self)
        other.column = column
        vars(other).pop("_recoding", None)
        return other
