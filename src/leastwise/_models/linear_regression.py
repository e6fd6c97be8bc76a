"""Least squares by the normal equations."""

from functools import partial

from .._solvers import solve_normal_equations, solve_positive
from .inference import InferenceModel
from .on_digest import Solver
from .parameters import check_flag


class LinearRegression(InferenceModel):
    """Least squares, as accurate as a QR factorisation in whatever units the columns have.

    Parameters
    ----------
    positive : bool, default=False
        Allow no coefficient under zero.
    fit_intercept : bool, default=True
    backend : str, default="auto"
        Where to compute: "auto" (where X is), "numpy", "cupy", "cupy:1" or a registered name.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        If columns are collinear, the solution of least norm in standardised units.
    intercept_ : float or ndarray of shape (n_targets,)
    rank_ : int or None
        The rank of X, centred if there is an intercept. None for a large sparse X.
    backend_ : str
        The backend that ran.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only after fitting a frame.
    coef_names_ : ndarray
        With it, a name for each coefficient: "town=Leeds" for a level of a categorical column.

    Examples
    --------
    >>> import leastwise as lw
    >>> model = lw.LinearRegression().fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[10]]).round(9)
    array([21.])
    """

    def __init__(
        self, *, positive: bool = False, fit_intercept: bool = True, backend: str = "auto"
    ) -> None:
        self.positive = positive
        self.fit_intercept = fit_intercept
        self.backend = backend

    def _solver(self) -> Solver:
        solve = solve_positive if check_flag("positive", self.positive) else solve_normal_equations
        return partial(solve, fit_intercept=check_flag("fit_intercept", self.fit_intercept))
