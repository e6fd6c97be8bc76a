"""Whether sparse data is reduced to a factor, or kept as rows for solvers to iterate on."""

import numpy as np

from .._backends import Backend
from .._data import Dataset, SparseTable
from .few_rows import centre, positive_shares
from .limits import factor_fits
from .record import Digest
from .sparse import SparseRows

# Dense blocks and the factor, counted in multiplications, against iterating on each stored value.
_ALWAYS_QUICK, _A_STORED_VALUE = 2e9, 5000
_ONE_BLOCK = 2**18
_LARGEST_RETRY = 10_000


def suits_iterating(data: Dataset) -> bool:
    if not isinstance(X := data.X, SparseTable) or X.n_rows * X.n_columns <= _ONE_BLOCK:
        return False
    work = X.n_rows * X.n_columns * (X.n_columns + 200)
    iterating = _A_STORED_VALUE * X.values.nnz * data.Y.n_columns
    return X.n_rows <= X.n_columns or work > max(_ALWAYS_QUICK, iterating)


def can_factor(data: Dataset, backend: Backend) -> bool:
    """Whether a factor is worth the wait, once iterating has failed."""
    p = data.X.n_columns
    return p < min(data.n_rows, _LARGEST_RETRY) and factor_fits(data.n_rows, p, backend)


def sparse_rows(data: Dataset) -> Digest:
    """A digest whose R is all the rows, centred only as they are multiplied."""
    assert isinstance(data.X, SparseTable)
    with np.errstate(all="ignore"):
        kept, shares, weight = positive_shares(data)
        y_centre, y_offset, C = centre(data, data.Y, kept, shares, reflect=False)
        X = data.X.values if kept is None else data.X.sparse_rows(kept)
        R = SparseRows.centred(X.astype(np.float64, copy=False), shares)
    if not np.isfinite(R.centre).all():
        data.check_values()
    rmse = np.zeros(C.shape[1])
    return Digest(
        len(shares), weight, R.removed, R.centre, y_centre, y_offset, R, C, rmse, data.X.eps,
        data.layout,
    )  # fmt: skip
