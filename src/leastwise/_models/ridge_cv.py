"""Ridge with its alpha chosen by cross-validation."""

from functools import partial
from typing import Any, Self

from .._backends import Floats
from .._data import InMemory, Source
from .._selection import RidgeSettings, leave_one_out, search_ridge
from .on_folds import FoldModel, Search
from .parameters import check_flag, check_grid, check_penalty


class RidgeCV(FoldModel):
    """`Ridge`, with the alpha that best predicts rows that were left out.

    Parameters
    ----------
    alphas : array of positive numbers, optional
        By default 0.1, 1 and 10, and more powers of ten while an edge of the grid wins.
    cv : int, splitter or iterable of (train, test) rows, optional
        By default, exact leave-one-out, in which the least mean squared error wins. With folds,
        the best mean R² does. A stream or Dask collection has 5 folds by default.
    alpha_per_target : bool, default=False
    standardize, penalty_factor, fit_intercept, backend
        As for `Ridge`.

    Attributes
    ----------
    alpha_ : float, or ndarray of shape (n_targets,) with `alpha_per_target`
    best_score_ : float or ndarray
        Its mean R² or, for leave-one-out, its mean squared error negated.
    alphas_ : ndarray of shape (n_alphas,)
        In falling order.
    mse_path_ : ndarray of shape (n_alphas, n_folds), or (n_targets, n_alphas, n_folds)
        Leave-one-out counts as one fold.
    coef_path_ : ndarray of shape (n_features, n_alphas) or (n_targets, n_features, n_alphas)
        None if several targets would make it larger than 128 MB.
    coef_, intercept_, backend_, n_features_in_, feature_names_in_, coef_names_
        As for `LinearRegression`.

    Examples
    --------
    >>> import leastwise as lw
    >>> from sklearn.datasets import load_diabetes
    >>> lw.RidgeCV().fit(*load_diabetes(return_X_y=True)).alpha_
    0.01
    """

    best_score_: float | Floats

    def __init__(
        self,
        alphas: Any = None,
        *,
        cv: Any = None,
        alpha_per_target: bool = False,
        standardize: bool = False,
        penalty_factor: Any = None,
        fit_intercept: bool = True,
        backend: str = "auto",
    ) -> None:
        self.alphas = alphas
        self.cv = cv
        self.alpha_per_target = alpha_per_target
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.backend = backend

    def _search(self) -> Search:
        return partial(search_ridge, settings=self._settings())

    def _fit_source(self, source: Source, X: Any = None, y: Any = None, groups: Any = None) -> Self:
        if self.cv is not None or groups is not None or not isinstance(source, InMemory):
            return super()._fit_source(source, X, y, groups)
        choice, digest = leave_one_out(source.part.data, source.part.backend, self._settings())
        return self._choose(source.outcome(choice), digest)

    def _settings(self) -> RidgeSettings:
        return RidgeSettings(
            None if self.alphas is None else check_grid(self.alphas, zero=False),
            check_flag("alpha_per_target", self.alpha_per_target),
            check_penalty(self.penalty_factor, self.standardize),
            check_flag("fit_intercept", self.fit_intercept),
        )
