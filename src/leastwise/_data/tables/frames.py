"""pandas, Polars, PyArrow and cuDF frames as tables."""

import re
import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from ..._backends import Array, Codes, Flags, Indices, Sparse, get_backend
from ..layout import Column, Columns, check_has_columns, spans
from .series import Categories, Numbers, side_by_side
from .table import ArrayTable, Rows, Table, UserData, count_rows, eps_of, is_plain

_TEXT = (nw.String, nw.Categorical, nw.Enum)
_NO_FRAMES = (np.ndarray, list, tuple, str, scipy.sparse.sparray, scipy.sparse.spmatrix)
# The names under which pandas and Dask save a frame's row labels.
_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


class Wanted(NamedTuple):
    """How to read a frame."""

    columns: Columns | None = None
    """By default all."""
    encode: bool = False
    """Whether text that `columns` does not describe is a category, or else an error."""
    checks_text: bool = True
    has_gaps: bool = False
    categories: tuple[str, ...] = ()
    """Columns to encode even if they hold numbers."""
    is_whole: bool = True
    """Whether these are all the rows."""


@dataclass(frozen=True)
class NoColumns:
    """A frame's rows without its columns, which some libraries cannot hold."""

    frame: "nw.DataFrame[UserData]"

    def __len__(self) -> int:
        return len(self.frame)


@dataclass(eq=False, kw_only=True)
class FrameTable(Table):
    readers: list[Numbers | Categories]

    @cached_property
    def has_views(self) -> bool:
        return all(reader.has_views for reader in self.readers)

    @property
    def n_stored(self) -> float:
        return len(self.readers)

    def stored(self, rows: Rows) -> list[Array | Codes | Sparse]:
        with self.home.activate():
            parts: list[Array] = [reader.read(rows, self.precision) for reader in self.readers]
        return parts or [np.empty((count_rows(rows, self.n_rows), 0))]

    def gaps(self, rows: Rows) -> Flags:
        marks = super().gaps(rows)
        for reader in self.readers:
            if isinstance(reader, Categories) and reader.has_gaps:
                marks |= reader.gaps(rows)
        return marks

    def rows_with_other_levels(self, known: Columns) -> Iterator[tuple[Column, Indices]]:
        for reader, column in zip(self.readers, known, strict=False):
            if isinstance(reader, Categories) and reader.column is not column:
                levels, rows = reader.other_levels(column)
                if len(rows):
                    yield Column(column.name, levels), rows

    def with_levels(self, known: Columns) -> Table:
        pairs = list(zip(self.readers, known, strict=True))
        readers = [it.recoded(column) if isinstance(it, Categories) else it for it, column in pairs]
        eps = [
            [0.0] * column.width if column.levels else [self.eps[span.start]]
            for column, span in zip(known, spans(self.columns or ()), strict=True)
        ]
        return replace(self, readers=readers, columns=known, eps=np.concat(eps))


def wrap(data: UserData) -> UserData:
    """A narwhals frame or series, or else `data` as it is."""
    # narwhals takes long to find that it does not know a type.
    if isinstance(data, _NO_FRAMES) or hasattr(data, "__dask_graph__"):
        return data
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow is not None and isinstance(data, pyarrow.RecordBatch):
        data = pyarrow.Table.from_batches([data])
    elif pyarrow is not None and isinstance(data, pyarrow.Array):
        data = pyarrow.chunked_array([data])
    return nw.from_native(data, allow_series=True, pass_through=True)


def select_columns(frame: UserData, columns: list[UserData]) -> UserData:
    """A frame of no columns would lose its number of rows, so it is kept beside the whole."""
    if not isinstance(frame, nw.DataFrame):
        return frame[columns]
    if not columns:
        return NoColumns(frame)
    native = frame.to_native()
    return native[columns] if frame.implementation.is_pandas_like() else frame[:, columns]


def index_of(data: UserData) -> UserData:
    """The row labels of a pandas object, or None."""
    frame = wrap(data)
    return nw.maybe_get_index(frame) if isinstance(frame, nw.DataFrame | nw.Series) else None


