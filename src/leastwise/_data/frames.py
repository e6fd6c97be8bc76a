"""Numeric data frames and series, as NumPy arrays with their column names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._backends import Floats
from .table import list_columns


@dataclass(frozen=True, eq=False)
class FrameContents:
    values: NDArray[Any]
    eps: Floats
    names: tuple[str, ...] | None
    index: Any


def read_frame(data: Any, label: str, columns: Sequence[str] | None) -> FrameContents | None:
    """The contents of a frame or series, or None if `data` is neither."""
    frame = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{label} is a lazy frame. Collect it first.")
    flat = isinstance(frame, nw.Series)
    if flat:
        frame = frame.alias(label).to_frame()
    if not isinstance(frame, nw.DataFrame):
        return None
    # pandas numbers the columns of a frame that was given no names.
    named = not flat and any(isinstance(name, str) for name in frame.columns)
    if named and columns is not None:
        frame = _match_columns(frame, columns, label)
    dtypes = frame.schema.dtypes()
    names = tuple(map(str, frame.columns)) if named else None
    values = _to_floats(frame, label, names)
    eps = np.array([_eps(dtype) for dtype in dtypes])
    return FrameContents(values[:, 0] if flat else values, eps, names, index_of(data))


def index_of(data: Any) -> Any:
    """The row labels of a pandas object, or None."""
    frame = nw.from_native(data, allow_series=True, pass_through=True)
    return nw.maybe_get_index(frame) if isinstance(frame, nw.DataFrame | nw.Series) else None


def _match_columns(frame: Any, columns: Sequence[str], label: str) -> Any:
    positions = {str(name): j for j, name in enumerate(frame.columns)}
    if missing := [j for j, name in enumerate(columns) if name not in positions]:
        raise ValueError(f"{label} lacks {list_columns(missing, columns)}.")
    return frame if list(positions) == list(columns) else frame[:, [positions[c] for c in columns]]


def _to_floats(frame: Any, label: str, names: Sequence[str] | None) -> NDArray[Any]:
    dtypes = frame.schema.dtypes()
    for j, dtype in enumerate(dtypes):
        if not (dtype.is_numeric() or dtype == nw.Boolean):
            raise ValueError(
                f"{label} must be numeric, but {list_columns([j], names)} is of type "
                f"{dtype.base_type().__name__}. Drop it, convert it to numbers, "
                "or encode it with OneHotEncoder."
            )
    if not dtypes:
        return np.empty((len(frame), 0))
    if set(dtypes) not in ({nw.Float32()}, {nw.Float64()}):
        frame = frame.select(nw.all().cast(nw.Float64))
    values: NDArray[Any] = frame.to_numpy()
    return values


def _eps(dtype: Any) -> float:
    return float(np.finfo(type(dtype).__name__.lower() if dtype.is_float() else "float64").eps)
