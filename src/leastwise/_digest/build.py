"""The route from a dataset to its digest: one read if that is accurate, else two."""

from dataclasses import replace

import numpy as np

from .._backends import Backend, Floats, Moments
from .._data import Dataset, Layout, Shift
from .factor import Factor, cholesky_factor
from .few_rows import digest_few_rows
from .limits import check_factor_fits
from .matrices import compress
from .moments import MOST_INFLATION, Reading, offset_factors, read_checked, read_moments
from .record import Digest
from .refine import refined_factor
from .rounding import assumed_eps, confirmed_eps, depends_on_eps

# Up to this many values, a QR factorisation is quicker than setting up a pass.
_FEW_VALUES = 2**14
# The least 1 − R² at which rss is still right to about 1e-10 (float32: 1e-3).
_LEAST_UNEXPLAINED = {np.float64: 1e-5, np.float32: 1e-4}


def digest_dataset(data: Dataset, backend: Backend) -> Digest:
    """Reduce the rows to a digest, with the accuracy of a QR factorisation."""
    check_factor_fits(data.n_rows, p := data.X.n_columns, backend)
    with backend.activate(p):
        if data.n_rows <= p or data.n_rows * data.n_columns <= _FEW_VALUES:
            return digest_few_rows(data)
        reading = read_checked(data, backend)
        factor, inflation = _accurate_factor(reading)
        eps = assumed_eps(data, reading.sample.is_whole)
        digest = assemble(factor, reading.reader.shift, reading.moments, eps, data.layout)
        if depends_on_eps(digest, data.X.eps, inflation):
            return replace(digest, eps=confirmed_eps(data, eps)[:p])
        return digest


def _accurate_factor(reading: Reading) -> tuple[Factor, float]:
    """A triangular factor, and its largest variance inflation factor if that is known."""
    (reader, moments, _), penalty = reading, reading.penalty()
    precision = reader.shift.precision
    if (result := cholesky_factor(moments, reader.backend)) is not None:
        inflation = float((result.inflation * penalty).max())
        offsets = offset_factors(moments)[: len(penalty)].max()
        if result.unexplained >= _LEAST_UNEXPLAINED[precision] * offsets:
            if inflation <= MOST_INFLATION[precision]:
                return result.factor, inflation
            # Float32 may have many weak directions where float64 has none.
            if inflation <= MOST_INFLATION[np.float64] / 2:
                reader = reader.but(precision=np.float64)
                return _accurate_factor(Reading(reader, read_moments(reader), reading.sample))
    weak_below = min(float(penalty.max()) / MOST_INFLATION[precision], 0.5)
    R, C, rss = refined_factor(moments, reader, weak_below)
    return Factor(*compress(R, C)[:2], rss), np.inf


def assemble(factor: Factor, shift: Shift, moments: Moments, eps: Floats, layout: Layout) -> Digest:
    """The digest of shifted rows from their factor. `eps` is of the features and the targets."""
    # With the column of ones first, the top row holds the means and the rest is centred.
    root_weight, p = factor.R[0, 0], layout.n_features
    R, C = factor.R[:, 1:] / root_weight, factor.C / root_weight
    rmse, weight = np.sqrt(factor.rss) / abs(root_weight), moments.products[0, 0]
    if shift.x_scale is not None and shift.y_scale is not None:
        R, C, rmse = R / shift.x_scale, C / shift.y_scale, rmse / shift.y_scale
    return Digest(
        n_rows=moments.n_rows,
        weight=float(weight / shift.root_scale / shift.root_scale),
        x_centre=shift.x_centre,
        x_offset=R[0],
        y_centre=shift.y_centre,
        y_offset=C[0],
        R=R[1:],
        C=C[1:],
        rmse=rmse,
        eps=eps[:p],
        layout=layout,
        log_weight=moments.log_weight,
        y_eps=eps[p:],
    )
