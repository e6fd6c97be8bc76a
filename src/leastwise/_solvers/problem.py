"""The problem that solvers work on, in units in which every column has a spread of 1."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._backends import Backend, Flags, Floats
from .._data import Encoding, with_unseen_levels
from .._digest import Centred, Digest, relative_rounding
from .operators import Operator, operator_of


@dataclass(frozen=True, eq=False)
class Units:
    """Standardised coefficients are `coef · scale / y_scale`."""

    scale: Floats
    """Each column's standard deviation or, without an intercept, its root mean square."""
    rounding: Floats
    """How far the input's rounding, and ours, may have moved each column, as a share of that."""
    usable: Flags
    """Columns that vary by more than their rounding. The others get a coefficient of 0."""
    y_scale: Floats
    """Each target's standard deviation or, if it is constant, its size."""

    @classmethod
    def of(
        cls, x_mean: Floats, x_sd: Floats, eps: Floats, y_mean: Floats, y_sd: Floats, centred: bool
    ) -> Self:
        size = np.hypot(x_sd, x_mean)
        rounding = relative_rounding(eps, size, scale := x_sd if centred else size)
        y_scale = np.maximum(y_sd, 1e-300)
        if (is_constant := y_sd <= np.spacing(np.abs(y_mean))).any():
            y_scale[is_constant] = np.where(y_mean == 0, 1.0, np.abs(y_mean))[is_constant]
        return cls(scale, rounding, (rounding < 1) & (scale > 0), y_scale)

    @cached_property
    def to_coef(self) -> Floats:
        """1 / scale, or 0 for a column that is not usable."""
        return np.divide(1, self.scale, out=np.zeros_like(self.scale), where=self.usable)

    def unresolved(self) -> list[int]:
        """Columns that vary, but by no more than their rounding."""
        if self.usable.all():
            return []
        return np.flatnonzero((self.rounding >= 1) & (self.scale > 0)).tolist()


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise `‖RW − C‖`. Centring has put any intercept out of the way."""

    rows: Centred
    fit_intercept: bool
    units: Units

    @classmethod
    def of(cls, rows: Centred, fit_intercept: bool, is_penalised: Flags | None = None) -> Self:
        """A penalty settles what rounding leaves open, so penalised columns count as exact."""
        eps = rows.eps if is_penalised is None else np.where(is_penalised, 0.0, rows.eps)
        return cls(
            rows,
            fit_intercept,
            Units.of(rows.x_mean, rows.x_sd, eps, rows.y_mean, rows.y_sd, fit_intercept),
        )

    def only(self, is_used: Flags) -> Self:
        """With a coefficient of 0 for the other features."""
        return replace(self, units=replace(self.units, usable=self.units.usable & is_used))

    def without_references(self) -> Self:
        """All the levels of a category would be collinear with the intercept."""
        if not (layout := self.rows.layout).categories:
            return self
        options = {"has_references": True, "fit_intercept": self.fit_intercept}
        return self.only(Encoding.of(layout, self.rows.x_mean, **options).is_shown)

    @cached_property
    def n_usable(self) -> int:
        return int(np.count_nonzero(self.units.usable))

    @cached_property
    def C(self) -> Floats:
        """In the user's units."""
        rows = self.rows
        if self.fit_intercept:
            return rows.C
        if isinstance(rows, Digest):
            return np.vstack([rows.y_mean, rows.C])
        return np.asarray(rows.C + np.outer(rows.roots, rows.y_mean))  # type: ignore[attr-defined]

    @cached_property
    def R(self) -> Floats:
        """The usable columns of a digest, each of norm 1."""
        rows = self.rows
        assert isinstance(rows, Digest)
        matrix = rows.R if self.fit_intercept else np.vstack([rows.x_mean, rows.R])
        units = self.units
        if self.n_usable == len(units.scale):
            return matrix / units.scale
        return np.asarray(matrix.compress(units.usable, axis=1) / units.scale[units.usable])

    @property
    def rounding(self) -> Floats:
        """Of the columns of `R`."""
        return self.units.rounding[self.units.usable]

    def operator(self, backend: Backend, factors: Floats | None = None) -> Operator:
        """All the columns, times `factors`. By default each usable one has norm 1."""
        factors = self.units.to_coef if factors is None else factors
        return operator_of(self.rows, self.fit_intercept, factors, backend)

    def coef(self, W: Floats) -> Floats:
        """In the user's units, from coefficients of `R`, of shape (..., usable, k)."""
        units = self.units
        if self.n_usable == len(units.scale):
            return W / units.scale[:, None]
        coef = np.zeros((*W.shape[:-2], len(units.scale), W.shape[-1]))
        coef[..., units.usable, :] = W / units.scale[units.usable, None]
        return coef

    def intercept(self, coef: Floats) -> Floats:
        if self.fit_intercept:
            return self.rows.intercept(coef)
        return np.zeros((*coef.shape[:-2], coef.shape[-1]))

    def with_unseen_levels(self, coef: Floats) -> Floats:
        return with_unseen_levels(coef, self.rows.x_mean, self.rows.layout)
