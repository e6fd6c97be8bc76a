"""`X @ coef + intercept`, in one read of X that also checks it."""

import numpy as np

from .._backends import Array, Backend, Floats
from .._data import Table, check_finite, fold_blocks


def predict_rows(X: Table, coef: Floats, intercept: Floats, backend: Backend) -> Array:
    """Predictions of shape (n, k), where X lies and in its float type."""
    home, xp, single = X.home, backend.xp, X.precision is np.float32
    with home.activate():
        dtype = home.xp.float32 if single else home.xp.float64
        result = home.xp.empty((X.n_rows, coef.shape[1]), dtype=dtype, device=home.device)
    precision = np.float32 if single and _fits_float32(coef, intercept) else np.float64
    matrix, constant = (backend.asarray(part.astype(precision)) for part in (coef, intercept))

    def predict(rows: slice) -> Array:
        block = backend.multiply(X.block(rows, backend), matrix)
        block += constant
        block = xp.astype(block, xp.float32 if single else xp.float64, copy=False)
        local = block if backend.name == home.name else home.asarray(backend.to_numpy(block))
        with home.activate():
            result[rows, :] = local
        # NaN and infinity carry through any coefficient, 0 too.
        return xp.all(xp.isfinite(block))

    if not fold_blocks(
        predict, xp.logical_and, X.n_rows, X.row_bytes + 8 * len(intercept), backend
    ):
        check_finite(X)
        raise ValueError(f"The predictions are too large for {X.precision.__name__}.")
    return result


def _fits_float32(coef: Floats, intercept: Floats) -> bool:
    limits = np.finfo(np.float32)
    sizes = np.abs(np.concat([coef, intercept], axis=None))
    return bool(((sizes == 0) | ((limits.tiny < sizes) & (sizes < limits.max))).all())