def frame_table(
    data: "nw.DataFrame[UserData] | nw.Series[UserData]", label: str, wanted: Wanted
) -> Table:
    flat, library = isinstance(data, nw.Series), data.implementation
    present: list[tuple[str, UserData, Column | None]]
    if isinstance(data, nw.Series):
        present = [(label, data.to_native(), None)]
    else:
        present = _picked(data, label, wanted.columns)
    columns, readers, eps = [], list[Numbers | Categories](), list[float]()
    for name, native, earlier in present:
        where, kind = label if flat else f"Column {name!r} of {label}", _kind_of(native, library)
        is_new_text = earlier is None and wanted.encode and not flat and kind in _TEXT
        if (
            is_new_text
            or name in wanted.categories
            or (earlier is not None and earlier.levels is not None)
        ):
            readers.append(reader := _categories(native, earlier, where, wanted))
            columns.append(replace(reader.column, name=name) if earlier is None else reader.column)
            eps += [0.0] * reader.column.width
        else:
            _check_numeric(kind, where, earlier is not None)
            readers.append(Numbers(native, library, where))
            columns.append(earlier or Column(name))
            eps.append(eps_of(str(kind).lower()))
    shared: dict[str, UserData] = {
        "label": label,
        "home": get_backend("cupy" if library.is_cudf() else "numpy"),
        "n_rows": len(data),
        "precision": np.float32 if set(eps) == {eps_of("float32")} else np.float64,
        "eps": np.array(eps),
        "flat": flat,
        "columns": None if flat else tuple(columns),
        "index": nw.maybe_get_index(data),
        "has_gaps": wanted.has_gaps,
        "name": own if isinstance(own := _only_name(data), str) and own else None,
    }
    if (matrix := side_by_side(readers)) is not None:
        return ArrayTable(**shared, values=matrix)
    return FrameTable(**shared, readers=readers)


def _only_name(data: UserData) -> object:
    return data.name if isinstance(data, nw.Series) else data.shape[1] == 1 and data.columns[0]


def _categories(native: UserData, earlier: Column | None, where: str, wanted: Wanted) -> Categories:
    series = nw.from_native(native, series_only=True)
    reader = Categories(series, earlier, where, wanted.checks_text, wanted.is_whole)
    if reader.has_gaps and not wanted.has_gaps:
        raise ValueError(
            f"{where} has a missing value, first in row {reader.gaps(slice(None)).argmax()} "
            "(counting from 0). Fit with missing='drop' to leave such rows out, or fill them with "
            "a level such as 'unknown'."
        )
    return reader


def _picked(
    frame: "nw.DataFrame[UserData]", label: str, wanted: Columns | None
) -> list[tuple[str, UserData, Column | None]]:
    """Each column's name, its series in its own library, and what earlier rows said of it."""
    keys, native = dict[str, object](), frame.to_native()
    for key in frame.columns:
        name = str(key)
        if (first := keys.setdefault(unicodedata.normalize("NFC", name), key)) is not key:
            raise ValueError(
                f"{label} has the columns {first!r} and {key!r}, which print alike. Rename one."
            )
    keys = {str(key): key for key in keys.values()}
    if wanted is None:
        return [
            (name, native[key], None) for name, key in keys.items() if not _INDEX.fullmatch(name)
        ]
    check_has_columns(label, list(keys), [column.name for column in wanted])
    return [(column.name, native[keys[column.name]], column) for column in wanted]


def _kind_of(native: UserData, library: nw.Implementation) -> nw.dtypes.DType:
    if library.is_pandas():  # this is quicker than narwhals, and knows sparse columns
        dtype = native.dtype.subtype if hasattr(native.dtype, "fill_value") else native.dtype
        if isinstance(dtype, np.dtype) and is_plain(dtype):
            return nw.Float32() if dtype.char == "f" else nw.Float64()
    kind: nw.dtypes.DType = nw.from_native(native, series_only=True).dtype
    return kind


def _check_numeric(kind: nw.dtypes.DType, where: str, was_numeric: bool) -> None:
    if was_numeric and kind in _TEXT:
        raise ValueError(
            f"{where} must be numeric, but is text. The first rows had numbers there, or only "
            "missing values. If it is a category, give it a text type as you read the file."
        )
    if not (kind.is_numeric() or kind in (nw.Boolean, nw.Object)):
        remedy = "such as days since a start" if kind.is_temporal() else "or drop it"
        raise ValueError(
            f"{where} must be numeric, but is of type {type(kind).__name__}. "
            f"Convert it to numbers, {remedy}."
        )
