"""The digest, and how digests add."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._backends import Floats
from .._data import Layout, Shift
from .limits import check_factor_fits
from .matrices import column_norms, compress
from .sparse import SparseRows

_BY_TARGET = ("y_centre", "y_offset", "C", "rmse", "y_eps")


@dataclass(frozen=True, eq=False)
class Digest:
    """All that least squares needs from n rows of p features and k targets.

    `digest` and `digest_batches` make one. Digests of the same columns add, with `+` or `sum`,
    to the digest of all their rows. A digest is immutable, and lies on the host.

    For centred X and Y and any coefficients W, each target's weighted mean squared error
    is `‖RW − C‖² + rmse²`. Nothing here is squared or grows with the weights, so that data
    in any units fits in float64.

    A mean is kept as a centre plus a small offset: their sum would round away what
    distinguishes, say, nanosecond timestamps.
    """

    n_rows: int
    """Rows of positive weight."""
    weight: float
    x_centre: Floats
    x_offset: Floats
    y_centre: Floats
    y_offset: Floats
    R: Any
    """r × p with r ≤ p, upper triangular if square. A constant feature's column is exactly 0.

    Inside a fit to sparse data, it may be all the centred rows, as `SparseRows`."""
    C: Floats
    """r × k."""
    rmse: Floats
    eps: Floats
    """The relative precision in which each feature was given."""
    layout: Layout
    log_weight: float = 0.0
    """The sum of the positive weights' logarithms, for the likelihood."""
    y_eps: Floats = field(default_factory=lambda: np.zeros(1))
    """As `eps`, for the targets."""

    def __post_init__(self) -> None:
        if len(self.y_eps) != len(self.rmse):
            object.__setattr__(self, "y_eps", np.zeros_like(self.rmse))
        arrays = [value for value in vars(self).values() if isinstance(value, np.ndarray)]
        # The norms of a large R spare a copy of it, and solvers need them anyway.
        parts = [self.x_sd if a is self.R and a.size > 2**14 else a for a in arrays]
        parts = [column_norms(a) if a.ndim == 2 and a.size > 2**14 else a for a in parts]
        if not np.isfinite(np.concat([self.weight, *parts], axis=None)).all():
            raise ValueError(
                "X, y or sample_weight is too large to add up in float64, which ends at 1.8e308. "
                "Divide the largest values by a constant."
            )
        for array in arrays:
            array.setflags(write=False)

    def __repr__(self) -> str:
        p, k = self.layout.n_features, self.layout.n_targets
        return f"<Digest of {self.n_rows:,} rows, {p} feature(s) and {k} target(s)>"

    def __add__(self, other: "Digest") -> "Digest":
        return self.total([self, other]) if isinstance(other, Digest) else NotImplemented

    @staticmethod
    def total(digests: Sequence["Digest"]) -> "Digest":
        """Stack them, each with a row for its gap from the mean of those before, and compress."""
        if len(digests) == 1:
            return digests[0]
        layout = Digest.common_layout(*digests)
        check_factor_fits(
            sum(len(it.R) for it in digests), layout.n_features, copies=len(digests) + 2
        )
        # The heaviest digest's centre is the nearest to the joint mean.
        parts = sorted((it.matched_to(layout) for it in digests), key=lambda it: -it.weight)
        first, weights = parts[0], np.array([it.weight for it in parts])
        with np.errstate(all="ignore"):
            shares = weights / weights.sum()
            roots, running = np.sqrt(shares)[:, None], np.cumsum(shares)[:, None]
            gaps = np.array([np.concat(first._gaps_to(it)) for it in parts])
            means = np.cumsum(shares[:, None] * gaps, axis=0) / running
            between = (gaps[1:] - means[:-1]) * roots[1:] * np.sqrt(running[:-1] / running[1:])
            p, pairs = layout.n_features, list(zip(roots, parts, strict=True))
            R, C, lost = compress(
                np.vstack([*(root * it.R for root, it in pairs), between[:, :p]]),
                np.vstack([*(root * it.C for root, it in pairs), between[:, p:]]),
            )
            return Digest(
                sum(it.n_rows for it in parts),
                float(weights.sum()),
                first.x_centre,
                first.x_offset + means[-1, :p],
                first.y_centre,
                first.y_offset + means[-1, p:],
                R,
                C,
                column_norms(np.stack([*(root * it.rmse for root, it in pairs), lost])),
                np.max([it.eps for it in parts], axis=0),
                layout,
                sum(it.log_weight for it in parts),
                np.max([it.y_eps for it in parts], axis=0),
            )

    def __radd__(self, other: int) -> "Digest":
        """For `sum`, which starts at 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def select(self, columns: Sequence[str] | Sequence[int]) -> "Digest":
        """The digest of these columns of X alone, by name or by position."""
        known = self.layout.columns
        keys = [column.name for column in known] if known else range(self.layout.n_features)
        positions = {key: j for j, key in enumerate(keys)} | {j: j for j in range(len(keys))}
        wanted = [columns] if isinstance(columns, str) else list(columns)
        if missing := [
            key for key in wanted if isinstance(key, bool | np.bool) or key not in positions
        ]:
            raise ValueError(f"The digest has no column {missing[0]!r}.")
        picked = [positions[key] for key in wanted]
        if not picked or len(set(picked)) < len(picked):
            raise ValueError("Select at least one column, and each only once.")
        chosen = known and tuple(known[j] for j in picked)
        features = self.layout.positions(chosen, "the digest") if chosen else picked
        return self._rearranged(
            features, replace(self.layout, n_features=len(features), columns=chosen)
        )

    def matched_to(self, layout: Layout) -> "Digest":
        """With `layout`'s columns and targets: by name where both have names, else by position."""
        mine = self.layout
        if mine == layout:
            return self
        features, targets = list(range(mine.n_features)), list(range(mine.n_targets))
        if mine.columns and layout.columns:
            features = mine.positions(layout.columns, "the digest")
        if mine.targets and layout.targets:
            targets = replace(mine, columns=mine.targets).positions(
                layout.targets, "the digest's y"
            )
        if (len(features), len(targets)) != (layout.n_features, layout.n_targets):
            raise ValueError(
                f"{self} does not match {layout.n_features} feature(s) "
                f"and {layout.n_targets} target(s)."
            )
        return self._rearranged(features, layout, targets)

    def of_features(self, features: NDArray[np.int64]) -> "Digest":
        layout = replace(self.layout, n_features=len(features), columns=None)
        return self._rearranged(features.tolist(), layout)

    def of_targets(self, targets: NDArray[np.int64]) -> "Digest":
        parts = {name: vars(self)[name][..., targets] for name in _BY_TARGET}
        layout = replace(self.layout, n_targets=len(targets), targets=None)
        return replace(self, layout=layout, **parts)

    def _rearranged(
        self, features: list[int], layout: Layout, targets: Any = slice(None)
    ) -> "Digest":
        R, C, lost = compress(self.R[:, features], self.C[:, targets])
        return replace(
            self,
            x_centre=self.x_centre[features],
            x_offset=self.x_offset[features],
            y_centre=self.y_centre[targets],
            y_offset=self.y_offset[targets],
            R=R,
            C=C,
            rmse=np.hypot(self.rmse[targets], lost),
            eps=self.eps[features],
            y_eps=self.y_eps[targets],
            layout=layout,
        )

    @staticmethod
    def common_layout(*digests: "Digest") -> Layout:
        """The one with most to it, so that matching cannot drop a column or a name unnoticed."""
        layouts = (digest.layout for digest in digests)
        return max(layouts, key=lambda it: (it.n_features, it.n_targets, bool(it.columns)))

    @staticmethod
    def check(value: Any) -> "Digest":
        if not isinstance(value, Digest):
            raise TypeError(f"Expected a Digest, as `digest` makes, not a {type(value).__name__}.")
        return value

    @property
    def x_mean(self) -> Floats:
        return self.x_centre + self.x_offset

    @property
    def y_mean(self) -> Floats:
        return self.y_centre + self.y_offset

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.R, SparseRows)

    @cached_property
    def x_sd(self) -> Floats:
        return self.R.norms if isinstance(self.R, SparseRows) else column_norms(self.R)

    def y_sd(self) -> Floats:
        return np.hypot(column_norms(self.C), self.rmse)

    def uncentred(self) -> tuple[Any, Floats]:
        """R and C for a model with no intercept."""
        if self.is_sparse:
            return self.R.uncentred(), self.C + np.outer(self.R.roots, self.y_mean)
        return self.about(None)

    def about(self, other: "Digest | None") -> tuple[Floats, Floats]:
        """R and C for rows centred on another digest's means, or on 0. That takes one more row."""
        x_gap, y_gap = (self.x_mean, self.y_mean) if other is None else other._gaps_to(self)
        return np.vstack([x_gap, self.R]), np.vstack([y_gap, self.C])

    def centring(self, fit_intercept: bool) -> Shift:
        """For a second read of the rows, about their means if the model has an intercept."""
        return Shift(self.x_mean * fit_intercept, self.y_mean * fit_intercept)

    def _gaps_to(self, other: "Digest") -> tuple[Floats, Floats]:
        return (
            (other.x_centre - self.x_centre) + (other.x_offset - self.x_offset),
            (other.y_centre - self.y_centre) + (other.y_offset - self.y_offset),
        )

    def errors(self, coef: Floats, intercept: Floats) -> Floats:
        """Each target's root mean squared error, for coefficients of shape (..., p, k)."""
        columns = np.moveaxis(coef, -2, 0)
        misses = self.R @ columns.reshape(len(columns), -1)
        misses = misses.reshape(len(misses), *intercept.shape)
        misses -= np.expand_dims(self.C, tuple(range(1, coef.ndim - 1)))
        spread = column_norms(misses.reshape(len(misses), intercept.size)).reshape(intercept.shape)
        return np.hypot(np.hypot(spread, self.rmse), self.intercept(coef) - intercept)

    def intercept(self, coef: Floats) -> Floats:
        """The best intercepts for coefficients of shape (..., p, k)."""
        return (self.y_centre - self.x_centre @ coef) + (self.y_offset - self.x_offset @ coef)
