"""A least-squares fit, in the coordinates in which inference is simplest."""

import numpy as np

from .._backends import Array, Backend, Floats
from .._digest import Digest, column_norms
from .._solvers import factorise, standardise


def other_rows(cause: str) -> ValueError:
    return ValueError(
        f"These rows do not match the digest of those that the model was fitted to: {cause}."
    )


class Estimate:
    """Each row x has coordinates `u = [1, (x − centre) · whitener]`, and the mean of uuᵀ is I.

    Without an intercept, u has no leading 1. Everything here lies on the host.
    """

    def __init__(
        self, digest: Digest, coef: Floats, intercept: Floats, fit_intercept: bool, backend: Backend
    ) -> None:
        self.digest, self.coef, self.intercept = digest, coef, intercept
        self.fit_intercept, self.centre = fit_intercept, digest.x_mean * fit_intercept
        with backend.activate(len(coef)):
            problem = standardise(digest, fit_intercept)
            inverse, _ = factorise(problem, backend)
            standardised = backend.to_numpy(inverse.whitener(backend))
            self.whitener = problem.coef(standardised)
            self.rmse = digest.errors(coef, intercept)
            self.unit = np.where(self.rmse > 0, self.rmse, problem.y_scale)
            """Of each target, for all that is squared."""
            basis = problem.R @ standardised
            self.slopes = basis.mT @ (problem.C / self.unit)
            """The coefficients of u, but for the leading 1's."""
            self.y_scale = problem.y_scale
            bias, misses = problem.intercept(coef) - intercept, problem.rows @ coef - problem.C
            self._excess = column_norms(np.vstack([bias, basis.mT @ misses]))
        self.rank = inverse.rank + fit_intercept
        self.df_resid = digest.n_rows - self.rank
        if self.df_resid < 1:
            raise ValueError(
                f"The model fits its {digest.n_rows} rows exactly with {self.rank} parameters, "
                "so no degrees of freedom are left to estimate the errors."
            )
        self.rounding = float(problem.rounding.max(initial=1e-12))
        """How far the rounding of the input may have moved any standardised column."""

        collinear = np.flatnonzero(problem.usable)[list(inverse.collinear)]
        self.identified = problem.usable.copy()
        self.identified[collinear] = False
        self.inflation = np.full(len(coef), np.inf)
        self.inflation[problem.usable] = column_norms(standardised.T) ** 2
        self.inflation[collinear] = np.inf

        # What no fitted row shows: each column that is constant, and the null space of the others.
        self._suspect = np.r_[collinear, np.flatnonzero(~problem.usable)]
        self._unseen, n_collinear = np.eye(len(self._suspect)), len(collinear)
        if n_collinear:
            basis = backend.to_numpy(inverse.basis)[list(inverse.collinear)]
            self._unseen[:n_collinear, :n_collinear] -= basis @ basis.T
        sizes = np.where(problem.usable, problem.scale, np.abs(digest.x_mean))[self._suspect]
        self._sizes = np.where(sizes > 0, sizes, 1e-150)
        self._origin = -self.centre * problem.usable

    def check_is_best(self) -> None:
        """Raise unless the coefficients are those of least squares on this digest."""
        if not np.all(self._excess < 1e-4 * self.y_scale):
            raise other_rows(
                "the coefficients are not their least-squares fit with its present parameters"
            )

    def is_estimable(self, offsets: Array, backend: Backend) -> Array:
        """Whether the fitted rows determine the mean at each of `centre + offsets`."""
        xp = backend.xp
        part = xp.take(offsets, backend.asarray(self._suspect), axis=1)
        part = part / backend.asarray(self._sizes)
        unseen = xp.sum(xp.abs(part @ backend.asarray(self._unseen)), axis=1)
        return unseen <= min(self.rounding**0.5, 0.1) * (1 + xp.sum(xp.abs(part), axis=1))

    def intercept_is_identified(self, host: Backend) -> bool:
        """A constant column does not count against it, as its coefficient is 0 by rule."""
        return bool(self.is_estimable(self._origin[None, :], host)[0])

    def to_parameters(self) -> Floats:
        """The matrix from coefficients of u to the intercept, if any, and the coefficients."""
        if not self.fit_intercept:
            return self.whitener
        first = np.r_[1.0, -self.centre @ self.whitener]
        return np.vstack([first, np.pad(self.whitener, [(0, 0), (1, 0)])])
