"""The pass: sums and products of the shifted rows, in one read if the shift suited them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse

from .._backends import Array, Backend, Floats, Indices, Moments, get_backend
from .._data import Dataset, RowReader, Shift, SparseTable, add_up, fold_blocks
from .sample import Sample, take_sample

# A centre is poor if the squares about it are over this many times those about the mean.
_MOST_OFFSET_FACTOR = 400
# Under this share of stored values, sparse products are quicker than dense blocks.
_SPARSE_ENOUGH = 0.05

# How far a product's rounding may be magnified, with the coefficients still right to 1e-10
# (float32: 1e-4).
MOST_INFLATION = {np.float64: 1e4, np.float32: 50.0}
# A sum of 256 recurring values was measured to round up to 8 times worse than others.
_REPEAT_PENALTY_A_TERM = 8 / 256


class Reading(NamedTuple):
    reader: RowReader
    moments: Moments
    """On the host."""
    sample: Sample

    def penalty(self) -> Floats:
        """For each feature, how much worse than usual its products have been rounded."""
        return _penalty(self.sample, self.reader.data.X.n_columns, self.reader.backend)


def read_checked(data: Dataset, backend: Backend, *, diagonal: bool = False) -> Reading:
    """Shift by a sample's centre. If the sums show that it was unsuitable, survey and read again.

    The `diagonal` mode treats every column as a target, and so gives only sums and squares.
    """
    sample, p = take_sample(data), data.X.n_columns
    shift = Shift(sample.centre[:p], sample.centre[p:], data.X.precision)
    if _is_very_sparse(data) and not diagonal:
        shift = Shift(np.zeros(p), shift.y_centre)
    elif backend.most_unshifted_factor and _has_small_means(data, sample, backend):
        shift = replace(shift, x_centre=np.zeros(p))
    moments = read_moments(reader := RowReader(data, shift, backend), diagonal)
    if not _is_sound(moments, reader):
        data.check_values()
        moments = read_moments(reader := _surveyed(data, backend), diagonal)
        sample = sample._replace(repeats=np.ones_like(sample.repeats))
    return Reading(reader, moments, sample)


def read_moments(reader: RowReader, diagonal: bool = False) -> Moments:
    backend, data, shift = reader.backend, reader.data, reader.shift
    if _is_very_sparse(data) and not (
        diagonal or shift.x_centre.any() or shift.x_scale is not None
    ):
        return _sparse_moments(data, shift.y_centre)

    def moments(rows: slice) -> Moments:
        block = reader.block(rows)
        if diagonal:
            block = block._replace(features=[], targets=[*block.features, *block.targets])
        return backend.moments(block)

    # Each block's p × p result has to be added up, which only enough rows make negligible.
    least_rows = 1 if diagonal else min(4 * data.X.n_columns, 4096)
    total = backend.moments_to_numpy(reader.reduce(moments, add_up, least_rows=least_rows))
    return total._replace(n_rows=int(total.n_rows), log_weight=float(total.log_weight))


def offset_factors(moments: Moments) -> Floats:
    """Each column's squares about its centre, over those about its mean. 1 for zeros."""
    sums, squares = moments.products[0, 1:], all_squares(moments)
    share = sums * (sums / moments.products[0, 0]) / np.maximum(squares, 1e-300)
    return np.asarray(1 / np.maximum(1 - share, 1e-300))


def all_squares(moments: Moments) -> Floats:
    """Of the features, and then of the targets."""
    return np.concat([moments.products.diagonal()[1:], moments.squares])


def _penalty(sample: Sample, n_features: int, backend: Backend) -> Floats:
    for_repeats = _REPEAT_PENALTY_A_TERM * backend.longest_sum(n_features)
    return np.where(sample.repeats[:n_features], for_repeats, 1.0)


def _is_very_sparse(data: Dataset) -> bool:
    return isinstance(data.X, SparseTable) and data.X.density < _SPARSE_ENOUGH


