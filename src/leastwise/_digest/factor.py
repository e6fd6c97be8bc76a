"""Factor the normal equations by Cholesky, and measure what that lost."""

from typing import NamedTuple

import numpy as np

from .._backends import Array, Backend, Floats, Moments


class Factor(NamedTuple):
    """`‖AW − Y‖² = ‖RW − C‖² + rss`, for the shifted and weighted `A = [1, X]` and Y."""

    R: Floats
    C: Floats
    rss: Floats


class UnitEquations(NamedTuple):
    """The normal equations with each column of A divided by its norm."""

    gram: Floats
    cross: Floats
    norms: Floats
    inverse_norms: Floats
    """0 for a column of zeros."""


class Cholesky(NamedTuple):
    """`gram = lower · lowerᵀ`, on a backend."""

    lower: Array
    inverse: Array
    """Of `lower`."""
    inflation: Floats
    """The variance inflation factors, by which the rounding in `gram` is magnified."""


class CheckedFactor(NamedTuple):
    factor: Factor
    inflation: Floats
    """For each feature."""
    unexplained: float
    """The smallest 1 − R². The subtraction that gives rss magnifies rounding by its inverse."""


def cholesky(gram: Array, backend: Backend) -> Cholesky | None:
    """None if `gram` is singular to working precision."""
    if (lower := backend.cholesky(gram)) is None:
        return None
    inverse = backend.invert_triangular(lower, lower=True)
    inflation = backend.row_dots(inverse.mT, inverse.mT) * backend.xp.linalg.diagonal(gram)
    return Cholesky(lower, inverse, backend.to_numpy(inflation))


def unit_equations(moments: Moments) -> UnitEquations:
    norms = np.sqrt(moments.products.diagonal())
    inverse = np.where(norms > 0, 1 / norms, 0.0)
    products, size = moments.products * inverse[:, None], len(norms)
    gram = products[:, :size] * inverse
    # A column of zeros stands in as a unit vector at right angles to all the others.
    gram.flat[:: size + 1] = 1
    return UnitEquations(gram, products[:, size:], norms, inverse)


def cholesky_factor(moments: Moments, backend: Backend) -> CheckedFactor | None:
    unit, squares = unit_equations(moments), moments.squares
    if (result := cholesky(backend.asarray(unit.gram), backend)) is None:
        return None
    C = backend.to_numpy(result.inverse @ backend.asarray(unit.cross))
    rss = squares - np.einsum("ij,ij->j", C, C)
    factor = Factor(backend.to_numpy(result.lower).T * unit.norms, C, rss)
    return CheckedFactor(
        factor, result.inflation[1:], np.where(squares > 0, rss / squares, 1).min()
    )
