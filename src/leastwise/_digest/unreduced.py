"""Rows that are kept as they are, for solvers to iterate on."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from .._backends import Backend, Codes, Floats, Indices, SparseMatrix
from .._data import Dataset, SparseTable, Table
from .centre import Shares, centre
from .record import Centred
from .spread import read_spread

# Centring after a product magnifies its rounding by mean / sd.
_MOST_DISTANCE = 30


@dataclass(frozen=True, eq=False, kw_only=True)
class SparseRows(Centred):
    """R is `roots · (X − x_offset)`, which is never formed. `x_centre` has been taken from X."""

    X: SparseMatrix
    """Float64 CSR or CSC, without duplicates."""
    roots: Floats
    """Of each row's share of the weight."""
    norms: Floats
    data: Dataset
    """What they were made from."""

    @property
    def x_sd(self) -> Floats:
        return self.norms


@dataclass(frozen=True, eq=False, kw_only=True)
class UnreadRows(Centred):
    """R is `roots · (X − mean)` for a dense X that is too wide to factor, and stays in `data`."""

    roots: Floats
    norms: Floats
    data: Dataset

    @property
    def x_sd(self) -> Floats:
        return self.norms


def unread_rows(data: Dataset, backend: Backend) -> UnreadRows:
    spread, shares, p = read_spread(data, backend), Shares.of(data), data.X.n_columns
    y_centre, y_offset, C = centre(data, data.Y, shares, reflect=False)
    return UnreadRows(
        n_rows=len(C),
        weight=shares.weight,
        x_centre=spread.mean[:p],
        x_offset=np.zeros(p),
        y_centre=y_centre,
        y_offset=y_offset,
        C=C,
        rmse=np.zeros(C.shape[1]),
        eps=spread.eps,
        y_eps=data.Y.eps,
        layout=data.layout,
        roots=np.sqrt(shares.shares),
        norms=spread.sd[:p],
        data=data if shares.kept is None else data.subset(shares.kept),
    )


def sparse_rows(data: Dataset) -> SparseRows:
    """Of a sparse matrix, or of a frame with categories."""
    with np.errstate(all="ignore"):
        shares = Shares.of(data)
        y_centre, y_offset, C = centre(data, data.Y, shares, reflect=False)
        heaviest, removed = int(shares.shares.argmax()), np.zeros(data.X.n_columns)
        if not isinstance(
            data.X, SparseTable
        ):  # a frame's numbers are dense, so they can be shifted
            row = heaviest if shares.kept is None else int(shares.kept[heaviest])
            removed = data.X.host_rows(slice(row, row + 1))[0] * ~data.layout.is_level
        X = _as_matrix(data.X, shares.kept, removed)
        mean, norms = _measure(X, shares.shares)
        if not np.isfinite(mean).all():
            data.check_values()
        if (far := np.abs(mean) > _MOST_DISTANCE * norms).any():
            # Such columns have hardly any zeros, so shifting them adds few values.
            further = np.where(far, X[heaviest : heaviest + 1].toarray()[0], 0.0)
            ones = scipy.sparse.csr_array(np.ones((X.shape[0], 1)))
            X, removed = X - ones @ scipy.sparse.csr_array(further[None, :]), removed + further
            mean, norms = _measure(X, shares.shares)
    return SparseRows(
        n_rows=len(C),
        weight=shares.weight,
        x_centre=removed,
        x_offset=mean,
        y_centre=y_centre,
        y_offset=y_offset,
        C=C,
        rmse=np.zeros(C.shape[1]),
        eps=_without_whole_columns(X, removed, norms, data.X.eps),
        y_eps=data.Y.eps,
        layout=data.layout,
        n_dropped=data.count_dropped(len(C)),
        X=X,
        roots=np.sqrt(shares.shares),
        norms=norms,
        data=data,
    )


def _as_matrix(table: Table, kept: Indices | None, removed: Floats) -> SparseMatrix:
    if isinstance(table, SparseTable):
        return (table.matrix if kept is None else table.by_rows[kept]).astype(
            np.float64, copy=False
        )
    # Each column of a frame gives each row one entry.
    n_rows = table.n_rows if kept is None else len(kept)
    width = int(table.n_stored)
    kind = np.int32 if n_rows * width < 2**31 else np.int64
    values, features = np.ones((n_rows, width)), np.empty((n_rows, width), kind)
    for first in range(0, n_rows, length := 2**17 // width + 1):
        rows = slice(first, min(first + length, n_rows))
        start = 0
        for j, part in enumerate(table.stored(rows if kept is None else kept[rows])):
            features[rows, j] = start
            if isinstance(part, Codes):
                features[rows, j] += part.codes
            else:
                values[rows, j] = table.home.to_numpy(part)[:, 0] - removed[start]
            start += part.shape[1]
    starts = np.arange(0, values.size + 1, width, dtype=kind)
    return scipy.sparse.csr_array(
        (values.ravel(), features.ravel(), starts), (n_rows, table.n_columns)
    )


def _measure(X: SparseMatrix, shares: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation."""
    squared = type(X)((X.data * X.data, X.indices, X.indptr), shape=X.shape)
    mean, squares, sizes = shares @ X, shares @ squared, np.float64(1)
    if not np.all((squares < 1e280) & ((squares > 1e-280) | (mean == 0))):
        sizes = np.maximum(abs(X).max(axis=0).toarray().ravel(), np.finfo(np.float64).tiny)
        squares = shares @ (X @ scipy.sparse.diags_array(1 / sizes)).power(2)
    return mean, sizes * np.sqrt(np.maximum(squares - (mean / sizes) ** 2, 0))


def _without_whole_columns(X: SparseMatrix, removed: Floats, norms: Floats, eps: Floats) -> Floats:
    """`eps`, with 0 for whole numbers. It matters only in the columns that are far from 0."""
    asked = np.flatnonzero((np.abs(removed) > 1000 * norms) & (np.abs(removed) * eps <= 1))
    eps = eps.copy()
    if len(asked):
        values = X[:, asked].toarray() + removed[asked]
        eps[asked[(values == np.rint(values)).all(axis=0)]] = 0
    return eps
