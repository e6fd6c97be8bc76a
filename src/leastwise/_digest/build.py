"""The route from a dataset to its digest: one read if that is accurate, else two."""

from dataclasses import replace

import numpy as np

from .._backends import Backend, Floats
from .._data import Dataset, Layout, SparseTable
from .factor import Factor, cholesky_factor
from .few_rows import digest_few_rows
from .limits import check_factor_fits
from .matrices import compress
from .moments import Moments, are_sound, column_totals, read_moments
from .record import Digest
from .refine import refined_factor
from .shift import Scales, Shift, ShiftedReader, sampled_shift, surveyed_shift

# Up to this many values, a QR factorisation is quicker than setting up a pass.
_FEW_VALUES = 2**14
# Past this, the sample was wrong to show the means as small.
_MOST_LOSS = 400
# Under this share of stored values, sparse products are quicker than dense blocks.
_SPARSE_ENOUGH = 0.05

# How far a product's rounding may be magnified, with the coefficients still right to 1e-10
# (float32: 1e-4) and rss to about 1e-10 (float32: 1e-3).
MOST_INFLATION = {np.float64: 1e4, np.float32: 50.0}
_LEAST_UNEXPLAINED = {np.float64: 1e-5, np.float32: 1e-4}
# A sum of 256 recurring values was measured to round up to 8 times worse than others.
_REPEAT_PENALTY_A_TERM = 8 / 256

_UNSCALED = Scales(1.0, np.ones(1), np.ones(1))


def digest_dataset(data: Dataset, backend: Backend) -> Digest:
    """Reduce the rows to a digest, with the accuracy of a QR factorisation."""
    check_factor_fits(data.n_rows, data.X.n_columns, backend)
    with backend.activate(data.X.n_columns):
        if data.n_rows <= data.X.n_columns or data.n_rows * data.n_columns <= _FEW_VALUES:
            return digest_few_rows(data)
        shift = sampled_shift(data)
        if isinstance(data.X, SparseTable) and data.X.density < _SPARSE_ENOUGH:
            reader = ShiftedReader(
                data, replace(shift, precision=np.float64), backend, leave_x=True
            )
        else:
            reader = ShiftedReader(data, shift, backend, leave_x=_can_leave_x(data, shift, backend))
        moments = read_moments(reader)
        if not (
            np.max(moments.loss) <= _MOST_LOSS
            and are_sound(column_totals(moments, backend), reader)
        ):
            data.check_values()
            reader = ShiftedReader(data, surveyed_shift(data, backend), backend)
            moments = read_moments(reader)
        factor = _accurate_factor(moments, reader)
        n_rows, root_scale = moments.n_rows, (reader.shift.scales or _UNSCALED).root
        weight, log_weight = float(n_rows), 0.0
        if data.weights is not None:
            weight = (factor.R[0, 0] / root_scale) ** 2
            log_weight = 2 * (moments.log_roots - n_rows * float(np.log(root_scale)))
        return assemble(factor, reader.shift, n_rows, weight, data.X.eps, data.layout, log_weight)


def centred_reader(
    data: Dataset, digest: Digest, fit_intercept: bool, backend: Backend
) -> ShiftedReader:
    """For a second read of rows, in float64 and about their digest's means if `fit_intercept`."""
    shift = Shift.scaled(digest.x_mean * fit_intercept, digest.y_mean * fit_intercept, None)
    return ShiftedReader(data, shift, backend)


def _penalty(shift: Shift, backend: Backend) -> Floats:
    for_repeats = _REPEAT_PENALTY_A_TERM * backend.longest_sum(len(shift.repeats))
    return np.where(shift.repeats, for_repeats, 1.0)


def _can_leave_x(data: Dataset, shift: Shift, backend: Backend) -> bool:
    """Whether the means are so small that X need not be shifted, with room left for correlation."""
    loss = 1 + shift.distance**2
    return bool(
        data.weights is None
        and loss.max() < backend.most_unshifted_loss
        and np.max(loss * np.where(loss > 1, _penalty(shift, backend), 1))
        <= MOST_INFLATION[shift.precision] / 5
    )


def _accurate_factor(moments: Moments, reader: ShiftedReader) -> Factor:
    """A triangular factor, on the host."""
    backend, shift = reader.backend, reader.shift
    penalty = _penalty(shift, backend) * moments.loss
    exact = ShiftedReader(reader.data, replace(shift, precision=np.float64), backend)
    if (result := cholesky_factor(moments, backend)) is not None:
        inflation = np.max(result.inflation * penalty)
        if result.unexplained >= _LEAST_UNEXPLAINED[shift.precision] * np.max(moments.loss):
            if inflation <= MOST_INFLATION[shift.precision]:
                return result.factor.on_host(backend)
            # Float32 may have many weak directions where float64 has none.
            if inflation <= MOST_INFLATION[np.float64] / 2:
                return _accurate_factor(read_moments(exact), exact)
    weak_below = min(float(penalty.max()) / MOST_INFLATION[shift.precision], 0.5)
    R, C, rss = refined_factor(moments, exact, weak_below).on_host(backend)
    return Factor(*compress(R, C)[:2], rss)


def assemble(
    factor: Factor,
    shift: Shift,
    n_rows: int,
    weight: float,
    eps: Floats,
    layout: Layout,
    log_weight: float,
) -> Digest:
    """The digest of shifted rows from their factor."""
    R, C, rss = factor
    # With the column of ones first, the top row holds the means and the rest is centred.
    _, x_scale, y_scale = shift.scales or _UNSCALED
    root_weight = R[0, 0]
    R, C = R[:, 1:] / root_weight / x_scale, C / root_weight / y_scale
    return Digest(
        n_rows=n_rows,
        weight=weight,
        x_centre=shift.x_centre,
        x_offset=R[0],
        y_centre=shift.y_centre,
        y_offset=C[0],
        R=R[1:],
        C=C[1:],
        rmse=np.sqrt(rss) / abs(root_weight) / y_scale,
        eps=eps,
        layout=layout,
        log_weight=log_weight,
    )
