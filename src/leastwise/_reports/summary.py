"""The summary of a least-squares fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._backends import Array, Flags, Floats
from .._data import UserData
from .hypotheses import Hypothesis, restrictions, wald_test
from .tables import summary_grid


class Roots(NamedTuple):
    """The covariance, unsquared: that of some coordinates is `rootᵀ · root`."""

    root: Floats
    rows: Floats
    """From those coordinates to the coefficients."""
    least: float
    """A variance under this is only rounding."""


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """What `ols` and `LinearRegression.summary` return. It prints as a table.

    Attributes
    ----------
    names : list of str
        "intercept" first, if there is one. The arrays are in this order.
    coef, stderr, t, p : ndarray
    conf_int : ndarray of shape (len(names), 2)
        The lower and upper ends, at `level`.
    vif : ndarray
        Variance inflation factors. The intercept's is NaN.
    identified : ndarray of bool
        False where collinearity leaves a coefficient open. Its `stderr` is then NaN.
    no_stderr : list of str
        Why each `stderr` is NaN, or "": "not identified", "exact fit", "one row", "one cluster"
        or "rounding".
    covariance : ndarray
        Of the coefficients.
    cov : str
        Which covariance that is.
    n_groups : tuple of int
        The clusters in each grouping, or Driscoll and Kraay's periods.
    group_names : tuple of str
        The names of those groupings, if they have any.
    lags : int or None
        For "HAC".
    repaired : bool
        Whether a two-way covariance had negative eigenvalues, which were raised to 0.
    n_rows, df_model, df_resid : int
    n_dropped : int
        Rows that were left out for a missing value.
    references : list of str
        The level of each category that the others are compared with, such as "town=Bath".
    df_tests : int
        Of t, and of F's denominator: `df_resid` or, if clustered, the fewest groups minus 1.
    r2, adj_r2, f, f_p : float
        F tests, by `cov`, that all coefficients but the intercept are 0.
    centred : bool
        Whether the model spans a constant. If not, R² and F are about 0, not about the means.
    has_intercept : bool
        If not, `vif` is about 0.
    residual_sd, log_likelihood, aic, bic, level : float
    target : str or None
        Its name, if it has one or there are several.
    effects : dict
        The number of levels of each absorbed factor.
    r2_within : float
        Of the rows without their effects. NaN if there are none.
    n_singletons : int
        Rows that an effect of their own fits exactly. They are not in `n_rows`.
    instruments : list of str
    first_stage_f : dict
        For each endogenous feature, the classical F of the instruments.
    sargan, sargan_p : float
        The test that the instruments agree. NaN without more of them than endogenous features.
    """

    names: list[str]
    coef: Floats
    stderr: Floats
    t: Floats
    p: Floats
    conf_int: Floats
    vif: Floats
    identified: Flags
    no_stderr: list[str]
    covariance: Floats
    cov: str
    n_groups: tuple[int, ...]
    repaired: bool
    n_rows: int
    n_dropped: int
    references: list[str]
    df_model: int
    df_resid: int
    df_tests: int
    r2: float
    adj_r2: float
    f: float
    f_p: float
    centred: bool
    has_intercept: bool
    residual_sd: float
    log_likelihood: float
    aic: float
    bic: float
    level: float
    target: str | None
    group_names: tuple[str, ...]
    lags: int | None
    effects: dict[str, int]
    r2_within: float
    n_singletons: int
    instruments: list[str]
    first_stage_f: dict[str, float]
    sargan: float
    sargan_p: float
    _roots: Roots
    _predict: Callable[[UserData], Array]

    def predict(self, X: UserData) -> Array:
        """This target's predictions. After `ols`, the formula's terms are computed for X."""
        return self._predict(X)

    def test(self, hypothesis: UserData) -> Hypothesis:
        """The Wald test of linear restrictions on the coefficients, with this covariance.

        `hypothesis` is text such as "union = 0, age = 2 * school", a list of such, or a pair of
        arrays (R, q) for `R @ coef = q`.

        Examples
        --------
        >>> import leastwise as lw
        >>> lw.LinearRegression().fit([[0], [1], [2], [3]], [1, 3, 3, 5]).summary().test("x0 = 1")
        F(1, 2) = 0.5000, p = 0.553
        """
        R, q = restrictions(hypothesis, self.names)
        for j in np.flatnonzero(R.any(axis=0)):
            if reason := self.no_stderr[j]:
                raise ValueError(
                    f"{self.names[j]!r} has no standard error ({reason}) to test with."
                )
        return wald_test(R, R @ self.coef - q, *self._roots, self.df_tests)

    def to_frame(self, library: UserData = "pandas") -> UserData:
        """A row for each coefficient, in "pandas" (indexed by name), "polars" or "pyarrow"."""
        columns = {name: getattr(self, name) for name in ("coef", "stderr", "t", "p")}
        columns |= {"lower": self.conf_int[:, 0], "upper": self.conf_int[:, 1], "vif": self.vif}
        frame = nw.from_dict({"name": self.names} | columns, backend=library)
        return nw.maybe_set_index(frame, "name").to_native()

    def __repr__(self) -> str:
        return summary_grid(self).as_text()

    def _repr_html_(self) -> str:
        return summary_grid(self).as_html()
