"""Least squares by gradient descent."""

from functools import partial
from typing import Literal

from .._solvers import History, solve_gradient_descent
from .on_digest import DigestModel, Solver
from .parameters import check_count, check_flag, check_number, check_rate


class GDRegressor(DigestModel):
    """Full-batch gradient descent on half the mean squared error, starting from zero.

    The rows are read as for `LinearRegression`, and after that a step's cost does not depend
    on their number. The defaults need no scaling of the data. With `accelerate=False,
    standardize=False, tol=0` the iterates are the textbook's.

    Parameters
    ----------
    learning_rate : float or "auto", default="auto"
        "auto" is 1/L, for the largest curvature L. A rate that would diverge is refused.
    max_iter : int, default=10_000
    tol : float, default=1e-6
        Stop once the fitted values are within `tol · sd(y)` of least squares', in root mean
        square. With 0, take `max_iter` steps and give no `ConvergenceWarning`.
    accelerate : bool, default=True
        Use Nesterov's momentum, restarted whenever it goes uphill.
    standardize : bool, default=True
        Step in standardised units. Results are always in the units of X.
    fit_intercept : bool, default=True
    backend : str, default="auto"
        As for `LinearRegression`.

    Attributes
    ----------
    n_iter_ : int
        The steps taken.
    history_ : History
        The loss and the model after each step.
    coef_, intercept_, rank_, backend_, n_features_in_, feature_names_in_
        As for `LinearRegression`.

    Examples
    --------
    >>> import leastwise as lw
    >>> plain = dict(accelerate=False, standardize=False, tol=0)
    >>> model = lw.GDRegressor(learning_rate=0.5, max_iter=2, **plain).fit([[-1], [1]], [0, 4])
    >>> model.history_.loss.round(9)
    array([8. , 2. , 0.5])
    """

    n_iter_: int
    history_: History

    def __init__(
        self,
        *,
        learning_rate: float | Literal["auto"] = "auto",
        max_iter: int = 10_000,
        tol: float = 1e-6,
        accelerate: bool = True,
        standardize: bool = True,
        fit_intercept: bool = True,
        backend: str = "auto",
    ) -> None:
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.tol = tol
        self.accelerate = accelerate
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.backend = backend

    def _solver(self) -> Solver:
        return partial(
            solve_gradient_descent,
            fit_intercept=check_flag("fit_intercept", self.fit_intercept),
            rate=check_rate(self.learning_rate),
            max_iter=check_count("max_iter", self.max_iter),
            tol=check_number("tol", self.tol),
            accelerate=check_flag("accelerate", self.accelerate),
            standardize=check_flag("standardize", self.standardize),
        )
