"""One column of a frame, read a block of rows at a time as its features."""

from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from .._backends import Precision
from .layout import Level
from .table import Rows, is_plain


class Numbers:
    """A numeric, boolean or decimal column. Missing values become NaN."""

    def __init__(self, frame: Any, key: Any, dtype: Any, where: str) -> None:
        self._frame, self._key, self._where = frame, key, where
        in_numpy = dtype.is_float() or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128))
        views = _views(frame, key) if in_numpy else []
        self._chunks = views if all(is_plain(view.dtype) for view in views) else []
        self._starts = [0, *accumulate(map(len, self._chunks))]

    @property
    def has_views(self) -> bool:
        return len(self._chunks) == 1

    def read(self, rows: Rows, precision: Precision) -> NDArray[Any]:
        """A column, which is a view where it can be."""
        if len(self._chunks) == 1:
            return self._chunks[0][rows][:, None]
        if self._chunks and isinstance(rows, slice) and rows.step is None:
            starts = self._starts
            numbers = range(bisect_right(starts, rows.start) - 1, bisect_left(starts, rows.stop))
            pieces = [
                self._chunks[n][max(rows.start - starts[n], 0) : rows.stop - starts[n]]
                for n in numbers
            ]
            return (pieces[0] if len(pieces) == 1 else np.concat(pieces))[:, None]
        try:
            values = self._frame.get_column(self._key)[rows].cast(nw.Float64).to_numpy()
            return np.asarray(values, precision)[:, None]
        except (TypeError, ValueError, nw.exceptions.NarwhalsError) as error:
            raise ValueError(
                f"{self._where} holds a value that is not a number ({error}). "
                "Convert it to numbers, or drop it."
            ) from None


def side_by_side(readers: list[Any]) -> NDArray[Any] | None:
    """The columns as one matrix, if they lie evenly spaced in one array, as they often do."""
    if not all(isinstance(reader, Numbers) and len(reader._chunks) == 1 for reader in readers):
        return None
    columns = [reader._chunks[0] for reader in readers]
    if len(columns) < 2 or (first := columns[0]).base is None or first.dtype.kind != "f":
        return None
    starts = [column.__array_interface__["data"][0] for column in columns]
    gap = starts[1] - starts[0]
    if not all(
        column.base is first.base
        and (column.dtype, column.strides, start)
        == (first.dtype, first.strides, starts[0] + j * gap)
        for j, (column, start) in enumerate(zip(columns, starts, strict=True))
    ):
        return None
    return as_strided(first, (len(first), len(columns)), (first.strides[0], gap), writeable=False)


def _views(frame: Any, key: Any) -> list[NDArray[Any]]:
    """The column's memory as NumPy arrays, or none if that would take a copy.

    Slicing each column of each block through narwhals would take longer than the fit.
    """
    native, library = frame.to_native()[key], frame.implementation
    if library.is_pandas() and isinstance(native.dtype, np.dtype):
        return [native.to_numpy()]
    if library.is_polars() and not native.null_count():
        return [chunk.to_numpy() for chunk in native.get_chunks()]
    if library.is_pyarrow() and not native.null_count:
        return [chunk.to_numpy() for chunk in native.chunks]
    return []


class _Codes(dict[Any, int]):
    """Each level's position. A value is also matched by its text, and is otherwise −1."""

    def __missing__(self, value: Any) -> int:
        return self.get(str(value), -1)


class Categories:
    """A column with levels, as a 0/1 feature for each but the first."""

    has_views = False

    def __init__(self, series: Any, levels: tuple[Level, ...], where: str) -> None:
        self._series, self._where, self._n_levels = series, where, len(levels)
        self._codes = _Codes({str(level): code for code, level in enumerate(levels)})
        self._codes.update({level: code for code, level in enumerate(levels)})
        self._stored, self._recoding = None, np.empty(0, np.int64)
        if series.dtype == nw.Categorical and series.implementation.is_pandas():
            stored = series.to_native().array
            self._stored = stored.codes  # −1 where missing
            self._recoding = np.array([*map(self._codes.__getitem__, stored.categories), -1])

    def read(self, rows: Rows, precision: Precision) -> NDArray[Any]:
        if self._stored is not None:
            codes, n_missing = self._recoding[self._stored[rows]], 0
        else:
            part = self._series[rows]
            codes = np.fromiter(map(self._codes.__getitem__, part.to_list()), np.int64, len(part))
            n_missing = part.null_count()
        if codes.min() < 0 or n_missing:
            self._refuse()
        return np.asarray(np.equal.outer(np.arange(1, self._n_levels), codes).T)

    def _refuse(self) -> None:
        """Rows are read in any order, so look through the column for its first fault."""
        series = self._series
        if series.null_count():
            raise ValueError(
                f"{self._where} has a missing value, first in row {series.is_null().arg_true()[0]} "
                "(counting from 0). Drop such rows, or fill them with a level such as 'unknown'."
            )
        distinct = series.unique(maintain_order=True).to_list()
        unseen = next(value for value in distinct if self._codes[value] < 0)
        raise ValueError(
            f"{self._where} has the unseen level {unseen!r}. Levels are fixed by the first rows "
            "that are fitted: to allow more, declare them as the column's categories there."
        )
