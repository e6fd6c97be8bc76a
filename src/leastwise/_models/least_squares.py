"""Least squares, and the inference that only an exact, unconstrained fit can offer."""

from dataclasses import KW_ONLY, replace
from functools import wraps
from typing import Literal, Self

from sklearn.utils.metaestimators import available_if

from .._backends import Array, choose_backend
from .._data import Arguments, InMemory, Source, UserData, features_and_factors
from .._digest import Digest
from .._inference import (
    Influence,
    measure_influence,
    predict_interval,
)
from .._panel import Absorbed, absorb
from .._solvers import LeastSquares, Solver, solve
from .base import parameters, within_n_jobs
from .borrowed import BorrowedByLeastSquares
from .checks import check_flag, check_level
from .inferring import InferringModel, is_unconstrained
from .on_digest import DigestModel


@parameters
class LinearRegression(BorrowedByLeastSquares, InferringModel, DigestModel):
    """Least squares, as accurate as a QR factorisation in whatever units the columns have.

    Parameters
    ----------
    positive : bool, default=False
        Allow no coefficient under zero.
    absorb : list of names or positions of columns of X, optional
        Factors that get a fixed effect for each of their levels. These columns are no features.
    fit_intercept : bool, default=True
    missing : "raise" or "drop", default="raise"
        With "drop", rows that have a null or NaN are left out, and are predicted as NaN.
    backend : str, default="auto"
        Where to compute: "auto" (where X is), "numpy", "cupy", "cupy:1", "torch" or a
        registered name.
    n_jobs : int, optional
        The most threads that share out the rows. By default, and at most, as many as BLAS is
        set to use. With 1, BLAS is held to one thread too.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        If columns are collinear, the solution of least norm in standardised units.
    intercept_ : float or ndarray of shape (n_targets,)
    rank_ : int or None
        The rank of X, centred if there is an intercept. None for a large sparse X.
    backend_ : str
        The backend that ran.
    effects_ : dict of `Effects`
        With `absorb`, by the name of each factor or, for an array, its position.
    n_features_in_ : int
    n_dropped_ : int
        The rows that were left out for a missing value.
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

    _: KW_ONLY
    positive: bool = False

    def _solver(self) -> Solver:
        return LeastSquares(
            check_flag("fit_intercept", self.fit_intercept), check_flag("positive", self.positive)
        )

    def fit_digest(self, digest: Digest) -> Self:
        """Fit to the rows that `digest` stands for, without reading them."""
        self._refuse_effects("A digest does not hold them")
        return super().fit_digest(digest)

    @wraps(DigestModel.partial_fit)
    def partial_fit(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Self:
        self._refuse_effects("partial_fit sees each batch only once")
        if "effects_" in vars(self):
            raise ValueError("A model with effects cannot take more rows. Fit them all afresh.")
        return super().partial_fit(X, y, sample_weight)

    def _fit_source(self, source: Source) -> Self:
        self._fit_whole(source)
        return self

    def _fit_whole(self, source: Source) -> Absorbed | None:
        if not self._absorbs:
            super()._fit_source(source)
            return None
        solver, absorbed = replace(self._solver(), fit_intercept=True), absorb(source)
        solution, _ = solve(solver, absorbed.digest.value, absorbed.digest.backend)
        self._accept_whole(solution, absorbed.digest, absorbed, solver.has_references, {})
        return absorbed

    @available_if(is_unconstrained)  # type: ignore[untyped-decorator]
    @within_n_jobs
    def predict_interval(
        self,
        X: UserData,
        level: float = 0.95,
        kind: Literal["prediction", "mean"] = "prediction",
        sample_weight: UserData = None,
    ) -> tuple[Array, Array]:
        """The lower and upper ends of classical intervals, each in the form that `predict` gives.

        "mean" is for the mean of y at each row, and "prediction" for a new observation there,
        whose weight is `sample_weight` or 1. Where collinearity leaves the mean open, the ends
        are infinite.

        Examples
        --------
        >>> import leastwise as lw
        >>> model = lw.LinearRegression().fit([[0], [1], [2], [3]], [1, 3, 3, 5])
        >>> [end.round(2) for end in model.predict_interval([[1.5]], kind="mean")]
        [array([1.64]), array([4.36])]
        """
        level, predictor, estimate = check_level(level), self._predictor(), self._estimate(None)[0]
        table = features_and_factors(X, predictor.intake)[0]
        backend, _ = choose_backend(self.backend, table.place)
        fits = predictor.rows(table)
        lower, upper = predict_interval(estimate, table, fits, sample_weight, kind, level, backend)
        return predictor.shaped(lower, X), predictor.shaped(upper, X)

    @available_if(is_unconstrained)  # type: ignore[untyped-decorator]
    @within_n_jobs
    def influence(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Influence:
        """Leverage, studentised residuals and Cook's distance of the rows that were fitted.

        Examples
        --------
        >>> import leastwise as lw
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 3, 5]
        >>> lw.LinearRegression().fit(X, y).influence(X, y).leverage.round(9)
        array([0.7, 0.3, 0.3, 0.7])
        """
        source = InMemory.of(Arguments(X, y, sample_weight).resolved(), self._predictor().intake)
        return measure_influence(self._estimate(source)[0], *source.part[:2])
