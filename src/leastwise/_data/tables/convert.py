"""Turn arrays, lists and frames into tables, refusing what would be misread."""

import os
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType

import array_api_compat
import narwhals.stable.v2 as nw
import numpy as np

from ..._backends import Array, Backend, BackendUnavailableError, adopt, get_backend
from ..words import type_name
from .frames import NoColumns, Wanted, frame_table, wrap
from .sparse import is_sparse, sparse_table
from .table import ArrayTable, SlicedTable, Table, UserData, eps_of

_NOT_NUMBERS = {
    **dict.fromkeys("SUT", "text. Convert it to numbers, or pass a frame to have it encoded"),
    "M": "dates. Convert them to numbers, such as days since a start",
    "m": "durations. Convert them to numbers, such as seconds",
    "V": "records. Pass a plain array, or a data frame",
}


def as_table(data: UserData, label: str, wanted: Wanted = Wanted()) -> Table:  # noqa: B008
    """Wrap `data`, without copying an array or a frame."""
    if isinstance(data, NoColumns):
        return frame_table(data.frame, label, wanted._replace(columns=wanted.columns or ()))
    if isinstance(frame := wrap(data), nw.DataFrame | nw.Series):
        return frame_table(frame, label, wanted)
    if not isinstance(data, np.ndarray) and is_sparse(data):
        _check_real(data.dtype, np, label)
        table: Table = sparse_table(data, label)
        table.has_gaps = wanted.has_gaps
        return table
    is_sliced = (
        hasattr(data, "chunks")
        and isinstance(getattr(data, "dtype", None), np.dtype)
        and not hasattr(data, "__dask_graph__")
    )
    values, home = (data, get_backend("numpy")) if is_sliced else _locate(data, label)
    xp, shape = home.xp, values.shape
    _check_real(values.dtype, xp, label)
    if len(shape) not in (1, 2):
        raise ValueError(f"{label} must have one or two dimensions, but has shape {shape}.")
    flat, is_single = len(shape) == 1, values.dtype == xp.float32
    eps = eps_of(values.dtype.type.__name__ if home.xp is np else str(values.dtype))
    table = (SlicedTable if is_sliced else ArrayTable)(
        label=label,
        values=values[:, None] if flat and not is_sliced else values,
        home=home,
        n_rows=int(shape[0]),
        precision=np.float32 if is_single else np.float64,
        eps=np.full(1 if flat else shape[1], eps),
        flat=flat,
        has_gaps=wanted.has_gaps,
    )
    _check_not_masked(data, table)
    return table


def as_scalar(value: object) -> object:
    """The number in an array of no dimensions, of any library. Anything else stays as it is."""
    if getattr(value, "shape", None) == () and hasattr(value, "__dlpack__"):
        return float(on_host(value))
    return value


def on_host(data: UserData) -> UserData:
    """An array of another library as NumPy's. Anything else stays as it is."""
    if not _is_other_array(data):
        return data
    array, home = adopt(data)
    return home.to_numpy(array)


def in_library_of(original: UserData, result: Array) -> Array:
    """Return `result` in the array library and on the device of `original`, where it has one."""
    if not (_is_other_array(original) and array_api_compat.is_array_api_obj(original)):
        return result
    xp = array_api_compat.array_namespace(original)
    if xp is array_api_compat.array_namespace(result):
        return result
    return xp.asarray(xp.from_dlpack(result), device=array_api_compat.device(original))


def _is_other_array(data: UserData) -> bool:
    return not isinstance(data, np.ndarray) and hasattr(data, "__dlpack__")


def _locate(data: UserData, label: str) -> tuple[Array, Backend]:
    if _is_other_array(data):
        try:
            return adopt(data)
        except BackendUnavailableError as error:
            raise ValueError(
                f"{label} is on a GPU, but {error}. Or move {label} to the host."
            ) from error
    if not isinstance(data, np.ndarray | list | tuple | range | np.generic | int | float):
        _check_is_array_like(data, label)
    try:
        return np.asarray(data), get_backend("numpy")
    except ValueError as error:
        raise ValueError(f"{label} is not a table with rows of one length: {error}") from None


def _check_is_array_like(data: UserData, label: str) -> None:
    if hasattr(data, "__dask_graph__"):
        remedy = (
            "This call would have to load it whole. Pass one partition at a time or, where the "
            "call takes one, pass X as a Dask collection too"
        )
    elif isinstance(wrap(data), nw.LazyFrame) or hasattr(data, "to_batches"):
        remedy = "This call needs its rows in memory. Collect it into a frame first"
    elif isinstance(data, str | os.PathLike):
        remedy = (
            "To name a column, pass a frame as X. To fit a file, open it first, as with "
            "polars.scan_parquet(path)"
        )
    elif isinstance(data, Mapping):
        remedy = "Make a frame of it, as with pandas.DataFrame(mapping)"
    elif hasattr(data, "__array__") or (hasattr(data, "__len__") and hasattr(data, "__getitem__")):
        return
    elif isinstance(data, Iterator):
        remedy = "It can be read only once, so pass it to fit_batches, or each batch to partial_fit"
    elif isinstance(data, Iterable):
        remedy = "If it yields batches, pass it to fit_batches. Otherwise make a list of it"
    else:
        remedy = "Pass an array, a list, a frame or a sparse matrix"
    raise TypeError(f"{label} cannot be a {type_name(data)} here. {remedy}.")


def _check_real(dtype: object, xp: ModuleType, label: str) -> None:
    if isinstance(dtype, np.dtype) and dtype.kind in "fiubO":
        return
    if isinstance(dtype, np.dtype) and dtype.kind in _NOT_NUMBERS:
        raise ValueError(f"{label} holds {_NOT_NUMBERS[dtype.kind]}.")
    if xp.isdtype(dtype, "complex floating"):
        raise ValueError(
            f"Complex data not supported: pass the real and imaginary parts of {label} as columns."
        )


def _check_not_masked(data: UserData, table: Table) -> None:
    """`np.asarray` drops masks, those of a list's items too, and shows the values beneath."""
    if isinstance(data, list | tuple) and any(isinstance(row, np.ma.MaskedArray) for row in data):
        data = np.ma.asarray(data)
    if isinstance(data, np.ma.MaskedArray) and data.mask.any():
        row, column = divmod(int(np.argmax(data.mask)), table.n_columns)
        raise ValueError(
            f"{table.label} has a masked value in {table.describe_cell(row, column)}. "
            "Drop those rows, or fill them with `.filled(value)`."
        )
