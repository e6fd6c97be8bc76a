"""Each column's mean and standard deviation: what can be known of the rows in O(p)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._backends import Backend, Floats
from .._data import Dataset
from .matrices import column_norms
from .moments import read_checked
from .record import Digest
from .rounding import assumed_eps, confirmed_eps, relative_rounding
from .sparse_route import sparse_rows, suits_iterating


@dataclass(frozen=True, eq=False)
class Spread:
    """Weighted statistics of the features and then the targets, side by side."""

    weight: float
    mean: Floats
    sd: Floats
    eps: Floats
    """The relative precision of the features alone."""

    @classmethod
    def of(cls, digest: Digest) -> Self:
        sd = np.concat([digest.x_sd, digest.y_sd()])
        return cls(digest.weight, np.concat([digest.x_mean, digest.y_mean]), sd, digest.eps)

    def __add__(self, other: "Spread") -> "Spread":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        mine, theirs = np.sqrt([self.weight / weight, other.weight / weight])
        sd = column_norms(np.stack([mine * self.sd, theirs * other.sd, mine * theirs * gap]))
        return Spread(weight, self.mean + theirs**2 * gap, sd, np.maximum(self.eps, other.eps))


def read_spread(data: Dataset, backend: Backend) -> Spread:
    """Check the values, and measure the columns."""
    if suits_iterating(data):
        return Spread.of(sparse_rows(data))
    with backend.activate():
        reader, moments, sample = read_checked(data, backend, diagonal=True)
        shift, weight, p = reader.shift, moments.products[0, 0], data.X.n_columns
        offset = moments.products[0, 1:] / weight
        sd = np.sqrt(np.maximum(moments.squares / weight - offset**2, 0))
        if shift.x_scale is not None and shift.y_scale is not None:
            scale = np.concat([shift.x_scale, shift.y_scale])
            weight, offset, sd = (
                weight / shift.root_scale / shift.root_scale,
                offset / scale,
                sd / scale,
            )
        mean, eps = (
            np.concat([shift.x_centre, shift.y_centre]) + offset,
            assumed_eps(data, sample.is_whole),
        )
        is_lost = relative_rounding(data.X.eps, np.abs(mean[:p]), sd[:p]) >= 1
        if np.any(is_lost & (sd[:p] > 0)):
            eps = confirmed_eps(data, eps)
        return Spread(float(weight), mean, sd, eps[:p])
