"""The pass: sums and products of the shifted rows, in one read if the shift suited them."""

from typing import NamedTuple

import numpy as np

from .._backends import Array, Backend, Flags, Floats, Indices, Moments
from .._data import Dataset, RowReader, Shift, SparseTable, Table, add_up
from .factor import MOST_INFLATION

_SAMPLE_ROWS, _SAMPLE_WEIGHTS = 63, 4096
_MARKS = (np.arange(_SAMPLE_ROWS) + 0.5) / _SAMPLE_ROWS
# A centre is poor if the squares about it are over this many times those about the mean.
_MOST_OFFSET_FACTOR = 400
# A sum of 256 recurring values was measured to round up to 8 times worse than others.
_REPEAT_PENALTY_A_TERM = 8 / 256


class Reading(NamedTuple):
    reader: RowReader
    moments: Moments
    """On the host."""
    penalty: Floats
    """For each feature, how much worse than usual its products have been rounded."""
    worst_offset: float
    """The largest ratio of a numeric column's squares about its centre to those about its mean."""
    is_whole: Flags
    """The features and targets in which a sample had only whole numbers."""


def read_checked(
    data: Dataset, backend: Backend, *, diagonal: bool = False, in_float64: bool = False
) -> Reading:
    """Shift by a sample's median. If the sums show that it was unsuitable, survey and read again.

    Unlike a mean, a median leaves a constant column exactly 0. The `diagonal` mode treats every
    column as a target, and so gives only sums and squares.
    """
    (ordered, repeats), p = _take_sample(data), data.X.n_columns
    centre = ordered[_SAMPLE_ROWS // 2]
    worst_penalty = _REPEAT_PENALTY_A_TERM * backend.longest_sum(p)
    shift = Shift(centre[:p], centre[p:], np.float64 if in_float64 else data.X.precision)
    penalty = np.where(repeats[:p], worst_penalty, 1.0)
    if isinstance(data.X, SparseTable) and data.X.is_very_sparse:
        shift = Shift(np.zeros(p), shift.y_centre)
    elif data.layout.categories:
        shift.x_centre[data.layout.is_level] = 0
    elif backend.most_unshifted_loss and _has_small_means(data, ordered[:, :p], penalty, backend):
        shift = shift._replace(x_centre=np.zeros(p))
    moments = read_moments(reader := RowReader(data, shift, backend), diagonal)
    if (offset := _checked_offset(moments, reader)) is None:
        data.check_values()
        moments = read_moments(reader := _surveyed(data, backend), diagonal)
        penalty, offset = np.full(p, worst_penalty), _worst_offset(moments, data)
    return Reading(reader, moments, penalty, offset, (ordered == np.rint(ordered)).all(axis=0))


def read_moments(reader: RowReader, diagonal: bool = False) -> Moments:
    backend, data = reader.backend, reader.data

    def moments(rows: slice) -> Moments:
        block = reader.block(rows, for_moments=True)
        if diagonal:
            block = block._replace(features=[], targets=[*block.features, *block.targets])
        return backend.moments(block)

    size = data.n_columns * (1 if diagonal else data.X.n_columns)
    return backend.moments_to_numpy(reader.reduce(moments, add_up, result_values=size))


def _take_sample(data: Dataset) -> tuple[Floats, Flags]:
    """A few rows of `[X, Y]` with each column sorted, and the columns in which values recur.

    The rounding errors of those pile up, where others' cancel. Each row's neighbour shows runs.
    """
    rows = _sample_rows(data.n_rows, data.weights)
    both = np.concat([rows, np.maximum(rows - 1, 0)])
    values = np.concat([data.X.host_rows(both), data.Y.host_rows(both)], axis=1)
    ordered = values[:_SAMPLE_ROWS]
    is_equal = ordered == values[_SAMPLE_ROWS:]
    ordered.sort(axis=0)
    is_equal[1:] |= ordered[1:] == ordered[:-1]
    repeats = is_equal.any(axis=0)
    if data.weights is None and repeats.any():  # the sums of a column of 0 and 1 are exact
        repeats &= (ordered * (ordered - 1)).any(axis=0)
    return ordered, repeats


def _sample_rows(n_rows: int, weights: Table | None) -> Indices:
    """Evenly spaced rows or, with weights, rows drawn in proportion to a sample of those."""
    if weights is None:
        return (_MARKS * n_rows).astype(np.int64)
    step = n_rows // _SAMPLE_WEIGHTS | 1
    running = np.cumsum(weights.host_rows(slice(0, n_rows, step)))
    drawn: Indices = np.minimum(np.searchsorted(running, _MARKS * running[-1]), len(running) - 1)
    return step * drawn


def _has_small_means(data: Dataset, ordered: Floats, penalty: Floats, backend: Backend) -> bool:
    """Whether X need not be shifted, with room left for correlation."""
    centre, sixth = ordered[_SAMPLE_ROWS // 2], _SAMPLE_ROWS // 6
    spread = (ordered[-1 - sixth] - ordered[sixth]) / 2
    losses = 1 + np.where(centre == 0, 0.0, centre / spread) ** 2
    return bool(
        data.weights is None
        and not backend.works_in_place(data.n_columns)
        and np.all(losses < backend.most_unshifted_loss)
        and np.all(
            losses * np.where(losses > 1, penalty, 1) <= MOST_INFLATION[data.X.precision] / 5
        )
    )


def _numeric_totals(moments: Moments, data: Dataset) -> tuple[Floats, Floats]:
    """The sum and the squares of each column. A level's are replaced by harmless ones."""
    sums = moments.products[0, 1:]
    squares = np.concat([moments.products.diagonal()[1:], moments.squares])
    if not data.layout.categories:
        return sums, squares
    is_level = np.pad(data.layout.is_level, (0, data.Y.n_columns))
    return np.where(is_level, 0.0, sums), np.where(is_level, 1.0, squares)


def _worst_offset(moments: Moments, data: Dataset) -> float:
    sums, squares = _numeric_totals(moments, data)
    share = float((sums * (sums / moments.products[0, 0]) / np.maximum(squares, 1e-300)).max())
    return 1 / max(1 - share, 1e-300)


def _checked_offset(moments: Moments, reader: RowReader) -> float | None:
    """`worst_offset`, or None if something overflowed, underflowed or was far off centre.

    Any NaN, infinity or negative weight also shows here, in a sum of squares.
    """
    data, shift, weight = reader.data, reader.shift, moments.products[0, 0]
    limits, (_, squares) = np.finfo(shift.precision), _numeric_totals(moments, data)
    smallest = data.n_rows * float(limits.tiny) / float(limits.eps) ** 2
    if not (smallest < weight < 1e300 and squares.max() < 1e300):
        return None
    if (offset := _worst_offset(moments, data)) > _MOST_OFFSET_FACTOR:
        return None
    if squares.min() >= smallest:
        return offset
    if squares[vanished := squares < smallest].any():
        return None
    # A zero means a constant column, unless the least step from its centre would vanish too.
    centre = np.concat([shift.x_centre, shift.y_centre])
    doubtful = vanished & (weight * (centre * float(limits.eps)) ** 2 < smallest)

    def is_centre(values: Array, columns: Indices) -> Array:
        return values == data.X.home.asarray(centre[columns])

    return offset if data.holds_everywhere(doubtful, is_centre)[doubtful].all() else None


def _surveyed(data: Dataset, backend: Backend) -> RowReader:
    """A reader that is safe for any finite data, at the cost of a read."""
    xp, (row, weight), is_level = backend.xp, data.heaviest_row(), data.layout.is_level
    x, y = (table.host_rows(slice(row, row + 1))[0].copy() for table in (data.X, data.Y))
    x[is_level] = 0
    shift = Shift(x, y, np.float64, np.ones_like(x), np.ones_like(y), weight**-0.5)
    reader = RowReader(data, shift, backend)

    def largest(rows: slice) -> Array:
        X, Z = backend.form(reader.block(rows))
        return xp.concat([xp.max(xp.abs(part), axis=0) for part in (X, Z[:, 1:])])

    sizes = backend.to_numpy(reader.reduce(largest, xp.maximum, new_columns=len(x)))
    # Powers of two scale without rounding.
    x_scale, y_scale = np.split(np.exp2(-np.frexp(sizes)[1].clip(-1000, 1000)), [len(x)])
    x_scale[is_level] = 1
    return RowReader(data, shift._replace(x_scale=x_scale, y_scale=y_scale), backend)
