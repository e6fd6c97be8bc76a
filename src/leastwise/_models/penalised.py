"""Ridge, the lasso and the elastic net."""

from dataclasses import KW_ONLY, field

from .._data import UserData
from .._solvers import MAX_ITER, TOL, ElasticNetSolver, Penalty, RidgeSolver, Solver
from .base import parameters
from .borrowed import BorrowedByElasticNet, BorrowedByRidge
from .checks import check_count, check_flag, check_number, check_numbers, check_penalty, check_ratio
from .on_digest import DigestModel


@parameters
class PenaltyParameters:
    _: KW_ONLY
    standardize: bool = False
    penalty_factor: UserData = None

    def _penalty(self, positive: bool) -> Penalty:
        return check_penalty(self.penalty_factor, self.standardize, positive)


@parameters
class L1Parameters(PenaltyParameters):
    _: KW_ONLY
    positive: bool = False
    max_iter: int = MAX_ITER
    tol: float = TOL

    def _stopping(self) -> tuple[float, int]:
        return check_number("tol", self.tol), check_count("max_iter", self.max_iter)


@parameters
class Ridge(BorrowedByRidge, PenaltyParameters, DigestModel):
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
    missing, backend, n_jobs
        As for `LinearRegression`.

    Attributes
    ----------
    coef_, intercept_, backend_, n_features_in_, n_dropped_, feature_names_in_, coef_names_
        As for `LinearRegression`.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.Ridge(alpha=2).fit([[-1], [1]], [0, 4]).coef_.round(9)
    array([1.])
    """

    alpha: UserData = 1.0
    _: KW_ONLY
    positive: bool = False

    def _solver(self) -> Solver:
        self._refuse_normalize()
        fit_intercept = check_flag("fit_intercept", self.fit_intercept)
        return RidgeSolver(
            fit_intercept, check_numbers("alpha", self.alpha), self._penalty(self.positive)
        )


@parameters
class ElasticNet(BorrowedByElasticNet, L1Parameters, DigestModel):
    """Minimises `½·MSE + alpha·Σ factor·(l1_ratio·|coef| + ½·(1 − l1_ratio)·coef²)`.

    That is scikit-learn's objective. The solution is exact, and so are its zeros.

    Parameters
    ----------
    alpha : float, default=1.0
    l1_ratio : float from 0 to 1, default=0.5
    max_iter : int, default=2000
        The most steps of the active-set method.
    tol : float, default=1e-12
        A coefficient stays at zero while its gradient exceeds its penalty by under this share.
    positive, standardize, penalty_factor, fit_intercept, missing, backend, n_jobs
        As for `Ridge`.

    Attributes
    ----------
    n_iter_ : int
    coef_, intercept_, backend_, n_features_in_, n_dropped_, feature_names_in_, coef_names_
        As for `LinearRegression`.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.ElasticNet(alpha=1, l1_ratio=0.5).fit([[-1], [1]], [0, 4]).coef_.round(9)
    array([1.])
    """

    alpha: float = 1.0
    l1_ratio: float = 0.5

    def _solver(self) -> Solver:
        self._refuse_normalize()
        strength = check_number("alpha", self.alpha), check_ratio(self.l1_ratio)
        fit_intercept = check_flag("fit_intercept", self.fit_intercept)
        return ElasticNetSolver(
            fit_intercept, *strength, self._penalty(self.positive), *self._stopping()
        )


@parameters
class Lasso(ElasticNet):
    """Minimises `½·MSE + alpha·Σ factor·|coef|`. It is `ElasticNet` with `l1_ratio=1`.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.Lasso(alpha=0.5).fit([[-1, 0.1], [0, -0.2], [1, 0.1]], [0, 2, 4]).coef_.round(9)
    array([1.25, 0.  ])
    """

    l1_ratio: float = field(default=1.0, init=False)
