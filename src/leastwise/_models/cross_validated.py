"""Estimators that choose their own penalty by cross-validation."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, field
from numbers import Integral
from typing import Self

import numpy as np
from sklearn.metrics import get_scorer

from .._backends import Floats, choose_backend, get_backend
from .._data import InMemory, Outcome, Source, UserData, as_source
from .._digest import Digest, as_digest
from .._selection import (
    Choice,
    LassoSearch,
    RidgeSearch,
    Scorer,
    Search,
    complementary_folds,
    splits_of,
)
from .base import StreamingModel, parameters, within_n_jobs
from .borrowed import BorrowedByL1, BorrowedByRidgeCV
from .checks import (
    check_choice,
    check_count,
    check_flag,
    check_grid,
    check_number,
    check_numbers,
    check_ratio,
)
from .penalised import L1Parameters, PenaltyParameters

_DEFAULT_FOLDS = 5
_DEFAULT_ALPHAS = 100


class FoldModel(StreamingModel):
    """A subclass holds the parameters, and says which search they select."""

    cv: UserData
    alpha_: float | Floats
    alphas_: Floats
    mse_path_: Floats
    coef_path_: Floats | None

    @abstractmethod
    def _search(self) -> Search:
        """Check the parameters, and make a search of them."""

    @within_n_jobs
    def fit(
        self, X: UserData, y: UserData, sample_weight: UserData = None, groups: UserData = None
    ) -> Self:
        """Choose the penalty, and fit all the rows with it.

        `groups` is for a splitter that uses them. The rest is as for `LinearRegression.fit`.
        """
        return self._fit_source(as_source(X, y, sample_weight, self._intake(), groups), X, y)

    @within_n_jobs
    def fit_digest(self, digests: Sequence[Digest]) -> Self:
        """Cross-validate over a list of digests. Each is one fold, so `cv` is not used."""
        search = self._search()
        if not isinstance(digests, Sequence) or len(digests) < 2:
            raise TypeError(
                f"{type(self).__name__} needs a list of at least two digests, one for each fold."
            )
        backend, fallback = choose_backend(self.backend, get_backend("numpy"))
        choice = search.on_folds(complementary_folds(list(map(as_digest, digests))), backend)
        return self._take(Outcome.on(backend, choice, fallback))

    def _fit_source(self, source: Source, X: UserData = None, y: UserData = None) -> Self:
        search = self._search()
        cv = _DEFAULT_FOLDS if self.cv is None else self.cv
        return self._take(search.on_source(source, splits_of(cv, source, X, y)))

    def _take(self, outcome: Outcome[Choice]) -> Self:
        choice, rows, path = outcome.value, outcome.value.rows, None
        is_shown = ~rows.layout.is_level | (rows.x_mean > 0)
        if choice.path is not None:
            path = np.ascontiguousarray(
                (choice.path if is_shown.all() else choice.path[:, is_shown]).T
            )
            path = path[0] if rows.layout.flat else path
        scale = rows.x_sd if self.fit_intercept else np.hypot(rows.x_sd, rows.x_mean)
        kept = choice.found | {"coef_path_": path, "_scale_": scale[is_shown]}
        return self._accept(choice.solution, outcome.holding(rows), False, kept)


@parameters
class RidgeCV(BorrowedByRidgeCV, PenaltyParameters, FoldModel):
    """`Ridge`, with the alpha that best predicts rows that were left out.

    Parameters
    ----------
    alphas : array, optional
        By default 0.1, 1 and 10, and more powers of ten while an edge of the grid wins.
    cv : int, splitter or iterable of (train, test) rows, optional
        By default, exact leave-one-out, in which the least mean squared error wins. With folds,
        the best mean R² does. A stream or Dask collection has 5 folds by default.
    scoring : str or callable, optional
        A scorer of scikit-learn's, whose best mean then wins. It needs the rows in memory. A
        callable gets the predictions as X, with a model that returns them as they are.
    store_cv_results : bool, default=False
        For leave-one-out, keep `cv_results_`.
    alpha_per_target : bool, default=False
    standardize, penalty_factor, fit_intercept, missing, backend, n_jobs
        As for `Ridge`.

    Attributes
    ----------
    alpha_ : float, or ndarray of shape (n_targets,) with `alpha_per_target`
    best_score_ : float or ndarray
        Its score by `scoring`, or else its mean R² or, for leave-one-out, its mean squared error
        negated.
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        Each row's weighted squared error when it is left out or, with `scoring`, its prediction.
        In the order of `alphas` if that is given, or else of `alphas_`.
    alphas_ : ndarray of shape (n_alphas,)
        In falling order.
    mse_path_ : ndarray of shape (n_alphas, n_folds), or (n_targets, n_alphas, n_folds)
        Leave-one-out counts as one fold.
    coef_path_ : ndarray of shape (n_features, n_alphas) or (n_targets, n_features, n_alphas)
        None if several targets would make it larger than 128 MB.
    coef_, intercept_, backend_, n_features_in_, n_dropped_, feature_names_in_, coef_names_
        As for `LinearRegression`.

    Examples
    --------
    >>> import leastwise as lw
    >>> from sklearn.datasets import load_diabetes
    >>> lw.RidgeCV().fit(*load_diabetes(return_X_y=True)).alpha_
    0.01
    """

    alphas: UserData = None
    _: KW_ONLY
    cv: UserData = None
    scoring: UserData = None
    store_cv_results: bool = False
    alpha_per_target: bool = False

    def _search(self) -> RidgeSearch:
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise TypeError(f"scoring must be one scorer, or its name, not {self.scoring!r}.")
        return RidgeSearch(
            fit_intercept=check_flag("fit_intercept", self.fit_intercept),
            penalty=self._penalty(False),
            alphas=None if self.alphas is None else check_numbers("alphas", self.alphas),
            per_target=check_flag("alpha_per_target", self.alpha_per_target),
            scorer=None if self.scoring is None else Scorer(get_scorer(self.scoring)),
            stores_results=check_flag("store_cv_results", self.store_cv_results),
        )

    def _fit_source(self, source: Source, X: UserData = None, y: UserData = None) -> Self:
        if self.cv is not None or source.has_groups or not isinstance(source, InMemory):
            return super()._fit_source(source, X, y)
        return self._take(source.outcome(self._search().leaving_one_out(*source.part[:2])))


@parameters
class ElasticNetCV(BorrowedByL1, L1Parameters, FoldModel):
    """`ElasticNet`, with the penalty that has the least mean squared error over the folds.

    Parameters
    ----------
    l1_ratio : float or list of floats, default=0.5
    alphas : int or array, default=100
        A number of alphas, from the least that makes all coefficients zero down to `eps` times
        that. This grid grows while its edge wins. An array is used as it is.
    n_alphas : int, optional
        That number, under its name in older scikit-learn.
    eps : float, default=1e-3
    cv : int, splitter or iterable of (train, test) rows, default=5
    rule : "min" or "1se", default="min"
        Whether to fit at the alpha of least error, or at `alpha_1se_`.
    positive, standardize, penalty_factor, max_iter, tol, fit_intercept, missing, backend, n_jobs
        As for `ElasticNet`.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
    alpha_1se_ : float
        The largest alpha whose error is within one standard error of the least.
    alphas_ : ndarray of shape (n_alphas,), or (n_l1_ratios, n_alphas)
        In falling order.
    mse_path_ : ndarray of shape (n_alphas, n_folds), or (n_l1_ratios, n_alphas, n_folds)
        With several targets, their mean.
    coef_path_ : ndarray of shape (n_features, n_alphas) or (n_targets, n_features, n_alphas)
        For all the rows, at `l1_ratio_`.
    n_iter_ : int
        The most steps that any alpha took.
    coef_, intercept_, backend_, n_features_in_, n_dropped_, feature_names_in_, coef_names_
        As for `LinearRegression`.

    Examples
    --------
    >>> import leastwise as lw
    >>> from sklearn.datasets import load_diabetes
    >>> lw.ElasticNetCV(l1_ratio=[0.5, 1]).fit(*load_diabetes(return_X_y=True)).l1_ratio_
    1.0
    """

    l1_ratio: UserData = 0.5
    _: KW_ONLY
    alphas: UserData = _DEFAULT_ALPHAS
    n_alphas: int | None = None
    eps: float = 1e-3
    cv: UserData = 5
    rule: str = "min"

    def _search(self) -> Search:
        if not 0 < (eps := check_number("eps", self.eps)) <= 1:
            raise ValueError(f"eps must be between 0 and 1, not {self.eps!r}.")
        tol, max_iter = self._stopping()
        return LassoSearch(
            fit_intercept=check_flag("fit_intercept", self.fit_intercept),
            penalty=self._penalty(self.positive),
            alphas=self._alphas(),
            eps=eps,
            l1_ratios=list(map(check_ratio, check_numbers("l1_ratio", self.l1_ratio).tolist())),
            at_one_se=check_choice("rule", self.rule, "min", "1se") == "1se",
            tol=tol,
            max_iter=max_iter,
        )

    def _alphas(self) -> int | Floats:
        alphas = _DEFAULT_ALPHAS if self.alphas is None else self.alphas
        if not isinstance(alphas, Integral):
            return check_grid(alphas)
        if self.n_alphas is None:
            return check_count("alphas", alphas)
        return check_count("n_alphas", self.n_alphas)


@parameters
class LassoCV(ElasticNetCV):
    """`Lasso`, with its alpha chosen as by `ElasticNetCV` with `l1_ratio=1`.

    Examples
    --------
    >>> import leastwise as lw
    >>> from sklearn.datasets import load_diabetes
    >>> round(lw.LassoCV().fit(*load_diabetes(return_X_y=True)).alpha_, 5)
    0.00375
    """

    l1_ratio: UserData = field(default=1.0, init=False)
    alphas: UserData = _DEFAULT_ALPHAS
