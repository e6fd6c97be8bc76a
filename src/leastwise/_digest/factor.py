"""Factor the normal equations by Cholesky, and measure what that lost."""

from typing import NamedTuple

from .._backends import Array, Backend, Floats
from .moments import Moments


class Factor(NamedTuple):
    """`‖AW − Y‖² = ‖RW − C‖² + rss`, for the shifted and weighted `A = [1, X]` and Y."""

    R: Array
    C: Array
    rss: Array

    def on_host(self, backend: Backend) -> "Factor":
        """In one transfer: rss rides below C."""
        xp, size = backend.xp, self.R.shape[0]
        below = xp.concat([xp.zeros_like(self.R[0, :]), self.rss])
        packed = backend.to_numpy(xp.concat([xp.concat([self.R, self.C], axis=1), below[None, :]]))
        return Factor(packed[:-1, :size], packed[:-1, size:], packed[-1, size:])


class UnitEquations(NamedTuple):
    """The normal equations with each column of A divided by its norm."""

    gram: Array
    cross: Array
    norms: Array
    inverse_norms: Array
    """0 for a column of zeros."""


class CholeskyResult(NamedTuple):
    factor: Factor
    inflation: Floats
    """Each feature's variance inflation factor, by which the products' rounding is magnified."""
    unexplained: float
    """The smallest 1 − R². The subtraction that gives rss magnifies rounding by its inverse."""


def unit_equations(moments: Moments, backend: Backend) -> UnitEquations:
    xp = backend.xp
    norms = xp.sqrt(xp.linalg.diagonal(moments.gram))
    inverse = xp.where(norms > 0, 1 / norms, 0.0)
    # A column of zeros stands in as a unit vector at right angles to all the others.
    diagonal = xp.eye(norms.shape[0], dtype=xp.bool, device=backend.device)
    gram = xp.where(diagonal, 1.0, moments.gram * inverse * inverse[:, None])
    return UnitEquations(gram, moments.cross * inverse[:, None], norms, inverse)


def cholesky_factor(moments: Moments, backend: Backend) -> CholeskyResult | None:
    """The factor, or None if the equations are singular to working precision."""
    xp = backend.xp
    unit = unit_equations(moments, backend)
    lower = backend.cholesky(unit.gram)
    if lower is None:
        return None
    inverse = backend.invert_triangular(lower, lower=True)
    C = inverse @ unit.cross
    rss = moments.y_squares - xp.sum(C * C, axis=0)
    inflation = xp.sum(inverse * inverse, axis=0)
    unexplained = xp.where(moments.y_squares > 0, rss / moments.y_squares, 1.0)
    verdict, size = backend.to_numpy(xp.concat([inflation, unexplained])), lower.shape[0]
    factor = Factor(lower.mT * unit.norms, C, rss)
    return CholeskyResult(factor, verdict[1:size], verdict[size:].min())
