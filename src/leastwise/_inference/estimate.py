"""A least-squares fit, as inference needs it."""

import numpy as np

from .._backends import Backend, Floats
from .._data import Encoding
from .._digest import Digest, column_norms, rounding_of_residuals
from .._panel import Panel
from .._solvers import Problem, factorise, root_mean_squared_errors
from .coordinates import Coordinates
from .instruments import Instruments, TwoStages


def other_rows(cause: str) -> ValueError:
    return ValueError(
        f"These rows do not match the digest of those that the model was fitted to: {cause}."
    )


class Estimate:
    """Coefficients, with the digest that they were fitted to. Everything here lies on the host."""

    def __init__(
        self,
        digest: Digest,
        encoding: Encoding,
        coef: Floats,
        intercept: Floats,
        fit_intercept: bool,
        backend: Backend,
        panel: Panel | None = None,
        instruments: Instruments | None = None,
    ) -> None:
        """With a `panel`, the digest is of the rows without their effects."""
        self.digest, self.encoding, self.backend, self.panel = digest, encoding, backend, panel
        self.stages, fit_intercept = None, fit_intercept or panel is not None
        if instruments is None:
            self.coordinates = Coordinates(digest, encoding, fit_intercept, backend)
            self.coef, self.to_u = coef, self.coordinates.to_u
        else:
            with backend.activate():
                self.stages = TwoStages(digest, instruments, encoding, fit_intercept, backend)
            self.coef, self.to_u = np.zeros((len(digest.x_mean), coef.shape[1])), self.stages.to_u
            self.coordinates, self.coef[~instruments.is_instrument] = self.stages.second, coef
        self.intercept = intercept if panel is None else digest.intercept(self.coef)
        self.n_parameters = self.coordinates.rank + (panel.n_parameters - 1 if panel else 0)
        self.df_resid = digest.n_rows - self.n_parameters
        if self.df_resid < 1:
            raise ValueError(
                f"The model fits its {digest.n_rows} rows exactly with {self.n_parameters} "
                "parameters, so no degrees of freedom are left to estimate the errors."
            )
        with np.errstate(all="ignore"):
            self.rmse = root_mean_squared_errors(digest, self.coef, self.intercept)
            self.rounding = self._rounding_of_residuals()
            self.is_exact = self.rmse <= self.rounding
            """For each target, whether its residuals are only rounding."""
            self.unit = np.where(self.is_exact, self.coordinates.problem.units.y_scale, self.rmse)
            """Residuals are divided by this before they are squared, so that nothing overflows."""
            self._check_is_best()

    def refuse_without_leverage(self, what: str) -> None:
        if self.panel is not None:
            raise ValueError(
                f"{what} needs each row's leverage, which absorbed effects do not give."
            )
        if self.stages is not None:
            raise ValueError(f"{what} needs each row's leverage, which two stages do not define.")

    def tested_directions(self) -> tuple[Floats, Floats]:
        """For R² and F: a basis of the coordinates apart from any constant, and y's part in each.

        The constant may be the intercept, or a combination of the columns.
        """
        coordinates, digest = self.coordinates, self.digest
        basis, everything = coordinates.basis, np.eye(coordinates.rank)
        if coordinates.fit_intercept or not self._spans_constant():
            slopes = basis.T @ (coordinates.problem.C / self.unit)
            return everything[:, int(coordinates.fit_intercept) :], slopes
        # The first row of an uncentred problem holds the means.
        others = np.linalg.qr(basis[:1].T, mode="complete").Q[:, 1:]
        return others, (basis[1:] @ others).T @ (digest.C / self.unit)

    def _spans_constant(self) -> bool:
        with self.backend.activate(len(self.coef)):
            centred, _ = factorise(
                Problem.of(self.coordinates.digest, True).only(self.coordinates.is_shown),
                self.backend,
            )
        return centred.rank < self.coordinates.rank

    def _rounding_of_residuals(self) -> Floats:
        digest = self.digest
        columns = (
            (digest.x_mean, digest.y_mean),
            (digest.x_sd, digest.y_sd),
            (digest.eps, digest.y_eps),
        )
        return rounding_of_residuals(self.coef, *map(np.concat, columns))

    def _check_is_best(self) -> None:
        problem, basis = self.coordinates.problem, self.coordinates.basis
        bias = problem.intercept(self.coef) - self.intercept
        W = (self.coef * problem.units.scale[:, None])[problem.units.usable]
        excess = column_norms(np.vstack([bias, basis.T @ (problem.R @ W - problem.C)]))
        if not np.all(excess < 1e-4 * problem.units.y_scale + self.rounding):
            raise other_rows("the coefficients are not their least-squares fit")
