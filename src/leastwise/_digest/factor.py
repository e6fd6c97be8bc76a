"""Triangular factors: by Cholesky where that is accurate, and otherwise by QR."""

from typing import NamedTuple

import numpy as np

from .._backends import (
    Array,
    Backend,
    Floats,
    Indices,
    Moments,
    check_memory,
    free_bytes,
    get_backend,
    solving_place,
)
from .._data import Layout

# How far a product's rounding may be magnified, with the coefficients still right to 1e-10
# (float32: 1e-4).
MOST_INFLATION = {np.float64: 1e4, np.float32: 50.0}
# The least 1 − R² at which rss is still right to about 1e-10 (float32: 1e-3).
LEAST_UNEXPLAINED = {np.float64: 1e-5, np.float32: 1e-4}
# Under this many columns, QR is as quick as Cholesky with its check.
FEW_COLUMNS = 64
# A fit holds about this many matrices of the factor's size at its peak.
_SQUARES = 10
_OTHER_WAYS = (
    "Use SGDRegressor, which needs only a few numbers for each feature, or pass X as a sparse "
    "matrix if it is mostly zeros"
)


class Factor(NamedTuple):
    """`‖AW − Y‖² = ‖RW − C‖² + rss`."""

    R: Floats
    C: Floats
    rss: Floats


class Cholesky(NamedTuple):
    """`gram = lower · lowerᵀ`, on a backend."""

    lower: Array
    inverse: Array
    """Of `lower`."""
    inflation: Floats
    """The variance inflation factors, by which the rounding in `gram` is magnified."""


class UnitEquations(NamedTuple):
    """The normal equations with each column of A divided by its norm."""

    gram: Floats
    cross: Floats
    norms: Floats
    inverse_norms: Floats
    """0 for a column of zeros."""

    @classmethod
    def of(cls, moments: Moments) -> "UnitEquations":
        norms = np.sqrt(moments.products.diagonal())
        inverse, size = np.where(norms > 0, 1 / norms, 0.0), len(norms)
        gram = moments.gram * inverse[:, None]
        gram *= inverse
        # A column of zeros stands in as a unit vector at right angles to all the others.
        gram.flat[:: size + 1] = 1
        return cls(gram, moments.cross * inverse[:, None], norms, inverse)


class CheckedFactor(NamedTuple):
    factor: Factor
    inflation: Floats
    unexplained: float
    """The smallest 1 − R². The subtraction that gives rss magnifies rounding by its inverse."""


def cholesky(gram: Array, backend: Backend) -> Cholesky | None:
    """None if `gram` is singular to working precision."""
    if (lower := backend.cholesky(gram)) is None:
        return None
    inverse = backend.invert_triangular(lower, lower=True)
    inflation = backend.row_dots(inverse.mT, inverse.mT) * backend.xp.linalg.diagonal(gram)
    return Cholesky(lower, inverse, backend.to_numpy(inflation))


def cholesky_factor(moments: Moments, backend: Backend) -> CheckedFactor | None:
    unit, squares = UnitEquations.of(moments), moments.squares
    backend = solving_place(backend, len(unit.norms) - 1)
    if (result := cholesky(backend.asarray(unit.gram), backend)) is None:
        return None
    C = backend.to_numpy(result.inverse @ backend.asarray(unit.cross))
    rss = squares - np.vecdot(C.T, C.T)
    factor = Factor(backend.to_numpy(result.lower).T * unit.norms, C, rss)
    return CheckedFactor(factor, result.inflation, np.where(squares > 0, rss / squares, 1).min())


