"""The units in which solvers work: every feature with a spread of 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._backends import Array, Floats
from .._digest import Digest, column_norms, relative_rounding


@dataclass(frozen=True, eq=False)
class Standardised:
    """Minimise `‖RW − C‖`, where `W = coef · scale` and the intercept is out of the way."""

    digest: Digest
    fit_intercept: bool
    rows: Array
    """R in the user's units, with all its columns."""
    C: Floats
    scale: Floats
    """Each column's standard deviation or, without an intercept, its root mean square."""
    usable: NDArray[np.bool]
    """Columns that vary by more than their rounding. The others get a coefficient of 0."""
    rounding: Floats
    """How far the input's rounding, and ours, may have moved each usable column of R."""

    @cached_property
    def R(self) -> Floats:
        """The usable columns, each of norm 1."""
        rows = self.rows if self.usable.all() else self.rows[:, self.usable]
        return np.asarray(rows / self.scale[self.usable])

    @cached_property
    def to_coef(self) -> Floats:
        """1 / scale, or 0 for a column that is not usable."""
        return np.divide(1, self.scale, out=np.zeros_like(self.scale), where=self.usable)

    @cached_property
    def y_scale(self) -> Floats:
        norms = np.hypot(column_norms(self.C), self.digest.rmse)
        return np.where(norms > 0, norms, 1.0)

    def coef(self, W: Floats) -> Floats:
        """Coefficients in the user's units, from standardised ones of shape (..., usable, k)."""
        coef = np.zeros((*W.shape[:-2], len(self.scale), W.shape[-1]))
        coef[..., self.usable, :] = W / self.scale[self.usable, None]
        return coef

    def intercept(self, coef: Floats) -> Floats:
        return self.digest.intercept(coef) if self.fit_intercept else np.zeros_like(coef[..., 0, :])


def standardise(digest: Digest, fit_intercept: bool) -> Standardised:
    scale, rounding = column_scales(digest.x_sd, digest.x_mean, digest.eps, fit_intercept)
    R, C = (digest.R, digest.C) if fit_intercept else digest.uncentred()
    usable = rounding < 1
    return Standardised(digest, fit_intercept, R, C, scale, usable, rounding[usable])


def column_scales(
    sd: Floats, mean: Floats, eps: Floats, fit_intercept: bool
) -> tuple[Floats, Floats]:
    """Each column's scale, and its rounding as a share of that."""
    size = np.hypot(sd, mean)
    scale = sd if fit_intercept else size
    return scale, np.where(scale > 0, relative_rounding(eps, size, scale), np.inf)
