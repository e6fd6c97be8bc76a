"""The fits that the normal equations cannot settle, from their QR factors.

The rules for rank and for the answer of least norm are those of `LinearRegression`. Here the fits
run along the first axis.
"""

from typing import NamedTuple

import numpy as np

from .._backends import Flags, Floats, Indices, get_backend
from .._data import reduce_blocks
from .._digest import column_norms, householder, relative_rounding, rounding_of_residuals
from .._solvers import collinear_columns, resolved_directions
from .pieces import ROOT_SCALE, Factors
from .solver import Answers, Settings


class _Solution(NamedTuple):
    coef: Floats
    whitener: Floats
    """P, such that PPᵀ is the pseudo-inverse of RᵀR."""
    basis: Floats
    """Of the rows' span, where that is not everything."""
    rank: Floats
    is_collinear: Flags


def put_carefully(
    answers: Answers, fits: Indices, factors: Factors, n_rows: Floats, settings: Settings
) -> None:
    """Solve the factors, as these fits of the answers."""

    def solve(own: slice) -> None:
        answers.put(fits[own], _solve(factors[own], n_rows[own], settings))

    row_bytes = 32 * factors.pairs.order * factors.pairs.width
    reduce_blocks(solve, lambda *_: None, len(fits), row_bytes, get_backend("numpy"))


def _solve(factors: Factors, n_rows: Floats, settings: Settings) -> Answers:
    p, root = factors.pairs.n_features, factors.values[:, :1, 0]
    scaled = factors.values[:, :, 1:] / root[:, None]
    is_lost = ~np.isfinite(scaled).all(axis=(1, 2))  # no weight, or values that overflow
    scaled[is_lost] = 0
    means, rows, floor = factors.anchors + scaled[:, 0], scaled[:, 1:-1], scaled[:, -1, p:]
    sd, eps = column_norms(scaled[:, 1:]), factors.marks
    if not settings.fit_intercept:
        rows = np.concat([means[:, None], rows], axis=1)
    R, C = rows[..., :p], rows[..., p:]
    if settings.alpha:
        penalty = np.where(is_lost, 1, np.sqrt(settings.alpha) * ROOT_SCALE / root.T).T[:, None]
        penalty = penalty * np.eye(p, rows.shape[2])
        both = np.concat([rows, penalty], axis=1)
        R, C = both[..., :p], both[..., p:]
    if R.shape[1] > p:
        R, C, _ = householder(R, C)

    scale, sizes = column_norms(R), np.hypot(sd, means)
    rounding = relative_rounding(eps[:, :p] * (not settings.alpha), sizes[:, :p], scale)
    usable = (rounding < 1) & (scale > 0)
    to_coef = np.where(usable, 1 / scale, 0.0)
    solution = _least_norm(R * to_coef[:, None], C, np.where(usable, rounding, 1.0), usable)
    coef, whitener = (it * to_coef[:, :, None] for it in solution[:2])
    rmse = np.hypot(column_norms(rows[..., :p] @ coef - rows[..., p:]), floor)

    is_exact = rmse <= rounding_of_residuals(coef, means, sd, eps)
    df = n_rows - solution.rank - settings.fit_intercept
    has_errors = ~is_exact & (df[:, None] > 0) & (not settings.alpha)
    sigma = np.where(has_errors, rmse / np.sqrt(df[:, None]), np.nan)
    is_open = solution.is_collinear | ~usable
    lengths = np.where(is_open, np.nan, column_norms(whitener.mT))
    at_origin = np.hypot(1, column_norms(whitener.mT @ means[:, :p, None]))
    # The intercept is open if the way from the means to the origin leaves the rows' span.
    way = (means[:, :p] * to_coef * solution.is_collinear)[:, :, None]
    outside = way - solution.basis @ (solution.basis.mT @ way)
    slack = np.minimum(np.where(usable, rounding, 0).max(axis=1, initial=0) ** 0.5, 0.1)
    is_unknown = np.abs(outside).sum(axis=(1, 2)) > slack * (1 + np.abs(way).sum(axis=(1, 2)))
    is_unknown |= not settings.fit_intercept
    coef[is_lost] = means[is_lost] = np.nan
    intercept = means[:, p:] - (means[:, None, :p] @ coef)[:, 0]
    return Answers(
        coef=coef.T,
        intercept=intercept.T if settings.fit_intercept else 0.0,
        stderr=(lengths[:, :, None] * sigma[:, None]).T,
        intercept_stderr=np.where(is_unknown, np.nan, (at_origin * sigma).T),
        r2=np.where(sd[:, p:] > 0, 1 - (rmse / sd[:, p:]) ** 2, is_exact).T,
        df_resid=df,
        rank=solution.rank,
    )


def _least_norm(R: Floats, C: Floats, rounding: Floats, usable: Flags) -> _Solution:
    """The columns of each triangle R have norm 1, or 0 if they are not usable."""
    p = R.shape[1]
    is_regular = (np.abs(np.linalg.diagonal(R)) > rounding).all(axis=1)
    coef, whitener = _back_substitute(np.where(is_regular[:, None, None], R, np.eye(p)), C)
    is_regular &= p * np.sum((whitener * rounding[:, :, None]) ** 2, axis=(1, 2)) < 1
    solution = _Solution(
        coef, whitener, np.zeros_like(R), np.full(len(R), float(p)), np.zeros_like(usable)
    )
    if is_regular.all():
        return solution

    (others,) = np.nonzero(~is_regular)
    is_kept, directions = resolved_directions(R[others], rounding[others], np)
    ranks = solution.rank[others] = is_kept.sum(axis=1)
    for rank in np.unique(ranks).tolist():
        fits = others[has_rank := ranks == rank]
        kept = directions[has_rank][is_kept[has_rank]].reshape(len(fits), rank, p)
        basis = np.linalg.qr((kept * usable[fits, None]).mT).Q
        own, inverse = _back_substitute(*householder(R[fits] @ basis, C[fits])[:2])
        coef[fits], whitener[fits] = basis @ own, 0
        whitener[fits, :, :rank], solution.basis[fits, :, :rank] = basis @ inverse, basis
        is_short = rank < usable[fits].sum(axis=1, keepdims=True)
        outside = (1 - np.sum(basis * basis, axis=2)) * usable[fits]
        solution.is_collinear[fits] = is_short & collinear_columns(outside, rounding[fits], np)
    return solution


def _back_substitute(R: Floats, C: Floats) -> tuple[Floats, Floats]:
    """R⁻¹C and R⁻¹."""
    k, identities = C.shape[2], np.broadcast_to(np.eye(R.shape[1]), R.shape)
    both = np.linalg.solve(R, np.concat([C, identities], axis=2))
    return both[..., :k], both[..., k:]
