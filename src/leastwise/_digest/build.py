"""The route from a dataset to its digest: one read if that is accurate, else two."""

from dataclasses import replace

import numpy as np

from .._backends import Backend, Floats
from .._data import Dataset
from .factor import Factor, cholesky_factor
from .matrices import compress
from .moments import Moments, are_sound, column_totals, read_moments
from .record import Digest
from .refine import refined_factor
from .shift import Scales, Shift, ShiftedReader, sampled_shift, surveyed_shift

# Up to this many values, a QR factorisation is quicker than setting up a pass.
_FEW_VALUES = 2**14
# Past this, the sample was wrong to show the means as small.
_MOST_LOSS = 400


# How far a product's rounding may be magnified, with the coefficients still right to 1e-10
# (float32: 1e-4) and rss to about 1e-8 (float32: 1e-3).
_MOST_INFLATION = {np.float64: 1e4, np.float32: 50.0}
_LEAST_UNEXPLAINED = {np.float64: 1e-7, np.float32: 1e-4}
# A sum of 256 recurring values was measured to round up to 8 times worse than others.
_REPEAT_PENALTY_A_TERM = 8 / 256


def digest_dataset(data: Dataset, backend: Backend) -> Digest:
    """Reduce the rows to a digest, with the accuracy of a QR factorisation."""
    with backend.activate(data.X.n_columns):
        if data.n_rows <= data.X.n_columns or data.n_rows * data.n_columns <= _FEW_VALUES:
            return _digest_few_rows(data)
        shift = sampled_shift(data)
        reader = ShiftedReader(data, shift, backend, leave_x=_can_leave_x(data, shift, backend))
        moments = read_moments(reader)
        if not (
            np.max(moments.loss) <= _MOST_LOSS
            and are_sound(column_totals(moments, backend), reader)
        ):
            data.check_values()
            reader = ShiftedReader(data, surveyed_shift(data, backend), backend)
            moments = read_moments(reader)
        return _assemble(_accurate_factor(moments, reader), moments.n_rows, reader.shift, data)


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
        <= _MOST_INFLATION[shift.precision] / 5
    )


def _accurate_factor(moments: Moments, reader: ShiftedReader) -> Factor:
    """A triangular factor, on the host."""
    backend, shift = reader.backend, reader.shift
    penalty = _penalty(shift, backend) * moments.loss
    exact = ShiftedReader(reader.data, replace(shift, precision=np.float64), backend)
    if (result := cholesky_factor(moments, backend)) is not None:
        inflation = np.max(result.inflation * penalty)
        if result.unexplained >= _LEAST_UNEXPLAINED[shift.precision] * np.max(moments.loss):
            if inflation <= _MOST_INFLATION[shift.precision]:
                return result.factor.on_host(backend)
            # Float32 may have many weak directions where float64 has none.
            if inflation <= _MOST_INFLATION[np.float64] / 2:
                return _accurate_factor(read_moments(exact), exact)
    weak_below = min(float(penalty.max()) / _MOST_INFLATION[shift.precision], 0.5)
    R, C, rss = refined_factor(moments, exact, weak_below).on_host(backend)
    return Factor(*compress(R, C)[:2], rss)


def _assemble(factor: Factor, n_rows: int, shift: Shift, data: Dataset) -> Digest:
    R, C, rss = factor
    # With the column of ones first, the top row holds the means and the rest is centred.
    root_scale, x_scale, y_scale = shift.scales or Scales(1.0, np.ones(1), np.ones(1))
    root_weight = R[0, 0]
    R, C = R[:, 1:] / root_weight / x_scale, C / root_weight / y_scale
    return Digest(
        n_rows=n_rows,
        weight=n_rows if data.weights is None else (root_weight / root_scale) ** 2,
        x_centre=shift.x_centre,
        x_offset=R[0],
        y_centre=shift.y_centre,
        y_offset=C[0],
        R=R[1:],
        C=C[1:],
        rmse=np.sqrt(rss) / abs(root_weight) / y_scale,
        eps=data.X.eps,
        layout=data.layout,
    )


def _digest_few_rows(data: Dataset) -> Digest:
    """So few rows are hardly larger than their digest: centre them, and take their QR."""
    every_row = slice(0, data.n_rows)
    rows = np.concat([data.X.host_rows(every_row), data.Y.host_rows(every_row)], axis=1)
    weights = np.ones(data.n_rows)
    if data.weights is not None:
        weights = data.weights.host_rows(every_row)[:, 0]
    if not (np.isfinite(rows).all() and weights.min() >= 0 and 0 < weights.sum() < np.inf):
        data.check_values()
        data.heaviest_row()
    if not weights.all():
        rows, weights = rows[weights > 0], weights[weights > 0]

    shares = weights / weights.sum()
    # Averaging distances from one of the rows leaves a constant column exactly 0.
    anchor = rows[shares.argmax()]
    centre = anchor + shares @ (rows - anchor)
    rows -= centre
    offset = shares @ rows
    rows -= offset
    rows *= np.sqrt(shares)[:, None]
    p = data.X.n_columns
    R, C, rmse = compress(rows[:, :p], rows[:, p:])
    return Digest(
        len(rows),
        weights.sum(),
        centre[:p],
        offset[:p],
        centre[p:],
        offset[p:],
        R,
        C,
        rmse,
        data.X.eps,
        data.layout,
    )
