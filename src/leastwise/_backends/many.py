"""The definitions of the operations for many small fits at once, in Array API code."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .blocks import Array, Codes, Indices

if TYPE_CHECKING:
    from .base import Backend


@dataclass(frozen=True)
class Pairs:
    """The products that a fit needs of `[1, X, Y]`, packed into a vector.

    First is the upper triangle of `[1, X]ᵀ[1, X, Y]` by rows, and then the diagonal of YᵀY.
    """

    n_features: int
    n_targets: int

    @property
    def order(self) -> int:
        return 1 + self.n_features

    @property
    def width(self) -> int:
        return self.order + self.n_targets

    @property
    def size(self) -> int:
        return self.start_of(self.order) + self.n_targets

    def start_of(self, row: int) -> int:
        return row * self.width - row * (row - 1) // 2

    @cached_property
    def columns(self) -> tuple[Indices, Indices]:
        """The two that each product is of."""
        left, right = np.triu_indices(self.order, m=self.width)
        targets = np.arange(self.order, self.width)
        return np.concat([left, targets]), np.concat([right, targets])

    @cached_property
    def diagonal(self) -> Indices:
        return np.flatnonzero(np.equal(*self.columns))


class Anchored(NamedTuple):
    """Rows that stand for `√weight · [1, values − their group's anchor]`."""

    parts: Sequence[Array]
    """X and Y side by side, of any real type. A row of weight 0 may hold NaN."""
    weights: Array | None
    """A float64 vector."""
    groups: Codes
    anchors: Array
    """A float64 row for each group."""


class Solved(NamedTuple):
    """Of the normal equations `G·coef = AᵀY` of each fit. The fits run along the last axis."""

    coef: Array
    """Of shape (k, 1 + p, fits)."""
    rss: Array
    inverse_diagonal: Array
    """Of G⁻¹."""
    leverage: Array
    """`vᵀG⁻¹v`, for `v = [1, −anchor]`."""
    diagonal: Array
    """Each column's sum of squares, as given."""


def group_moments(backend: "Backend", rows: Anchored, pairs: Pairs) -> Array:
    return backend.add_by_group(_products(backend, rows, pairs), rows.groups)


def running_moments(
    backend: "Backend", entering: Anchored, leaving: Anchored | None, start: Array, pairs: Pairs
) -> Array:
    xp, codes = backend.xp, _codes(backend, entering)
    sums, longest = xp.take(start, codes, axis=0), int(np.bincount(entering.groups.codes).max())

    def neighbours(values: Array, step: int, ahead: bool) -> tuple[slice, Array]:
        """The rows that have one `step` away, and its values if it is of their group."""
        near, far = slice(step, codes.shape[0]), slice(0, codes.shape[0] - step)
        near, far = (far, near) if ahead else (near, far)
        return near, xp.where((codes[near] == codes[far])[:, None], values[far, :], 0.0)

    def scan(rows: Anchored, ahead: bool) -> Array:
        """By doubling: see Hillis and Steele (1986)."""
        values = _products(backend, rows, pairs)
        for power in range((longest - 1).bit_length()):
            own, others = neighbours(values, 2**power, ahead)
            values[own, :] += others
        return values

    sums += scan(entering, ahead=False)
    if leaving is not None and longest > 1:
        own, later = neighbours(scan(leaving, ahead=True), 1, ahead=True)
        sums[own, :] += later
    return sums


def solve_many(
    backend: "Backend", sums: Array, anchors: Array, pairs: Pairs, has_constant: bool
) -> Solved:
    """Cholesky's method turns the rows of `[G, AᵀY, v, I]` into those of L⁻¹ times it."""
    xp, order, width, n_fits = backend.xp, pairs.order, pairs.width, sums.shape[0]
    diagonal = xp.take(sums, backend.asarray(pairs.diagonal), axis=1).mT
    rows = xp.zeros((order, width + 1 + order, n_fits), dtype=xp.float64, device=backend.device)
    rows[0, width, :], rows[1:, width, :] = 1, -anchors[: order - 1, :] if order > 1 else 0
    for i in range(order):
        rows[i, i:width, :] = sums[:, pairs.start_of(i) : pairs.start_of(i + 1)].mT
        rows[i, width + 1 + i, :] = 1
        own = slice(i, width + 2 + i)
        row = rows[i, own, :] - xp.sum(rows[:i, i : i + 1, :] * rows[:i, own, :], axis=0)
        scale = xp.where(diagonal[i, :] == 0, 0.0, 1 / xp.sqrt(row[0, :]))
        rows[i, own, :] = row * scale if i or has_constant else 0
    C, v, inverse = rows[:, order:width, :], rows[:, width, :], rows[:, width + 1 :, :]
    coef = sum(C[i, ...][:, None, :] * inverse[i, ...] for i in range(order))
    rss, *squares = (xp.sum(it * it, axis=0) for it in (C, inverse, v))
    return Solved(coef, diagonal[order:, :] - rss, squares[0], squares[1], diagonal)


def _codes(backend: "Backend", rows: Anchored) -> Array:
    return backend.asarray(rows.groups.codes.astype(np.int64, copy=False))


def _products(backend: "Backend", rows: Anchored, pairs: Pairs) -> Array:
    xp, parts = backend.xp, [backend.xp.astype(it, backend.xp.float64) for it in rows.parts]
    values = xp.concat(parts, axis=1) - xp.take(rows.anchors, _codes(backend, rows), axis=0)
    weighted = values = xp.concat([xp.ones_like(values[:, :1]), values], axis=1)
    if rows.weights is not None:
        values = xp.where(rows.weights[:, None] != 0, values, 0.0)
        weighted = values * rows.weights[:, None]
    left, right = map(backend.asarray, pairs.columns)
    return xp.take(weighted, left, axis=1) * xp.take(values, right, axis=1)
