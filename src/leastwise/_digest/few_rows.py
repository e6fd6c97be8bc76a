"""Rows so few that they are hardly larger than their digest."""

from collections.abc import Callable
from dataclasses import replace
from operator import add

import numpy as np
from numpy.typing import NDArray

from .._backends import Array, Floats, get_backend
from .._data import Dataset, Table, fold_blocks
from .matrices import compress
from .record import Digest
from .rounding import assumed_eps, confirmed_eps

_ONE_BLOCK = 2**17


def digest_few_rows(data: Dataset) -> Digest:
    """Centre the rows and, if they outnumber the columns, take their QR."""
    rows = centred_rows(data, reflect=data.n_rows <= data.X.n_columns + 1)
    if len(rows.R) < data.X.n_columns:
        return rows
    R, C, rmse = compress(rows.R, rows.C)
    return replace(rows, R=R, C=C, rmse=rmse)


def centred_rows(data: Dataset, *, reflect: bool = False) -> Digest:
    """A digest whose R and C are the rows themselves, centred and weighted.

    Centred rows span one direction fewer than their number. With `reflect`, a Householder
    reflection gathers that direction in the first row, which is then left out.
    """
    kept, shares, weight = positive_shares(data)
    x_centre, x_offset, R = centre(data, data.X, kept, shares, reflect)
    y_centre, y_offset, C = centre(data, data.Y, kept, shares, reflect)
    rmse, log_weight = np.zeros(C.shape[1]), 0.0
    if data.weights is not None:
        weights = data.weights.host_rows(slice(0, data.n_rows))
        log_weight = float(np.log(weights[weights > 0]).sum())
    centres, p = np.concat([x_centre, y_centre]), len(x_centre)
    eps = confirmed_eps(data, assumed_eps(data, centres == np.rint(centres)))
    return Digest(
        len(shares), weight, x_centre, x_offset, y_centre, y_offset, R, C, rmse, eps[:p],
        data.layout, log_weight, eps[p:],
    )  # fmt: skip


def positive_shares(data: Dataset) -> tuple[NDArray[np.int64] | None, Floats, float]:
    """The rows that have weight (None if all do), their shares of it, and its total."""
    if data.weights is None:
        return None, np.full(data.n_rows, 1 / data.n_rows), float(data.n_rows)
    weights, kept = data.weights.host_rows(slice(0, data.n_rows))[:, 0], None
    if not (weights.min() > 0 and weights.sum() < np.inf):
        data.check_values()
        data.heaviest_row()
        kept = np.flatnonzero(weights)
        weights = weights[kept]
    return kept, weights / weights.sum(), float(weights.sum())


def centre(
    data: Dataset, table: Table, kept: NDArray[np.int64] | None, shares: Floats, reflect: bool
) -> tuple[Floats, Floats, Floats]:
    """The mean of the kept rows as a centre and an offset, and those rows centred and weighted."""
    table = table if kept is None else table.subset(kept)
    # Distances from one of the rows leave a constant column exactly 0.
    heaviest = int(shares.argmax())
    anchor = table.host_rows(slice(heaviest, heaviest + 1))[0].copy()
    result, roots = np.empty((table.n_rows, table.n_columns)), np.sqrt(shares)[:, None]

    def distances(rows: slice) -> Array:
        return shares[rows] @ np.subtract(table.host_rows(rows), anchor, out=result[rows])

    def finish(rows: slice) -> int:
        block = result[rows]
        block -= origin
        block *= roots[rows]
        return len(block)

    def walk(work: Callable[[slice], Array]) -> Array:
        if result.size < _ONE_BLOCK:
            return work(slice(0, table.n_rows))
        return fold_blocks(work, add, table.n_rows, 8 * table.n_columns, get_backend("numpy"))

    offset = origin = walk(distances)
    if not np.isfinite(offset).all():
        data.check_values()
    if reflect:  # for the other rows, it comes to a shift of the origin
        origin = offset + (result[0] - offset) * (roots[0] / (1 + roots[0]))
    walk(finish)
    return anchor, offset, result[1:] if reflect else result
