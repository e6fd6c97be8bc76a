"""Least squares by the normal equations."""

from functools import partial

from .._solvers import solve_normal_equations
from .on_digest import DigestModel, Solver
from .parameters import check_flag


class LinearRegression(DigestModel):
    """Least squares, as accurate as a QR factorisation in whatever units the columns have.

    Parameters
    ----------
    fit_intercept : bool, default=True
    backend : str, default="auto"
        Where to compute: "auto" (where X is), "numpy", "cupy", "cupy:1" or a registered name.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        If columns are collinear, the solution of least norm in standardised units.
    intercept_ : float or ndarray of shape (n_targets,)
    rank_ : int
        The rank of X, centred if there is an intercept.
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

    def __init__(self, *, fit_intercept: bool = True, backend: str = "auto") -> None:
        self.fit_intercept = fit_intercept
        self.backend = backend

    def _solver(self) -> Solver:
        return partial(
            solve_normal_equations, fit_intercept=check_flag("fit_intercept", self.fit_intercept)
        )
