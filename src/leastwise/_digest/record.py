"""The digest, and how digests add."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._backends import Floats, Indices
from .._data import Layout, Shift, positions
from .factor import (
    FEW_COLUMNS,
    check_factor_fits,
    column_norms,
    compress,
    kept_features,
    restore_levels,
)

_BY_FEATURE = ("x_centre", "x_offset", "eps")
_BY_TARGET = ("y_centre", "y_offset", "C", "rmse", "y_eps")


@dataclass(frozen=True, eq=False, kw_only=True)
class Centred(ABC):
    """Rows as a least-squares problem without an intercept: a `Digest`, or `SparseRows`.

    For centred X and Y and any coefficients W, each target's weighted mean squared error
    is `‖RW − C‖² + rmse²`, for some matrix R. Nothing here is squared or grows with the weights,
    so that data in any units fits in float64.

    A mean is kept as a centre plus a small offset: their sum would round away what
    distinguishes, say, nanosecond timestamps. A level's mean is its share of the weight.
    """

    n_rows: int
    """Rows of positive weight."""
    weight: float
    x_centre: Floats
    x_offset: Floats
    y_centre: Floats
    y_offset: Floats
    C: Floats
    rmse: Floats
    eps: Floats
    """The relative precision in which each feature was given, or 0 if it is exact."""
    y_eps: Floats
    layout: Layout
    log_weight: float = 0.0
    """The sum of the positive weights' logarithms, for the likelihood."""
    n_dropped: int = 0
    """Rows that were left out for a missing value."""

    @property
    @abstractmethod
    def x_sd(self) -> Floats:
        """The norms of R's columns."""

    @cached_property
    def y_sd(self) -> Floats:
        return np.hypot(column_norms(self.C), self.rmse)

    @cached_property
    def x_mean(self) -> Floats:
        return self.x_centre + self.x_offset

    @cached_property
    def y_mean(self) -> Floats:
        return self.y_centre + self.y_offset

    def intercept(self, coef: Floats) -> Floats:
        """The best intercepts for coefficients of shape (..., p, k)."""
        return (self.y_centre - self.x_centre @ coef) + (self.y_offset - self.x_offset @ coef)

    def centring(self, fit_intercept: bool) -> Shift:
        """For a second read of the rows, about their means if the model has an intercept."""
        is_shifted = ~self.layout.is_level & fit_intercept
        return Shift(np.where(is_shifted, self.x_mean, 0.0), self.y_mean * fit_intercept)

    def gaps_from(self, x_centre: Floats, y_centre: Floats) -> tuple[Floats, Floats]:
        """The means minus these, without rounding the means first."""
        return (self.x_centre - x_centre) + self.x_offset, (
            self.y_centre - y_centre
        ) + self.y_offset

    def of_targets(self, targets: Indices) -> Self:
        parts = {name: getattr(self, name)[..., targets] for name in _BY_TARGET}
        layout = replace(self.layout, n_targets=len(targets), targets=None)
        return replace(self, layout=layout, **parts)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Digest(Centred):
    """All that least squares needs from n rows of p features and k targets.

    `digest` and `digest_batches` make one. Digests of the same columns add, with `+` or `sum`,
    to the digest of all their rows. A digest is immutable, and lies on the host.

    Attributes
    ----------
    n_rows : int
        Rows of positive weight.
    n_dropped : int
        Rows that were left out for a missing value.
    """

    R: Floats
    """r × p with r ≤ p. A constant feature's column is exactly 0."""

    def __post_init__(self) -> None:
        with np.errstate(all="ignore"):
            sizes = np.concat([self.x_sd, self.x_mean, self.y_sd, self.y_mean, [self.weight]])
        if not np.isfinite(sizes).all():
            raise ValueError(
                "X, y or sample_weight is too large to add up in float64, which ends at 1.8e308. "
                "Divide the largest values by a constant."
            )
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    @cached_property
    def x_sd(self) -> Floats:
        return column_norms(self.R)

    def __repr__(self) -> str:
        p, k = self.layout.n_features, self.layout.n_targets
        return f"<Digest of {self.n_rows:,} rows, {p} feature(s) and {k} target(s)>"

    def __add__(self, other: "Digest") -> "Digest":
        return self.total([self, other]) if isinstance(other, Digest) else NotImplemented

    def __radd__(self, other: int) -> "Digest":
        """For `sum`, which starts at 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    @staticmethod
    def total(digests: Sequence["Digest"], grams: dict["Digest", Floats] | None = None) -> "Digest":
        """Stack them, with rows for the gaps between their means, and compress.

        `grams` keeps each one's RᵀR for further totals of the same digests.
        """
        if len(digests) == 1:
            return digests[0]
        layout = common_layout(digests)
        n_stacked = sum(len(it.R) + 1 for it in digests) - 1
        check_factor_fits(
            n_stacked, p := layout.n_features, copies=len(digests) + 2 if n_stacked > p else 2
        )
        # The heaviest digest's centre is the nearest to the joint mean.
        parts = sorted((it.matched_to(layout) for it in digests), key=lambda it: -it.weight)
        first, weights = parts[0], np.array([it.weight for it in parts])
        with np.errstate(all="ignore"):
            gaps = np.array(
                [np.concat(it.gaps_from(first.x_centre, first.y_centre)) for it in parts]
            )
            roots, offset, between = pool_means(weights, gaps)
            x_centre, x_offset = split_mean(first.x_centre, offset[:p])
            y_centre, y_offset = split_mean(first.y_centre, offset[p:])
            R = _stacked([it.R for it in parts], roots, between[:, :p])
            C = _stacked([it.C for it in parts], roots, between[:, p:])
            lost = 0 * y_centre
            if len(R) >= p:
                kept, gram = kept_features(x_centre, layout), None
                if grams is not None and kept is None and p >= FEW_COLUMNS:
                    gram = between[:, :p].T @ between[:, :p]
                    for part, root in zip(parts, roots.tolist(), strict=True):
                        if part not in grams:
                            grams[part] = part.R.T @ part.R
                        gram += root**2 * grams[part]
                R, C, lost = compress(R if kept is None else R[:, kept], C, gram=gram)
                R = restore_levels(R, kept, layout)
            return Digest(
                n_rows=sum(it.n_rows for it in parts),
                weight=float(weights.sum()),
                x_centre=x_centre,
                x_offset=x_offset,
                y_centre=y_centre,
                y_offset=y_offset,
                R=R,
                C=C,
                rmse=column_norms(_stacked([it.rmse[None] for it in parts], roots, lost[None])),
                eps=np.maximum.reduce([it.eps for it in parts]),
                y_eps=np.maximum.reduce([it.y_eps for it in parts]),
                layout=layout,
                log_weight=sum(it.log_weight for it in parts),
                n_dropped=sum(it.n_dropped for it in parts),
            )

    def select(self, columns: Sequence[str] | Sequence[int]) -> "Digest":
        """The digest of these columns of X alone, by name or by position."""
        known = self.layout.columns
        keys = [column.name for column in known] if known else range(self.layout.n_features)
        places = {key: j for j, key in enumerate(keys)} | {j: j for j in range(len(keys))}
        wanted = [columns] if isinstance(columns, str) else list(columns)
        if missing := [it for it in wanted if isinstance(it, bool | np.bool) or it not in places]:
            raise ValueError(f"The digest has no column {missing[0]!r}.")
        picked = [places[key] for key in wanted]
        if not picked or len(set(picked)) < len(picked):
            raise ValueError("Select at least one column, and each only once.")
        if not known:
            return self.of_features(np.array(picked))
        return self.matched_to(self.layout.with_columns(tuple(known[j] for j in picked)))

    def of_features(self, features: Indices) -> "Digest":
        return self._rearranged(
            features, replace(self.layout, n_features=len(features), columns=None)
        )

    def matched_to(self, layout: Layout) -> "Digest":
        """With `layout`'s columns and targets: by name where both have names, else by position.

        The layout must have all the levels that this has, and may have more.
        """
        layout.check_target_is(self.layout.target_name)
        if (mine := self.layout) is layout or mine == layout:
            return self
        features, targets = np.arange(mine.n_features), np.arange(mine.n_targets)
        if mine.columns is not None and layout.columns is not None:
            features = positions(layout.columns, mine.columns, repr(self))
        if mine.targets and layout.targets:
            targets = positions(layout.targets, mine.targets, "the digest's y")
        has_other_kinds = bool(mine.categories) != bool(layout.categories) and None in (
            mine.columns,
            layout.columns,
        )
        if has_other_kinds or (len(features), len(targets)) != (
            layout.n_features,
            layout.n_targets,
        ):
            raise ValueError(
                f"{self} does not match {layout.n_features} feature(s) "
                f"and {layout.n_targets} target(s)."
            )
        return self.of_targets(targets)._rearranged(features, layout)

    def _rearranged(self, features: Indices, layout: Layout) -> "Digest":
        """A feature of −1 is a new column of zeros."""
        parts = {name: getattr(self, name)[..., features] for name in (*_BY_FEATURE, "R")}
        for part in parts.values():
            part[..., features < 0] = 0
        parts["R"], C, lost = compress(parts["R"], self.C)
        return replace(self, **parts, C=C, rmse=np.hypot(self.rmse, lost), layout=layout)


def as_digest(value: object) -> Digest:
    if not isinstance(value, Digest):
        raise TypeError(f"Expected a Digest, as `digest` makes, not a {type(value).__name__}.")
    return value


def common_layout(digests: Sequence[Digest]) -> Layout:
    """With every level. The widest is chosen, so that a digest that lacks a column is noticed."""
    layouts = [digest.layout for digest in digests]
    common = max(
        layouts,
        key=lambda it: (len(it.columns or range(it.n_features)), it.n_targets, bool(it.columns)),
    )
    for layout in layouts:
        common = common.joined(layout)
    return common


def pool_means(weights: Floats, means: Floats) -> tuple[Floats, Floats, Floats]:
    """Of several sets of rows: the roots of their shares, their joint mean, and further rows.

    The joint covariance is each set's own times its share, plus the Gram matrix of the further
    rows. Each of those is for a set's distance from the mean of the sets before it.
    """
    shares = (weights / weights.sum())[:, None]
    running = np.cumsum(shares, axis=0)
    joint = np.cumsum(shares * means, axis=0) / running
    between = (means[1:] - joint[:-1]) * np.sqrt(shares[1:] * (running[:-1] / running[1:]))
    return np.sqrt(shares[:, 0]), joint[-1], between


def split_mean(centre: Floats, offset: Floats) -> tuple[Floats, Floats]:
    """The same sum, as the nearest float and a remainder. The first centre may be a user's row."""
    mean = centre + offset
    return mean, (centre - mean) + offset


def _stacked(matrices: list[Floats], factors: Floats, last: Floats) -> Floats:
    stack = np.empty((sum(map(len, matrices)) + len(last), last.shape[1]))
    start = 0
    for matrix, factor in zip(matrices, factors.tolist(), strict=True):
        np.multiply(matrix, factor, out=stack[start : (start := start + len(matrix))])
    stack[start:] = last
    return stack
