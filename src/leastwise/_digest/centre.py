"""Centre the rows themselves, where they are hardly larger than their digest."""

from collections.abc import Callable
from operator import add
from typing import NamedTuple

import numpy as np

from .._backends import Array, Floats, Indices, get_backend
from .._data import Dataset, Table, reduce_blocks
from .factor import compress
from .record import Digest, split_mean
from .rounding import assumed_eps, confirmed_eps

_ONE_BLOCK = 2**17


class Shares(NamedTuple):
    """Of the weight, on the host."""

    kept: Indices | None
    """The rows that have any. None if all do."""
    shares: Floats
    weight: float

    @classmethod
    def of(cls, data: Dataset) -> "Shares":
        if data.weights is None:
            return cls(None, np.full(data.n_rows, 1 / data.n_rows), float(data.n_rows))
        weights = data.weights.host_rows(slice(0, data.n_rows))[:, 0]
        kept = None
        if not (weights.min() > 0 and weights.sum() < np.inf):
            data.check_values()
            data.heaviest_row()
            kept = np.flatnonzero(weights)
            weights = weights[kept]
        return cls(kept, weights / weights.sum(), float(weights.sum()))

    def log_weight(self, data: Dataset) -> float:
        if data.weights is None:
            return 0.0
        weights = data.weights.host_rows(slice(0, data.n_rows))
        return float(np.log(weights[weights > 0]).sum())


def centred_rows(data: Dataset, *, compressed: bool) -> Digest:
    """A digest whose R and C are the rows themselves, centred and weighted, or else their QR."""
    shares, p = Shares.of(data), data.X.n_columns
    reflect = compressed and len(shares.shares) <= p + 1
    x_anchor, x_offset, R = centre(data, data.X, shares, reflect)
    y_anchor, y_offset, C = centre(data, data.Y, shares, reflect)
    R, C, rmse = compress(R, C) if compressed else (R, C, np.zeros(C.shape[1]))
    anchors = np.concat([x_anchor, y_anchor])
    eps = confirmed_eps(data, assumed_eps(data, anchors == np.rint(anchors)))
    mean, remainder = split_mean(anchors, np.concat([x_offset, y_offset]))
    return Digest(
        n_rows=len(shares.shares),
        weight=shares.weight,
        x_centre=mean[:p],
        x_offset=remainder[:p],
        y_centre=mean[p:],
        y_offset=remainder[p:],
        R=R,
        C=C,
        rmse=rmse,
        eps=eps[:p],
        y_eps=eps[p:],
        layout=data.layout,
        log_weight=shares.log_weight(data),
        n_dropped=data.count_dropped(len(shares.shares)),
    )


def centre(data: Dataset, table: Table, of: Shares, reflect: bool) -> tuple[Floats, Floats, Floats]:
    """One of the kept rows, their mean's offset from it, and those rows centred and weighted.

    Centred rows span one direction fewer than their number. With `reflect`, a Householder
    reflection gathers that direction in the first row, which is then left out.
    """
    table = table if of.kept is None else table.subset(of.kept)
    shares = of.shares
    # Distances from one of the rows leave a constant column exactly 0.
    heaviest = int(shares.argmax())
    anchor = table.host_rows(slice(heaviest, heaviest + 1))[0].copy()
    result = np.empty((table.n_rows, table.n_columns))
    roots = np.sqrt(shares)[:, None]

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
        return reduce_blocks(work, add, table.n_rows, 8 * table.n_columns, get_backend("numpy"))

    offset = origin = walk(distances)
    if not np.isfinite(offset).all():
        data.check_values()
    if reflect:  # for the other rows, it comes to a shift of the origin
        origin = offset + (result[0] - offset) * (roots[0] / (1 + roots[0]))
    walk(finish)
    return anchor, offset, result[1:] if reflect else result
