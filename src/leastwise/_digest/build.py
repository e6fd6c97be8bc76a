"""From a dataset to its digest: one read if that is accurate, else two."""

from dataclasses import replace

import numpy as np

from .._backends import Backend, Floats, Indices, Moments, check_memory
from .._data import Dataset, RowReader, SparseTable
from .._tuning import TUNING
from .centre import centred_rows
from .factor import (
    LEAST_UNEXPLAINED,
    MOST_INFLATION,
    Factor,
    check_factor_fits,
    cholesky_factor,
    compress,
    kept_features,
    restore_levels,
)
from .moments import Reading, read_checked, read_moments
from .record import Digest, split_mean
from .refine import refined_factor
from .rounding import assumed_eps, confirmed_eps, depends_on_eps


def digest_dataset(data: Dataset, backend: Backend, *, in_float64: bool = False) -> Digest:
    """Reduce the rows to a digest, with the accuracy of a QR factorisation."""
    check_factor_fits(data.n_rows, p := data.X.n_columns, backend)
    if (k := data.Y.n_columns) > p:
        needed = 8 * k * (12 * min(p, data.n_rows) + 300)
        check_memory(
            needed,
            f"a factor of {p:,} features by {k:,} targets",
            "Fit fewer targets at a time",
            backend,
        )
    with backend.activate(p):
        if data.n_rows <= p or data.n_rows * data.n_columns <= TUNING.few_values:
            return centred_rows(data, compressed=True)
        reading = read_checked(data, backend, in_float64=in_float64)
        products = reading.moments.products
        kept = kept_features(products[0, 1 : 1 + p], data.layout)
        factor, inflation = _accurate_factor(reading, kept)
        eps = assumed_eps(data, reading.is_whole)
        if isinstance(data.X, SparseTable):  # reading it again costs less than asking
            return _assemble(factor, reading, kept, confirmed_eps(data, eps))
        digest = _assemble(factor, reading, kept, eps)
        if depends_on_eps(digest, data.X.eps, inflation):
            return replace(digest, eps=confirmed_eps(data, eps)[:p])
        return digest


def _accurate_factor(reading: Reading, kept: Indices | None) -> tuple[Factor, float]:
    """Of the constant and the kept features, with its largest variance inflation if known."""
    reader, moments, penalty = reading.reader, _of_features(reading.moments, kept), reading.penalty
    precision = reader.shift.precision
    penalty = penalty if kept is None else penalty[kept]
    result = cholesky_factor(moments, reader.backend)
    in_float64 = (
        RowReader(reader.data, reader.shift._replace(precision=np.float64), reader.backend)
        if precision is np.float32
        else reader
    )
    if (
        result is not None
        and result.unexplained >= LEAST_UNEXPLAINED[precision] * reading.worst_offset
    ):
        inflation = float((result.inflation[1:] * penalty).max(initial=1))
        if inflation <= MOST_INFLATION[precision]:
            return result.factor, inflation
        # Float32 may have many weak directions where float64 has none.
        if inflation <= MOST_INFLATION[np.float64] / 2:
            return _accurate_factor(
                reading._replace(reader=in_float64, moments=read_moments(in_float64)), kept
            )
    weak_below = min(float(penalty.max(initial=1)) / MOST_INFLATION[precision], 0.5)
    R, C, rss = refined_factor(moments, precision, in_float64, kept, weak_below)
    return Factor(*compress(R, C, by_qr=True)[:2], rss), np.inf


def _of_features(moments: Moments, kept: Indices | None) -> Moments:
    if kept is None:
        return moments
    size, rows = len(moments.products), np.concat([[0], 1 + kept])
    columns = np.concat([rows, np.arange(size, moments.products.shape[1])])
    return moments._replace(products=moments.products.take(rows, axis=0).take(columns, axis=1))


def _assemble(factor: Factor, reading: Reading, kept: Indices | None, eps: Floats) -> Digest:
    """With the ones first, the factor's top row holds the means, and the rest is centred."""
    data, shift, moments = reading.reader.data, reading.reader.shift, reading.moments
    root_weight, weight, p = factor.R[0, 0], moments.products[0, 0], data.X.n_columns
    R = restore_levels(factor.R[:, 1:] / root_weight, kept, data.layout)
    C = factor.C / root_weight
    rmse = np.sqrt(factor.rss) / abs(root_weight)
    if kept is not None:
        R[0, data.layout.is_level] = moments.products[0, 1 : 1 + p][data.layout.is_level] / weight
    if shift.x_scale is not None and shift.y_scale is not None:
        R, C, rmse = R / shift.x_scale, C / shift.y_scale, rmse / shift.y_scale
    x_centre, x_offset = split_mean(shift.x_centre, R[0])
    y_centre, y_offset = split_mean(shift.y_centre, C[0])
    return Digest(
        n_rows=int(moments.n_rows),
        weight=float(weight / shift.root_scale / shift.root_scale),
        x_centre=x_centre,
        x_offset=x_offset,
        y_centre=y_centre,
        y_offset=y_offset,
        R=R[1:],
        C=C[1:],
        rmse=rmse,
        eps=eps[:p],
        y_eps=eps[p:],
        layout=data.layout,
        log_weight=float(moments.log_weight),
        n_dropped=data.count_dropped(int(moments.n_rows)),
    )
