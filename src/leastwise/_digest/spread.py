"""Each column's mean and standard deviation: the pass's diagonal mode, which takes O(p) memory."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._backends import Backend, Floats
from .._data import Dataset
from .factor import column_norms
from .moments import read_checked
from .record import Centred, pool_means
from .rounding import assumed_eps, confirmed_eps, relative_rounding


@dataclass(frozen=True, eq=False)
class Spread:
    """Weighted statistics of the features and then the targets, side by side."""

    n_rows: int
    """Of positive weight."""
    weight: float
    mean: Floats
    sd: Floats
    eps: Floats
    """As a digest's, for the features alone."""

    @classmethod
    def of(cls, rows: Centred) -> Self:
        mean, sd = np.concat([rows.x_mean, rows.y_mean]), np.concat([rows.x_sd, rows.y_sd])
        return cls(rows.n_rows, rows.weight, mean, sd, rows.eps)

    def __add__(self, other: "Spread") -> "Spread":
        weights = np.array([self.weight, other.weight])
        gaps = np.stack([self.mean, other.mean]) - self.mean
        roots, offset, between = pool_means(weights, gaps)
        sd = column_norms(np.vstack([roots[0] * self.sd, roots[1] * other.sd, between]))
        n_rows, eps = self.n_rows + other.n_rows, np.maximum(self.eps, other.eps)
        return Spread(n_rows, float(weights.sum()), self.mean + offset, sd, eps)


def read_spread(data: Dataset, backend: Backend) -> Spread:
    """Check the values, and measure the columns."""
    with backend.activate():
        reading = read_checked(data, backend, diagonal=True)
        p = data.X.n_columns
        shift = reading.reader.shift
        moments = reading.moments
        weight = reading.moments.products[0, 0]
        offset = moments.products[0, 1:] / weight
        sd = np.sqrt(np.maximum(moments.squares / weight - offset**2, 0))
        if shift.x_scale is not None and shift.y_scale is not None:
            scale = np.concat([shift.x_scale, shift.y_scale])
            weight = weight / shift.root_scale
            weight, offset, sd = weight / shift.root_scale, offset / scale, sd / scale
        mean = np.concat([shift.x_centre, shift.y_centre]) + offset
        eps = data.X.eps
        if eps.any():
            eps = assumed_eps(data, reading.is_whole)
            if np.any(
                (relative_rounding(data.X.eps, np.abs(mean[:p]), sd[:p]) >= 1) & (sd[:p] > 0)
            ):
                eps = confirmed_eps(data, eps)
        return Spread(int(moments.n_rows), float(weight), mean, sd, eps[:p])
