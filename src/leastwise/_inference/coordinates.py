"""The coordinates in which inference is simplest: those that make the fitted rows orthonormal."""

import numpy as np

from .._backends import Array, Backend, Floats
from .._data import Encoding
from .._digest import Digest, column_norms
from .._solvers import Problem, factorise, place_for


class Coordinates:
    """A row x has coordinates `u = [1, x − centre] · to_u`, and the weighted mean of uuᵀ is I.

    With an intercept, the first coordinate is 1. Everything here lies on the host.
    """

    def __init__(
        self, digest: Digest, encoding: Encoding, fit_intercept: bool, backend: Backend
    ) -> None:
        self.digest, self.fit_intercept, self.is_shown = digest, fit_intercept, encoding.is_shown
        self.shift, first = digest.centring(fit_intercept), int(fit_intercept)
        self.centre, backend = self.shift.x_centre, place_for(digest, backend)
        self.x_gap, self.y_gap = (gap * fit_intercept for gap in digest.gaps_from(*self.shift[:2]))
        """With an intercept, the means minus the centres."""
        with backend.activate(len(self.centre)):
            self.problem = problem = Problem.of(digest, fit_intercept).only(self.is_shown)
            inverse, _ = factorise(problem, backend)
            standardised = backend.to_numpy(inverse.whitener(backend))
            units = problem.units
            self.whitener, self.basis = problem.coef(standardised), problem.R @ standardised
        self.rank = inverse.rank + first
        self.to_u = np.zeros((1 + len(self.centre), self.rank))
        self.to_u[0, :first], self.to_u[1:, first:] = 1, self.whitener
        self.to_u[0, first:] = -self.x_gap @ self.whitener
        self.rounding = float(problem.rounding.max(initial=1e-12))
        """How far the rounding of the input may have moved any standardised column."""

        collinear = np.flatnonzero(units.usable)[list(inverse.collinear)]
        self.inflation = np.full(len(self.centre), np.inf)
        """Variance inflation factors, infinite for a coefficient that is not identified."""
        self.inflation[units.usable] = column_norms(standardised.T) ** 2
        self.inflation[collinear] = np.inf

        # No fitted row varies along a constant column, or along the null space of the others.
        self._suspect = np.concat(
            [collinear, np.flatnonzero(~units.usable & ~encoding.is_reference)]
        )
        self._to_null_space, count = np.eye(len(self._suspect)), len(collinear)
        if count:
            spanned = backend.to_numpy(inverse.basis)[list(inverse.collinear)]
            self._to_null_space[:count, :count] -= spanned @ spanned.T
        sizes = np.where(units.usable, units.scale, np.abs(digest.x_mean))[self._suspect]
        self._sizes = np.where(sizes > 0, sizes, 1e-150)

    def best_coef(self) -> Floats:
        return np.asarray(self.whitener @ (self.basis.T @ self.problem.C))

    def to_parameters(self) -> Floats:
        """The matrix from coefficients of u to the intercept, if any, and the coefficients."""
        if not self.fit_intercept:
            return self.whitener[self.is_shown]
        return np.vstack([self.to_u[0] - self.centre @ self.to_u[1:], self.to_u[1:][self.is_shown]])

    def from_parameters(self, parameters: Floats) -> Floats:
        """The inverse of `to_parameters`, applied to each column."""
        coef = np.zeros((len(self.centre), parameters.shape[1]))
        units = self.problem.units
        coef[self.is_shown] = parameters[int(self.fit_intercept) :]
        slopes = self.basis.T @ (self.problem.R @ (coef * units.scale[:, None])[units.usable])
        if not self.fit_intercept:
            return np.asarray(slopes)
        return np.vstack([parameters[0] + self.digest.x_mean @ coef, slopes])

    def null_part(self, offsets: Array, backend: Backend) -> Array:
        """The part of each row `centre + offsets` that lies where no fitted row does."""
        xp = backend.xp
        part = xp.take(offsets, backend.asarray(self._suspect), axis=1)
        part = (part - backend.asarray(self.x_gap[self._suspect])) / backend.asarray(self._sizes)
        null = part @ backend.asarray(self._to_null_space)
        slack = min(self.rounding**0.5, 0.1) * (1 + xp.sum(xp.abs(part), axis=1, keepdims=True))
        return xp.where(xp.sum(xp.abs(null), axis=1, keepdims=True) <= slack, 0.0, null)

    def identified(self, host: Backend) -> Array:
        """For each parameter. A constant column's coefficient is 0, so it leaves the intercept."""
        is_known = np.isfinite(self.inflation[self.is_shown])
        if not self.fit_intercept:
            return is_known
        origin = np.where(self.problem.units.usable, -self.centre, self.x_gap)[None, :]
        return np.concat([[is_known.all() or not self.null_part(origin, host).any()], is_known])
