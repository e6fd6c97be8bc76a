"""Each column's mean and standard deviation: what can be known of the rows in O(p)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._backends import Array, Backend, Floats
from .._data import Dataset
from .matrices import column_norms
from .moments import are_sound
from .record import Digest
from .shift import ShiftedBlock, ShiftedReader, sampled_shift, surveyed_shift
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
    xp = backend.xp

    def sums(block: ShiftedBlock) -> Array:
        X, Z, _ = block
        root, Y = Z[:, :1], Z[:, 1:]
        plain = xp.concat([backend.dots(root, part) for part in (root, X, Y)])
        return xp.stack([plain, xp.concat([plain[:1], backend.dots(X, X), backend.dots(Y, Y)])])

    with backend.activate():
        reader = ShiftedReader(data, sampled_shift(data), backend)
        totals = reader.fold(sums, xp.add)
        if not are_sound(totals, reader):
            data.check_values()
            reader = ShiftedReader(data, surveyed_shift(data, backend), backend)
            totals = reader.fold(sums, xp.add)
        totals, shift = backend.to_numpy(totals), reader.shift
        weight = totals[0, 0]
        offset, mean_square = totals[:, 1:] / weight
        sd = np.sqrt(np.maximum(mean_square - offset**2, 0))
        if (scales := shift.scales) is not None:
            factors = np.concat([scales.x, scales.y])
            weight, offset, sd = (weight**0.5 / scales.root) ** 2, offset / factors, sd / factors
        return Spread(weight, np.concat([shift.x_centre, shift.y_centre]) + offset, sd, data.X.eps)
