"""The first read: sums and products of the shifted rows."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from .._backends import Array, Backend, Floats, get_backend
from .._data import Dataset, SparseTable, Table, add_up, fold_blocks
from .shift import ShiftedBlock, ShiftedReader

# A centre is poor if the mean lies so far off that under 1% of the squares is variance.
_MOST_OFFSET_SHARE = 0.99


class _Sums(NamedTuple):
    n_rows: Array
    xx: Array
    zx: Array
    z: Array
    zz: Array
    log_roots: Array


class Moments(NamedTuple):
    """The normal equations of `A = [1, X]` and Y, both shifted and weighted, in float64."""

    n_rows: int
    gram: Array
    """AᵀA."""
    cross: Array
    """AᵀY."""
    y_squares: Array
    """The diagonal of YᵀY."""
    loss: Floats | float
    """For each feature, how much its rounding was magnified by shifting sums in place of rows."""
    log_roots: float = 0.0
    """The sum of the logarithms of A's first column, where it is not 0."""


def read_moments(reader: ShiftedReader) -> Moments:
    backend, xp = reader.backend, reader.backend.xp

    def sums(block: ShiftedBlock) -> _Sums:
        X, Z, n_rows = block
        return _Sums(
            n_rows,
            backend.gram(X),
            backend.cross(Z, X),
            backend.dots(Z[:, :1], Z),
            backend.dots(Z, Z),
            0.0 if reader.data.weights is None else backend.sum_of_logs(Z[:, 0]),
        )

    # Each block's p × p result has to be added up, which only enough rows make negligible.
    if reader.leave_x and isinstance(reader.data.X, SparseTable):
        total = _Sums(*map(backend.asarray, _sparse_sums(reader.data, reader.shift.y_centre)))
    else:
        total = reader.fold(sums, add_up, least_rows=min(4 * reader.data.X.n_columns, 4096))
    # ZᵀA, whose first row is also the first row and column of AᵀA.
    za = xp.concat([total.z[:, None], total.zx], axis=1)
    gram = xp.concat([za[:1, :], xp.concat([za[:1, 1:].mT, total.xx], axis=1)])
    n_rows, log_roots = float(reader.data.n_rows), 0.0
    if reader.data.weights is not None:
        counted = xp.asarray(total.n_rows, dtype=xp.float64, device=backend.device)
        n_rows, log_roots = backend.to_numpy(xp.stack([counted, total.log_roots])).tolist()
    moments = Moments(int(n_rows), gram, za[1:, :].mT, total.zz[1:], 1.0, log_roots)
    return _shifted(moments, reader.shift.x_centre, backend) if reader.leave_x else moments


def _sparse_sums(data: Dataset, y_centre: Floats) -> _Sums:
    """From the stored values alone, on the host, with X not shifted."""
    table, host = data.X, get_backend("numpy")
    assert isinstance(table, SparseTable)

    def sums(rows: slice) -> _Sums:
        X = table.sparse_rows(rows).astype(np.float64, copy=False)
        Z = np.c_[np.ones(X.shape[0]), data.Y.host_rows(rows) - y_centre]
        if data.weights is not None:
            Z *= np.sqrt(data.weights.host_rows(rows))
            X = scipy.sparse.diags_array(Z[:, 0]) @ X
        n_rows, squares = np.count_nonzero(Z[:, 0]), np.einsum("ij,ij->j", Z, Z)
        xx, logs = (X.T @ X).toarray(), host.sum_of_logs(Z[:, 0])
        return _Sums(n_rows, xx, Z.T @ X, Z[:, 0] @ Z, squares, logs)

    row_bytes = int(12 * table.density * table.n_columns) + 8 * (1 + data.Y.n_columns)
    least_rows = min(table.n_columns**2 // row_bytes, 2**17)
    total = fold_blocks(sums, add_up, data.n_rows, row_bytes, host, least_rows=max(least_rows, 1))
    return _Sums(*map(np.asarray, total))


def _shifted(raw: Moments, centre: Floats, backend: Backend) -> Moments:
    """The moments of `[1, X − centre]` from those of `[1, X]`."""
    xp = backend.xp
    c = backend.asarray(np.r_[0.0, centre][:, None])
    half = raw.gram - c * raw.gram[:1, :]
    gram = half - half[:, :1] * c.mT
    before, after = backend.to_numpy(
        xp.stack([xp.linalg.diagonal(g)[1:] for g in (raw.gram, gram)])
    )
    loss = np.where(before == 0, 1.0, np.maximum(before / np.abs(after), 1.0))
    return raw._replace(gram=gram, cross=raw.cross - c * raw.cross[:1, :], loss=loss)


def column_totals(moments: Moments, backend: Backend) -> Array:
    """The sums and the sums of squares of `[1, X, Y]`."""
    xp = backend.xp
    sums = xp.concat([moments.gram[0, :], moments.cross[0, :]])
    return xp.stack([sums, xp.concat([xp.linalg.diagonal(moments.gram), moments.y_squares])])


def are_sound(totals: Array, reader: ShiftedReader) -> bool:
    """Whether the shift suited the data: nothing overflowed, underflowed or was far off centre.

    Any NaN, infinity or negative weight also shows here, in a sum of squares.
    """
    data, shift, backend = reader.data, reader.shift, reader.backend
    sums, squares = backend.to_numpy(totals)
    weight, squares, sums = squares[0], squares[1:], sums[1:]

    limits = np.finfo(shift.precision)
    smallest = data.n_rows * float(limits.tiny) / float(limits.eps) ** 2
    if not (smallest < weight < 1e300 and np.all(squares < 1e300)):
        return False
    if np.any(sums * (sums / weight) > _MOST_OFFSET_SHARE * squares):
        return False
    vanished = squares < smallest
    if not vanished.any():
        return True
    if squares[vanished].any():
        return False
    # A zero means a constant column, unless the least step from its centre would vanish too.
    centre = np.concat([shift.x_centre, shift.y_centre])
    doubtful = vanished & (weight * (centre * float(limits.eps)) ** 2 < smallest)
    n_features = data.X.n_columns
    return _is_constant(
        data, data.X, shift.x_centre, doubtful[:n_features], backend
    ) and _is_constant(data, data.Y, shift.y_centre, doubtful[n_features:], backend)


def _is_constant(
    data: Dataset, table: Table, centre: Floats, which: Array, backend: Backend
) -> bool:
    """Whether the marked columns equal their centres in every row of positive weight."""
    if not which.any():
        return True
    xp = backend.xp
    columns = np.flatnonzero(which)
    first, stop = int(columns[0]), int(columns[-1]) + 1
    picked, expected = backend.asarray(columns - first), backend.asarray(centre[columns])

    def varies(rows: slice) -> Array:
        differs = xp.take(table.block(rows, backend)[:, first:stop], picked, axis=1) != expected
        if data.weights is not None:
            differs &= data.weights.block(rows, backend) > 0
        return xp.any(differs)

    return not fold_blocks(varies, xp.logical_or, table.n_rows, table.row_bytes, backend)
