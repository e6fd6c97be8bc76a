"""The lasso and the elastic net, with their penalties chosen by cross-validation."""

from functools import partial
from numbers import Integral
from typing import Any

from .._selection import search_elastic_net
from .._solvers import MAX_ITER, TOL
from .on_folds import FoldModel, Search
from .parameters import (
    check_count,
    check_flag,
    check_grid,
    check_number,
    check_numbers,
    check_penalty,
    check_ratio,
)


class ElasticNetCV(FoldModel):
    """`ElasticNet`, with the penalty that has the least mean squared error over the folds.

    Parameters
    ----------
    l1_ratio : float or list of floats, default=0.5
    alphas : int or array, default=100
        A number of alphas, from the least that makes all coefficients zero down to `eps` times
        that. This grid grows while its edge wins. An array is used as it is.
    eps : float, default=1e-3
    cv : int, splitter or iterable of (train, test) rows, default=5
    positive, standardize, penalty_factor, max_iter, tol, fit_intercept, backend
        As for `ElasticNet`.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
    alphas_ : ndarray of shape (n_alphas,), or (n_l1_ratios, n_alphas)
        In falling order.
    mse_path_ : ndarray of shape (n_alphas, n_folds), or (n_l1_ratios, n_alphas, n_folds)
        With several targets, their mean.
    coef_path_ : ndarray of shape (n_features, n_alphas) or (n_targets, n_features, n_alphas)
        For all the rows, at `l1_ratio_`.
    n_iter_ : int
        The most Newton steps that any fit took.
    coef_, intercept_, backend_, n_features_in_, feature_names_in_, coef_names_
        As for `LinearRegression`.

    Examples
    --------
    >>> import leastwise as lw
    >>> from sklearn.datasets import load_diabetes
    >>> lw.ElasticNetCV(l1_ratio=[0.5, 1]).fit(*load_diabetes(return_X_y=True)).l1_ratio_
    1.0
    """

    l1_ratio_: float
    n_iter_: int

    def __init__(
        self,
        l1_ratio: Any = 0.5,
        *,
        alphas: Any = 100,
        eps: float = 1e-3,
        cv: Any = 5,
        positive: bool = False,
        standardize: bool = False,
        penalty_factor: Any = None,
        max_iter: int = MAX_ITER,
        tol: float = TOL,
        fit_intercept: bool = True,
        backend: str = "auto",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.alphas = alphas
        self.eps = eps
        self.cv = cv
        self.positive = positive
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.max_iter = max_iter
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.backend = backend

    def _search(self) -> Search:
        if not 0 < (eps := check_number("eps", self.eps)) < 1:
            raise ValueError(f"eps must be between 0 and 1, not {self.eps!r}.")
        is_count = isinstance(self.alphas, Integral)
        return partial(
            search_elastic_net,
            alphas=check_count("alphas", self.alphas) if is_count else check_grid(self.alphas),
            eps=eps,
            l1_ratios=list(map(check_ratio, check_numbers("l1_ratio", self.l1_ratio).tolist())),
            penalty=check_penalty(self.penalty_factor, self.standardize, self.positive),
            fit_intercept=check_flag("fit_intercept", self.fit_intercept),
            tol=check_number("tol", self.tol),
            max_iter=check_count("max_iter", self.max_iter),
        )


class LassoCV(ElasticNetCV):
    """`Lasso`, with its alpha chosen as by `ElasticNetCV` with `l1_ratio=1`.

    Examples
    --------
    >>> import leastwise as lw
    >>> from sklearn.datasets import load_diabetes
    >>> round(lw.LassoCV().fit(*load_diabetes(return_X_y=True)).alpha_, 5)
    0.00375
    """

    def __init__(
        self,
        alphas: Any = 100,
        *,
        eps: float = 1e-3,
        cv: Any = 5,
        positive: bool = False,
        standardize: bool = False,
        penalty_factor: Any = None,
        max_iter: int = MAX_ITER,
        tol: float = TOL,
        fit_intercept: bool = True,
        backend: str = "auto",
    ) -> None:
        super().__init__(
            1.0,
            alphas=alphas,
            eps=eps,
            cv=cv,
            positive=positive,
            standardize=standardize,
            penalty_factor=penalty_factor,
            max_iter=max_iter,
            tol=tol,
            fit_intercept=fit_intercept,
            backend=backend,
        )
