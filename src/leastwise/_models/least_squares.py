"""Least squares, and the inference that only an exact, unconstrained fit can offer."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Literal

from sklearn.utils.metaestimators import available_if

from .._backends import Array, choose_backend, reopen
from .._data import Arguments, InMemory, Roles, Source, UserData, as_features, rows_or_batches
from .._digest import read_digest
from .._inference import (
    Estimate,
    Influence,
    Summary,
    measure_influence,
    predict_interval,
    summarise_fit,
)
from .._solvers import LeastSquares, Solver
from .base import parameters
from .checks import check_flag, check_level
from .on_digest import NO_DIGEST, DigestModel


def _is_unconstrained(model: "LinearRegression") -> bool:
    if model.positive:
        raise AttributeError("With positive=True, the usual standard errors would mislead.")
    return True


@parameters
class LinearRegression(DigestModel):
    """Least squares, as accurate as a QR factorisation in whatever units the columns have.

    Parameters
    ----------
    positive : bool, default=False
        Allow no coefficient under zero.
    fit_intercept : bool, default=True
    missing : "raise" or "drop", default="raise"
        With "drop", rows that have a null or NaN are left out, and are predicted as NaN.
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

    @available_if(_is_unconstrained)  # type: ignore[untyped-decorator]
    def summary(
        self,
        X: UserData = None,
        y: UserData = None,
        sample_weight: UserData = None,
        *,
        cov: str = "classical",
        groups: UserData = None,
        level: float = 0.95,
        target: str | Sequence[str] | None = None,
        features: Sequence[str] | None = None,
        weight: str | None = None,
    ) -> Summary | list[Summary]:
        """Standard errors, tests and intervals: a `Summary`, or a list with one for each target.

        Parameters
        ----------
        X, y, sample_weight : optional
            The rows that were fitted, which any `cov` but "classical" reads again.
            Without y, X is a stream of batches.
        cov : "classical", "HC0", "HC1", "HC2", "HC3" or "cluster"
        groups : optional
            For "cluster", a label for each row or the name of a column. A pair of either, or two
            columns, clusters two ways. In a stream of tuples, they come after the weights.
        level : float, default=0.95
            Of the confidence intervals.
        target, features, weight
            As for `fit_batches`.

        Examples
        --------
        >>> import leastwise as lw
        >>> model = lw.LinearRegression().fit([[0], [1], [2], [3]], [1, 3, 3, 5])
        >>> model.summary().stderr.round(3)
        array([0.529, 0.283])
        """
        level, intake, source = check_level(level), self._predictor().intake, None
        if X is not None:
            source = rows_or_batches(
                X, y, sample_weight, groups, Roles(target, features, weight), intake
            )
        elif not (y is None and sample_weight is None and groups is None):
            raise TypeError("y, sample_weight and groups are used only with X.")
        estimate = self._estimate(source)
        summaries = summarise_fit(estimate, cov, source, level)
        return summaries if len(summaries) > 1 else summaries[0]

    @available_if(_is_unconstrained)  # type: ignore[untyped-decorator]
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
        level, predictor, estimate = check_level(level), self._predictor(), self._estimate(None)
        table = as_features(X, predictor.intake)
        backend, _ = choose_backend(self.backend, table.place)
        fits = predictor.rows(table)
        lower, upper = predict_interval(estimate, table, fits, sample_weight, kind, level, backend)
        return predictor.shaped(lower, X), predictor.shaped(upper, X)

    @available_if(_is_unconstrained)  # type: ignore[untyped-decorator]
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
        return measure_influence(self._estimate(source), *source.part[:2])

    def _estimate(self, rows: Source | None) -> Estimate:
        predictor, state = self._predictor(), self._state()
        backend, encoding = reopen(state["_fitted_"].backend_key), predictor.encoding
        if "_kept_" in state:
            digest = state["_kept_"].rows.total(backend)
        elif rows is not None and rows.can_reread:
            digest = read_digest(rows).value.matched_to(encoding.layout)
        else:
            raise ValueError(
                f"{NO_DIGEST} Pass X and y to summary, or fit with fit_digest(lw.digest(X, y))."
            )
        coef, fit_intercept = encoding.whole(predictor.coef), state["_fitted_"].fit_intercept
        return Estimate(digest, encoding, coef, predictor.intercept, fit_intercept, backend)
