"""The units in which solvers work: every feature with a spread of 1."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._backends import Floats
from .._digest import Digest, column_norms

_EPS = float(np.finfo(np.float64).eps)


@dataclass(frozen=True, eq=False)
class Standardised:
    """Minimise `‖RW − C‖`, where `W = coef · scale` and the intercept is out of the way."""

    R: Floats
    """The usable columns, each of norm 1."""
    C: Floats
    scale: Floats
    """Each column's standard deviation or, without an intercept, its root mean square."""
    usable: NDArray[np.bool]
    """Columns that vary by more than their rounding. The others get a coefficient of 0."""
    rounding: Floats
    """How far the input's rounding, and ours, may have moved each column of R."""

    def coef(self, W: Floats) -> Floats:
        """Coefficients in the user's units, from standardised ones of shape (..., usable, k)."""
        coef = np.zeros((*W.shape[:-2], len(self.scale), W.shape[-1]))
        coef[..., self.usable, :] = W / self.scale[self.usable, None]
        return coef


def standardise(digest: Digest, fit_intercept: bool) -> Standardised:
    R, C = digest.R, digest.C
    scale, rounding = column_scales(column_norms(R), digest.x_mean, digest.eps, fit_intercept)
    if not fit_intercept:
        # The means are all that centring took out of the rows.
        R, C = np.vstack([digest.x_mean, R]), np.vstack([digest.y_mean, C])
    usable = rounding < 1
    if not usable.all():
        R = R[:, usable]
    return Standardised(R / scale[usable], C, scale, usable, rounding[usable])


def column_scales(
    sd: Floats, mean: Floats, eps: Floats, fit_intercept: bool
) -> tuple[Floats, Floats]:
    """Each column's scale, and its rounding as a share of that."""
    size = np.hypot(sd, mean)
    scale = sd if fit_intercept else size
    # Each value was rounded in proportion to its size, however small the spread.
    return scale, np.maximum(2 * eps, 32 * _EPS) * (size / scale) + 1e-12