def _has_small_means(data: Dataset, sample: Sample, backend: Backend) -> bool:
    """Whether X need not be shifted, with room left for correlation."""
    p = data.X.n_columns
    factors = 1 + np.where(sample.centre == 0, 0.0, sample.centre / sample.spread)[:p] ** 2
    worst = np.max(factors * np.where(factors > 1, _penalty(sample, p, backend), 1))
    return bool(
        data.weights is None
        and factors.max() < backend.most_unshifted_factor
        and worst <= MOST_INFLATION[data.X.precision] / 5
    )


def _sparse_moments(data: Dataset, y_centre: Floats) -> Moments:
    """From the stored values alone, on the host, with X not shifted."""
    table, host = data.X, get_backend("numpy")
    assert isinstance(table, SparseTable)

    def sums(rows: slice) -> Moments:
        X = table.sparse_rows(rows).astype(np.float64, copy=False)
        Z = np.c_[np.ones(X.shape[0]), data.Y.host_rows(rows) - y_centre]
        if data.weights is not None:
            Z *= np.sqrt(data.weights.host_rows(rows))
            X = scipy.sparse.diags_array(Z[:, 0]) @ X
        zx, z, root = Z.T @ X, Z[:, 0] @ Z, Z[Z[:, 0] > 0, 0]
        products = np.block([[z[:1], zx[0], z[1:]], [zx[:1].T, (X.T @ X).toarray(), zx[1:].T]])
        return Moments(products, np.einsum("ij,ij->j", Z, Z)[1:], len(root), 2 * np.log(root).sum())

    row_bytes = int(12 * table.density * table.n_columns) + 8 * (1 + data.Y.n_columns)
    least_rows = min(table.n_columns**2 // row_bytes, 2**17)
    return fold_blocks(sums, add_up, data.n_rows, row_bytes, host, least_rows=max(least_rows, 1))


def _is_sound(moments: Moments, reader: RowReader) -> bool:
    """Whether the shift suited the data: nothing overflowed, underflowed or was far off centre.

    Any NaN, infinity or negative weight also shows here, in a sum of squares.
    """
    shift, weight, squares = reader.shift, moments.products[0, 0], all_squares(moments)
    limits = np.finfo(shift.precision)
    tiny, eps = float(limits.tiny), float(limits.eps)
    smallest = reader.data.n_rows * tiny / eps**2
    if not (smallest < weight < 1e300 and squares.max() < 1e300):
        return False
    if offset_factors(moments).max() > _MOST_OFFSET_FACTOR:
        return False
    if squares.min() >= smallest:
        return True
    if squares[vanished := squares < smallest].any():
        return False
    # A zero means a constant column, unless the least step from its centre would vanish too.
    centre = np.concat([shift.x_centre, shift.y_centre])
    doubtful = vanished & (weight * (centre * eps) ** 2 < smallest)

    def is_centre(values: Array, columns: Indices) -> Array:
        return values == reader.backend.asarray(centre[columns])

    return bool(reader.data.holds_everywhere(doubtful, is_centre, reader.backend)[doubtful].all())


def _surveyed(data: Dataset, backend: Backend) -> RowReader:
    """A reader that is safe for any finite data, at the cost of a read."""
    xp, (row, weight) = backend.xp, data.heaviest_row()
    x, y = (table.host_rows(slice(row, row + 1))[0].copy() for table in (data.X, data.Y))
    shift = Shift(x, y, np.float64, np.ones_like(x), np.ones_like(y), weight**-0.5)
    reader = RowReader(data, shift, backend)

    def largest(rows: slice) -> Array:
        X, Z = backend.form(reader.block(rows))
        return xp.concat([xp.max(xp.abs(part), axis=0) for part in (X, Z[:, 1:])])

    sizes = backend.to_numpy(reader.reduce(largest, xp.maximum))
    # Powers of two scale without rounding.
    x_scale, y_scale = np.split(np.exp2(-np.frexp(sizes)[1].clip(-1000, 1000)), [len(x)])
    return reader.but(x_scale=x_scale, y_scale=y_scale)
