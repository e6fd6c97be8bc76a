"""How far the input's own rounding may have moved each column.

A column's `eps` is the relative precision of its type, or 0 if it holds only whole numbers that
the type has room for. A sample suggests which do, and the rows are read to confirm that only if
a rank would depend on it.
"""

from types import ModuleType

import numpy as np

from .._backends import Array, Flags, Floats, Indices
from .._data import Dataset, SparseTable
from .factor import column_norms
from .record import Digest

_EPS = float(np.finfo(np.float64).eps)
OWN_ROUNDING = 1e-12
"""That of a digest's arithmetic, relative to each column's norm."""
# A direction is safe from the input's rounding if it is this many times larger.
_MARGIN = 30


def rounding_of_each(eps: Floats) -> Floats:
    """Float64 values have often been through several operations, each of which rounded them."""
    return np.where(eps > 0, np.maximum(2 * eps, 32 * _EPS), 0.0)


def relative_rounding(eps: Floats, size: Floats, scale: Floats) -> Floats:
    """As a share of `scale`. Each value was rounded in proportion to its `size`."""
    with np.errstate(all="ignore"):
        return np.asarray(rounding_of_each(eps) * (size / scale) + OWN_ROUNDING)


def rounding_of_residuals(coef: Floats, means: Floats, sd: Floats, eps: Floats) -> Floats:
    """A residual is a sum of terms, each rounded in proportion to its size.

    `coef` has shape (..., p, k), and the others are of X and Y side by side.
    """
    p, coef, sizes = coef.shape[-2], np.abs(coef), np.hypot(sd, means)
    y_eps = np.maximum(eps[..., None, p:], _EPS)
    given = column_norms(sizes[..., :p, None] * coef * np.maximum(eps[..., :p, None], y_eps))
    given += y_eps[..., 0, :] * sizes[..., p:]
    ours = sd[..., p:] + (sd[..., None, :p] @ coef)[..., 0, :]
    return np.asarray(2 * given + 20 * _EPS * ours)


def assumed_eps(data: Dataset, is_whole: Flags) -> Floats:
    return np.where(is_whole, 0.0, np.concat([data.X.eps, data.Y.eps]))


def confirmed_eps(data: Dataset, assumed: Floats) -> Floats:
    """Read the columns that were assumed to be whole numbers."""
    declared, home = np.concat([data.X.eps, data.Y.eps]), data.X.home
    if not (asked := assumed < declared).any():
        return declared

    if (
        isinstance(data.X, SparseTable)
        and is_whole_number(data.X.matrix.data, declared[0], np).all()
    ):
        asked[: data.X.n_columns], declared[: data.X.n_columns] = False, 0

    def is_exact(values: Array, columns: Indices) -> Array:
        return is_whole_number(values, home.asarray(declared[columns]), home.xp)

    return np.where(data.holds_everywhere(asked, is_exact), 0.0, declared)


def is_whole_number(values: Array, eps: Array, xp: ModuleType) -> Array:
    """And one that a type of this precision has room for."""
    return (xp.abs(values) * eps <= 2) & (xp.round(values) == values)


def depends_on_eps(digest: Digest, declared: Floats, inflation: float) -> bool:
    """Whether, at the `declared` precision, a direction would be lost that is now kept."""
    sd = digest.x_sd
    if not (assumed := (digest.eps < declared) & (sd > 0)).any():
        return False
    rounding = relative_rounding(declared, np.hypot(sd, digest.x_mean), sd)
    rounding = _MARGIN * np.where(assumed, rounding - OWN_ROUNDING, 0.0)
    if np.sum(rounding**2) * inflation < 1:
        return False
    _, values, directions = np.linalg.svd(digest.R / np.where(sd > 0, sd, 1), full_matrices=False)
    return bool(
        np.any((values > OWN_ROUNDING / _MARGIN) & (values < np.abs(directions) @ rounding))
    )
