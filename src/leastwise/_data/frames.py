"""pandas, Polars and PyArrow frames, as tables that are converted a block at a time."""

import sys
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._backends import Array, get_backend
from .layout import Column, Columns, check_has_columns
from .levels import find_levels
from .series import Categories, Numbers, side_by_side
from .table import Rows, Table

_TEXT = (nw.String, nw.Categorical, nw.Enum)


@dataclass(eq=False, kw_only=True)
class FrameTable(Table):
    """`values` pairs each column's reader with the features that it writes."""

    @property
    def _has_views(self) -> bool:
        return all(reader.has_views for reader, _ in self.values)

    def _parts(self, rows: Rows) -> list[Array]:
        parts = (reader.read(rows, self.precision) for reader, _ in self.values)
        return [part for part in parts if part.shape[1]]

    def _read(self, rows: Rows) -> Array:
        n_rows = len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows)
        block = np.empty((n_rows, self.n_columns), self.precision, order="F")
        for reader, features in self.values:
            block[:, features] = reader.read(rows, self.precision)
        return block


def wrap(data: Any) -> Any:
    """A narwhals frame or series, or else `data` as it is."""
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow is not None and isinstance(data, pyarrow.RecordBatch):
        data = pyarrow.Table.from_batches([data])
    elif pyarrow is not None and isinstance(data, pyarrow.Array):
        data = pyarrow.chunked_array([data])
    return nw.from_native(data, allow_series=True, pass_through=True)


def index_of(data: Any) -> Any:
    """The row labels of a pandas object, or None."""
    frame = wrap(data)
    return nw.maybe_get_index(frame) if isinstance(frame, nw.DataFrame | nw.Series) else None


def frame_table(data: Any, label: str, wanted: Columns | None, encode: bool) -> Table | None:
    """The `wanted` columns of a frame, or else all. None if `data` is no frame or series."""
    frame = wrap(data)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{label} is a lazy frame. Collect it, or pass its batches to fit_batches.")
    if not isinstance(frame, nw.DataFrame | nw.Series):
        return None
    flat = isinstance(frame, nw.Series)
    if isinstance(frame, nw.Series):
        frame = frame.alias(label).to_frame()
    present = list(frame.schema.items())
    if flat:
        wanted = None
    if wanted is not None:
        by_name = {str(key): (key, dtype) for key, dtype in present}
        check_has_columns(label, list(by_name), wanted)
        present = [by_name[column.name] for column in wanted]

    columns, readers = [], []
    eps: list[float] = []
    for position, (key, dtype) in enumerate(present):
        where = label if flat else f"Column {key!r} of {label}"
        if wanted is not None:
            column = wanted[position]
        elif encode and not flat and dtype in _TEXT:
            column = Column(str(key), find_levels(frame.get_column(key), where))
        else:
            column = Column(str(key))
        features = slice(len(eps), len(eps) + len(column.feature_names))
        readers.append((_reader(frame, key, dtype, column, where), features))
        eps += [_eps(dtype if column.levels is None else nw.Float64())] * len(column.feature_names)
        columns.append(column)
    matrix = side_by_side([reader for reader, _ in readers])
    return (FrameTable if matrix is None else Table)(
        label=label,
        values=readers if matrix is None else matrix,
        home=get_backend("numpy"),
        n_rows=len(frame),
        precision=np.float32 if set(eps) == {_eps(nw.Float32())} else np.float64,
        eps=np.array(eps),
        flat=flat,
        columns=None if flat else tuple(columns),
        index=nw.maybe_get_index(frame),
    )


def _reader(frame: Any, key: Any, dtype: Any, column: Column, where: str) -> Numbers | Categories:
    if column.levels is not None:
        return Categories(frame.get_column(key), column.levels, where)
    if dtype.is_numeric() or dtype in (nw.Boolean, nw.Object):
        return Numbers(frame, key, dtype, where)
    remedy = "such as days since a start" if dtype.is_temporal() else "or drop it"
    raise ValueError(
        f"{where} must be numeric, but is of type {type(dtype).__name__}. "
        f"Convert it to numbers, {remedy}."
    )


def _eps(dtype: Any) -> float:
    kind = type(dtype).__name__.lower() if dtype.is_float() else "float64"
    return 0.0 if kind == "float16" else float(np.finfo(kind).eps)
