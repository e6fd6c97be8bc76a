"""Ridge's error on each row when that row is left out: its residual over 1 − its leverage."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from .._backends import Array, Backend, Floats
from .._data import Dataset, RowReader
from .._digest import (
    Digest,
    centred_rows,
    check_factor_fits,
    digest_dataset,
    positive_shares,
    summarise,
)
from .._solvers import Dual, RidgePath, Spectrum

_EPS = float(np.finfo(np.float64).eps)
_FOLDS_INSTEAD = "Leave-one-out needs that factor: pass cv=5, or use fewer features"


def left_out_digest(data: Dataset, backend: Backend) -> Digest:
    """Leverages need a factor, of the features or of the rows, even for sparse data."""
    order = min(data.n_rows, data.X.n_columns)
    check_factor_fits(order, order, backend, _FOLDS_INSTEAD)
    return (summarise if data.n_rows == order else digest_dataset)(data, backend)


def left_out_errors(data: Dataset, path: RidgePath) -> Callable[[Floats], Floats]:
    """A function from alphas to each one's root mean squared error for each target."""
    problem = path.problem
    if problem.digest.n_rows > data.X.n_columns + 1:
        return lambda alphas: np.concat(list(map(partial(_read, data, path), path.spectra(alphas))))

    # Wide data can fit every row, and then residual and 1 − leverage would both be rounding.
    roots = np.sqrt(positive_shares(data)[1])
    if not problem.digest.is_sparse:
        rows = centred_rows(data)
        R, C = rows.R, rows.C
        if not problem.fit_intercept:
            R, C = R + np.outer(roots, rows.x_mean), C + np.outer(roots, rows.y_mean)
        problem = replace(problem, rows=R, C=C)
    dual = Dual(problem, path.roots, path.backend, roots if problem.fit_intercept else None)
    path.use(dual)
    weight = problem.digest.weight
    return lambda alphas: np.stack([dual.left_out_errors(alpha / weight) for alpha in alphas])


def _read(data: Dataset, path: RidgePath, spectrum: Spectrum) -> Floats:
    problem, backend, xp = path.problem, path.backend, path.backend.xp
    k, root_weight = len(problem.y_scale), float(problem.digest.weight) ** 0.5
    basis, y_unit = spectrum.basis / root_weight, backend.asarray(problem.y_scale * root_weight)

    reader = RowReader(data, problem.digest.centring(problem.fit_intercept), backend)

    def squares(rows: slice) -> Array:
        X, Z = backend.form(reader.block(rows))
        U, Y, n_rows = X @ basis, Z[:, 1:] / y_unit, X.shape[0]
        room = 1 - (spectrum.gains.mT @ (U * U).mT).mT
        if problem.fit_intercept:
            room -= (Z[:, :1] / root_weight) ** 2
        room, sums, start = xp.maximum(room, _EPS), [], 0
        for count, part in spectrum.coordinates():
            fits = xp.reshape(part, (part.shape[0], count * k)).mT @ U.mT
            errors = xp.reshape(fits, (count, k, n_rows))
            errors -= Y.mT
            errors /= room[:, start : start + count].mT[:, None, :]
            errors = xp.reshape(errors, (count * k, n_rows))
            sums.append(backend.row_dots(errors, errors))
            start += count
        return xp.concat(sums)

    total = reader.reduce(squares, xp.add, least_rows=512, new_columns=2 * data.n_columns)
    return np.asarray(np.sqrt(backend.to_numpy(total)).reshape(-1, k) * problem.y_scale)
