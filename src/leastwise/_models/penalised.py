"""Ridge, the lasso and the elastic net."""

from functools import partial
from typing import Any

from .._solvers import MAX_ITER, TOL, solve_elastic_net, solve_ridge
from .on_digest import DigestModel, Solver
from .parameters import (
    check_count,
    check_flag,
    check_number,
    check_numbers,
    check_penalty,
    check_ratio,
)


class Ridge(DigestModel):
    """Minimises `Σ weight·error² + alpha·Σ factor·coef²`, as scikit-learn's `Ridge` does.

    Parameters
    ----------
    alpha : float, or one for each target, default=1.0
    positive : bool, default=False
        Allow no coefficient under zero.
    standardize : bool, default=False
        Penalise the coefficients of standardised columns. `coef_` stays in the units of X.
    penalty_factor : array of shape (n_features,) or mapping, optional
        Multiplies each coefficient's penalty, and 0 leaves it free. For a frame, it may map the
        names of columns or coefficients to factors, and the others then have 1.
    fit_intercept : bool, default=True
        The intercept is never penalised.
    backend : str, default="auto"
        As for `LinearRegression`.

    Attributes
    ----------
    coef_, intercept_, backend_, n_features_in_, feature_names_in_, coef_names_
        As for `LinearRegression`.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.Ridge(alpha=2).fit([[-1], [1]], [0, 4]).coef_.round(9)
    array([1.])
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        positive: bool = False,
        standardize: bool = False,
        penalty_factor: Any = None,
        fit_intercept: bool = True,
        backend: str = "auto",
    ) -> None:
        self.alpha = alpha
        self.positive = positive
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.backend = backend

    def _solver(self) -> Solver:
        return partial(
            solve_ridge,
            alpha=check_numbers("alpha", self.alpha),
            penalty=check_penalty(self.penalty_factor, self.standardize, self.positive),
            fit_intercept=check_flag("fit_intercept", self.fit_intercept),
        )


class ElasticNet(DigestModel):
    """Minimises `½·MSE + alpha·Σ factor·(l1_ratio·|coef| + ½·(1 − l1_ratio)·coef²)`.

    That is scikit-learn's objective. The solution is exact, and so are its zeros.

    Parameters
    ----------
    alpha : float, default=1.0
    l1_ratio : float from 0 to 1, default=0.5
    max_iter : int, default=2000
        The most Newton steps.
    tol : float, default=1e-12
        Stop once no slope of the objective is steeper than this, with X and y standardised.
    positive, standardize, penalty_factor, fit_intercept, backend
        As for `Ridge`.

    Attributes
    ----------
    n_iter_ : int
    coef_, intercept_, backend_, n_features_in_, feature_names_in_, coef_names_
        As for `LinearRegression`.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.ElasticNet(alpha=1, l1_ratio=0.5).fit([[-1], [1]], [0, 4]).coef_.round(9)
    array([1.])
    """

    n_iter_: int

    def __init__(
        self,
        alpha: float = 1.0,
        l1_ratio: float = 0.5,
        *,
        positive: bool = False,
        standardize: bool = False,
        penalty_factor: Any = None,
        max_iter: int = MAX_ITER,
        tol: float = TOL,
        fit_intercept: bool = True,
        backend: str = "auto",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.positive = positive
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.max_iter = max_iter
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.backend = backend

    def _solver(self) -> Solver:
        return partial(
            solve_elastic_net,
            alpha=check_number("alpha", self.alpha),
            l1_ratio=check_ratio(self.l1_ratio),
            penalty=check_penalty(self.penalty_factor, self.standardize, self.positive),
            fit_intercept=check_flag("fit_intercept", self.fit_intercept),
            tol=check_number("tol", self.tol),
            max_iter=check_count("max_iter", self.max_iter),
        )


class Lasso(ElasticNet):
    """Minimises `½·MSE + alpha·Σ factor·|coef|`. It is `ElasticNet` with `l1_ratio=1`.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.Lasso(alpha=0.5).fit([[-1, 0.1], [0, -0.2], [1, 0.1]], [0, 2, 4]).coef_.round(9)
    array([1.25, 0.  ])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        positive: bool = False,
        standardize: bool = False,
        penalty_factor: Any = None,
        max_iter: int = MAX_ITER,
        tol: float = TOL,
        fit_intercept: bool = True,
        backend: str = "auto",
    ) -> None:
        super().__init__(
            alpha,
            1.0,
            positive=positive,
            standardize=standardize,
            penalty_factor=penalty_factor,
            max_iter=max_iter,
            tol=tol,
            fit_intercept=fit_intercept,
            backend=backend,
        )
