"""The batched solver: Cholesky's method on each fit's normal equations, with a check on each.

A fit passes if its variance inflation factors leave it as accurate as one `LinearRegression`.
The others are for `careful.py`.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._backends import Array, Backend, Flags, Floats, Pairs, check_memory
from .._data import Rows
from .._digest import LEAST_UNEXPLAINED, MOST_INFLATION, rounding_of_each

# Between these, neither a sum of squares nor the ratio of two can overflow.
_LEAST_SQUARE, _MOST_SQUARE = 1e-140, 1e140


class Settings(NamedTuple):
    fit_intercept: bool
    alpha: float

    def least_rows(self, n_features: int) -> int:
        return 1 if self.alpha else max(n_features + self.fit_intercept, 1)


class Answers(NamedTuple):
    """The fits run along the last axis, and any targets along the first."""

    coef: Array
    intercept: Array
    stderr: Array
    intercept_stderr: Array
    r2: Array
    df_resid: Array
    rank: Array

    @classmethod
    def empty(cls, pairs: Pairs, n_fits: int) -> Self:
        p, k = pairs.n_features, pairs.n_targets
        what = f"{n_fits:,} fits of {p:,} feature(s) and {k:,} target(s)"
        needed = 8 * (n_fits * (k * (2 * p + 3) + 6) + 64 * pairs.size)
        check_memory(needed, what, "Fit fewer rows, features or targets at a time")
        shapes = ((k, p), (k,), (k, p), (k,), (k,), ())
        return cls._make([*(np.empty((*it, n_fits)) for it in shapes), np.empty(n_fits, np.int64)])

    def put(self, fits: Rows, own: "Answers") -> None:
        for field, values in zip(self, own, strict=True):
            field[..., fits] = values

    def blank(self, is_blank: Flags) -> None:
        self.put(np.flatnonzero(is_blank), Answers._make([*[np.nan] * 6, 0]))


class Sums(NamedTuple):
    """Of some fits, on a backend."""

    products: Array
    """A row of `Pairs` for each fit."""
    anchors: Array
    """What was subtracted from each column of X and Y, with the fits along the last axis."""
    n_rows: Array
    """In float64, for the degrees of freedom."""
    gross: Array | None = None
    """As `anchors`: larger sums of squares whose rounding the products carry."""
    unit: Array | float = 1.0
    """What a weight of 1 counts for in each fit."""


@dataclass(frozen=True, eq=False)
class Solver:
    pairs: Pairs
    settings: Settings
    eps: Floats
    """Of the columns of X and Y."""
    backend: Backend

    def solve(self, sums: Sums) -> tuple[Answers, Flags]:
        """On the host: the answers, and which of them are in doubt. This changes `sums`."""
        backend, xp, p = self.backend, self.backend.xp, self.pairs.n_features
        (fit_intercept, alpha), products, anchors = self.settings, sums.products, sums.anchors
        for place in self.pairs.diagonal[1 : 1 + p].tolist() if alpha else ():
            products[:, place] += alpha * sums.unit
        solved = backend.solve_many(products, anchors, self.pairs, fit_intercept)
        weight, squares = solved.diagonal[0, :], solved.diagonal[1:, :]
        coef, rss = solved.coef[:, 1:, :], solved.rss
        inverse = solved.inverse_diagonal[1:, :]
        if alpha:
            rss = rss - alpha * sums.unit * xp.sum(coef * coef, axis=1)
        tss = squares[p:, :] - products[:, 1 + p : self.pairs.width].mT ** 2 / weight

        sizes = self._sizes(squares if sums.gross is None else squares + sums.gross, sums, weight)
        is_sound = xp.all(sizes[:p, :] * inverse <= MOST_INFLATION[np.float64], axis=0)
        rank, r2 = xp.full_like(weight, p), 1 - rss / tss
        if not (xp.min(squares) > _LEAST_SQUARE) & (xp.max(squares) < _MOST_SQUARE):
            # A column that equals its anchor throughout is left out. Tiny squares are 0 as well.
            is_zero = (squares == 0) & (products[:, 1 : self.pairs.width].mT == 0)
            is_safe = (squares > _LEAST_SQUARE) & (squares < _MOST_SQUARE)
            is_sound &= xp.all(is_zero | is_safe, axis=0)
            is_constant = is_zero[:p, :]
            rank = rank - xp.sum(xp.astype(is_constant, xp.float64), axis=0)
            inverse = xp.where(is_constant, np.nan, inverse)
            r2 = xp.where(is_zero[p:, :], 1.0, r2)
            sizes[p:, :] = xp.where(is_zero[p:, :], 0.0, sizes[p:, :])
        is_clear = xp.minimum(rss, tss) >= LEAST_UNEXPLAINED[np.float64] * sizes[p:, :]
        is_sound &= xp.all(is_clear, axis=0)

        df = sums.n_rows - rank - int(fit_intercept)
        variance = xp.where((df > 0) & (rss > 0) & (not alpha), rss / df, np.nan)
        answers = Answers(
            coef=coef,
            intercept=anchors[p:, :] + solved.coef[:, 0, :] - xp.sum(coef * anchors[:p, :], axis=1),
            stderr=xp.sqrt(variance[:, None, :] * inverse),
            intercept_stderr=xp.sqrt(variance * (solved.leverage if fit_intercept else np.nan)),
            r2=r2,
            df_resid=df,
            rank=rank,
        )
        return Answers._make(map(backend.to_numpy, answers)), ~backend.to_numpy(is_sound)

    def _sizes(self, squares: Array, sums: Sums, weight: Array) -> Array:
        """What each column's rounding is in proportion to: ours, and the input's own.

        The latter is scaled so that a fit that passes has `p · Σ VIF · rounding² < 1`.
        """
        p, each = self.pairs.n_features, rounding_of_each(self.eps)
        each[: p if self.settings.alpha else 0] = 0
        factors = 2 * MOST_INFLATION[np.float64] * (max(p, 1) * each) ** 2
        sizes = sums.anchors * sums.anchors
        sizes *= self.backend.asarray(factors[:, None])
        sizes *= weight
        sizes += squares
        return sizes