def compress(
    R: Floats, C: Floats, by_qr: bool = False, gram: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """The same problem in no more rows than columns, and the norms of what is left of C.

    A square result is upper triangular. `gram` is RᵀR, if that is at hand.
    """
    n_rows, p = R.shape
    if n_rows < p or (n_rows == p and _is_triangular(R)):
        return R, C, np.zeros(C.shape[1])
    if n_rows > p >= FEW_COLUMNS and not by_qr and (factor := _by_cholesky(R, C, gram)):
        return factor.R, factor.C, np.sqrt(factor.rss)
    return householder(R, C)


def householder(R: Floats, C: Floats) -> tuple[Floats, Floats, Floats]:
    """As `compress`, by QR, for a problem that is not wide or for a stack of them."""
    if C.shape[-1] <= (p := R.shape[-1]):  # a few more columns cost less than forming Q
        both = np.asarray(np.linalg.qr(np.concat([R, C], axis=-1), mode="r"))
        return both[..., :p, :p].copy(), both[..., :p, p:].copy(), column_norms(both[..., p:, p:])
    Q, triangle = np.linalg.qr(R)
    projected = Q.mT @ C
    return triangle, projected, column_norms(C - Q @ projected)


def _by_cholesky(R: Floats, C: Floats, gram: Floats | None) -> Factor | None:
    """These rows may be rounded already, so the limit on inflation is a tenth of the usual."""
    products, squares = (
        np.concat([R.T @ R if gram is None else gram, R.T @ C], axis=1),
        np.vecdot(C.T, C.T),
    )
    sizes = np.concat([products.diagonal(), squares])
    if not (
        sizes.max() < 1e280
        and not R[:, sizes[: R.shape[1]] < 1e-280].any()
        and squares.min() > 1e-280
    ):
        return None
    result = cholesky_factor(Moments(products, squares, 0, 0.0), get_backend("numpy"))
    if result is None or not (result.inflation.max() <= MOST_INFLATION[np.float64] / 10):
        return None
    return result.factor if result.unexplained > 1e-6 else None


def _is_triangular(R: Floats) -> bool:
    return not (R[-1:, :-1].any() or np.tril(R, -1).any())


def column_norms(matrix: Floats) -> Floats:
    """Euclidean norms, right even where the squares would overflow or underflow."""
    if matrix.size < 1000:  # slow for each value, but a single call
        return np.asarray(np.hypot.reduce(matrix, axis=-2, initial=0.0))
    with np.errstate(all="ignore"):
        norms: Floats = np.sqrt(np.einsum("...ij,...ij->...j", matrix, matrix))
        if (doubtful := ~((norms > 1e-140) & (norms < 1e140))).any():
            part = matrix.mT[doubtful].T
            largest = np.abs(part).max(axis=0, initial=np.finfo(np.float64).tiny)
            part /= largest
            norms[doubtful] = largest * np.sqrt(np.einsum("ij,ij->j", part, part))
    return norms


def kept_features(shares: Floats, layout: Layout) -> Indices | None:
    """All but one level of each category, whose levels together are collinear with the constant.

    Leaving out a rare level would leave the rest nearly so. Otherwise the first is left out, since
    that is the one that least squares does without. None stands for all the features.
    """
    if not layout.categories:
        return None
    is_kept = np.ones(layout.n_features, bool)
    for levels in layout.categories:
        is_kept[levels.start + np.argmax(20 * shares[levels] >= shares[levels].max())] = False
    return np.flatnonzero(is_kept)


def restore_levels(R: Floats, kept: Indices | None, layout: Layout) -> Floats:
    """Centred, the columns of a category's levels add up to 0."""
    if kept is None:
        return R
    whole, is_kept = np.zeros((len(R), layout.n_features)), np.zeros(layout.n_features, bool)
    is_kept[kept] = True
    np.place(whole, np.broadcast_to(is_kept, whole.shape), R)
    for levels in layout.categories:
        whole[:, levels.start + is_kept[levels].argmin()] = -whole[:, levels].sum(axis=1)
    return whole


def factor_fits(n_rows: int, n_features: int, backend: Backend) -> bool:
    return _bytes_needed(n_rows, n_features, 1) <= free_bytes(backend)


def check_factor_fits(
    n_rows: int,
    n_features: int,
    backend: Backend | None = None,
    remedy: str = _OTHER_WAYS,
    copies: int = 1,
) -> None:
    """`copies` is how many digests the work holds."""
    if (needed := _bytes_needed(n_rows, n_features, copies)) > 2**20:
        what = f"a factor of {min(n_rows, n_features):,} × {n_features:,}"
        check_memory(needed, what, remedy, backend)


def _bytes_needed(n_rows: int, n_features: int, copies: int) -> int:
    """With fewer rows than features, a digest is a copy of the rows, and the squares are n × n."""
    order = min(n_rows, n_features)
    return 8 * (_SQUARES * order**2 + (copies * order + 20) * n_features)
