"""Turn arrays, lists and frames into tables, refusing what would be misread."""

from collections.abc import Iterator
from typing import Any

import array_api_compat
import numpy as np

from .._backends import Array, Backend, BackendUnavailableError, adopt, get_backend
from .frames import frame_table
from .layout import Columns
from .sparse import is_sparse, sparse_table
from .table import Table

_NOT_NUMBERS = {
    "S": "text. Convert it to numbers, or pass a frame to have it encoded",
    "U": "text. Convert it to numbers, or pass a frame to have it encoded",
    "T": "text. Convert it to numbers, or pass a frame to have it encoded",
    "M": "dates. Convert them to numbers, such as days since a start",
    "m": "durations. Convert them to numbers, such as seconds",
    "V": "records. Pass a plain array, or a data frame",
}


def as_table(
    data: Any, label: str, *, columns: Columns | None = None, encode: bool = False
) -> Table:
    """Wrap `data`, without copying an array or a frame.

    A frame gives the wanted `columns` or else all, its text and categories only if `encode`.
    """
    if not isinstance(data, np.ndarray) and (frame := frame_table(data, label, columns, encode)):
        return frame
    if is_sparse(data):
        _check_real(data, np, label)
        return sparse_table(data, label)
    values, home = _locate(data, label)
    xp = home.xp
    _check_real(values, xp, label)
    if values.ndim not in (1, 2):
        raise ValueError(f"{label} must have one or two dimensions, but has shape {values.shape}.")
    matrix = values[:, None] if values.ndim == 1 else values
    table = Table(
        label=label,
        values=matrix,
        home=home,
        n_rows=int(matrix.shape[0]),
        precision=np.float32 if matrix.dtype == xp.float32 else np.float64,
        eps=np.full(matrix.shape[1], _eps(matrix.dtype, xp)),
        flat=values.ndim == 1,
    )
    _check_not_masked(data, table)
    return table


def in_library_of(original: Any, result: Array) -> Array:
    """Return `result` in the array library and on the device of `original`, where it has one."""
    if not (_is_other_array(original) and array_api_compat.is_array_api_obj(original)):
        return result
    xp = array_api_compat.array_namespace(original)
    if xp is array_api_compat.array_namespace(result):
        return result
    return xp.asarray(xp.from_dlpack(result), device=array_api_compat.device(original))


def _is_other_array(data: Any) -> bool:
    return not isinstance(data, np.ndarray) and hasattr(data, "__dlpack__")


def _locate(data: Any, label: str) -> tuple[Array, Backend]:
    if isinstance(data, Iterator):
        raise TypeError(
            f"{label} is an iterator, which can be read only once, and this call may need a second "
            "read. Use fit_batches or partial_fit."
        )
    if _is_other_array(data):
        try:
            return adopt(data)
        except BackendUnavailableError as error:
            raise ValueError(
                f"{label} is on a GPU, but {error}. Or move {label} to the host."
            ) from error
    try:
        return np.asarray(data), get_backend("numpy")
    except ValueError as error:
        raise ValueError(f"{label} is not a table with rows of one length: {error}") from None


def _check_real(values: Array, xp: Any, label: str) -> None:
    if isinstance(values, np.ndarray) and values.dtype.kind in _NOT_NUMBERS:
        raise ValueError(f"{label} holds {_NOT_NUMBERS[values.dtype.kind]}.")
    if xp.isdtype(values.dtype, "complex floating"):
        raise ValueError(
            f"Complex data not supported: pass the real and imaginary parts of {label} as columns."
        )


def _eps(dtype: Any, xp: Any) -> float:
    """Half precision is chosen with its rounding in mind, so its values count as exact."""
    if dtype == xp.float32:
        return float(np.finfo(np.float32).eps)
    return 0.0 if dtype == getattr(xp, "float16", "") else float(np.finfo(np.float64).eps)


def _check_not_masked(data: Any, table: Table) -> None:
    """`np.asarray` drops masks, those of a list's items too, and shows the values beneath."""
    if isinstance(data, list | tuple) and any(isinstance(row, np.ma.MaskedArray) for row in data):
        data = np.ma.asarray(data)
    if isinstance(data, np.ma.MaskedArray) and data.mask.any():
        row, column = divmod(int(np.argmax(data.mask)), table.n_columns)
        raise ValueError(
            f"{table.label} has a masked value in {table.describe_cell(row, column)}. "
            "Drop those rows, or fill them with `.filled(value)`."
        )
