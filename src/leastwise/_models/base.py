"""What all estimators share: their fitted attributes, predicting and scoring."""

from abc import ABC
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError

from .._backends import Array, Floats, choose_backend, get_backend
from .._data import Layout, Outcome, feature_names, is_dask, warn_caller
from .._digest import Digest
from .._scoring import Predictor
from .._solvers import History, Solution
from .diagnostics import warnings_for


class LinearModel(MultiOutputMixin, RegressorMixin, BaseEstimator, ABC):
    """Every attribute that a fit sets ends in an underscore, the private ones too."""

    fit_intercept: bool
    backend: str

    coef_: Floats
    intercept_: Floats | np.float64
    rank_: int | None
    backend_: str
    n_features_in_: int
    _layout_: Layout

    def predict(self, X: Any) -> Array:
        """Predict, in the array library, device and float type of X (NumPy for frames and lists).

        A frame's columns are matched by name. For a Dask X, the result is a lazy Dask array.
        """
        predictor = self._predictor()
        return predictor.predict_lazily(X) if is_dask(X) else predictor.predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions for X, as `r2_score` defines it."""
        return self._predictor().score(X, y, sample_weight)

    def score_digest(self, digest: Digest) -> float:
        """R² on the rows that `digest` stands for. It may have more columns than the model."""
        return self._predictor().scores_on(Digest.check(digest))[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _predictor(self) -> Predictor:
        if not hasattr(self, "_layout_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call `fit` first.")
        coef = np.atleast_2d(self.coef_).T
        intercept = self.intercept_ + np.zeros(coef.shape[1])
        return Predictor(coef, intercept, self._layout_, self.backend, type(self).__name__)

    def _accept(
        self, solution: Solution, layout: Layout, backend: str, kept: dict[str, Any]
    ) -> None:
        """Warn, which may raise, and only then take on the solution, in scikit-learn's shapes."""
        for warning in warnings_for(solution, feature_names(layout.columns)):
            warn_caller(warning)
        target = 0 if layout.flat else slice(None)
        fitted = describe(layout, backend) | {
            "coef_": solution.coef.T[target],
            "intercept_": solution.intercept[target] if self.fit_intercept else np.float64(0),
            "rank_": solution.rank and solution.rank.value,
        }
        if solution.steps is not None and hasattr(self, "max_iter"):
            fitted["n_iter_"] = solution.steps.n_iter
        if solution.descent is not None:
            path = solution.descent.history
            fitted["n_iter_"] = int(path.iteration[-1])
            fitted["history_"] = History(
                path.iteration, path.loss, path.coef[:, target], path.intercept[:, target]
            )
        self._commit(fitted | kept)

    def _commit(self, fitted: dict[str, Any]) -> None:
        """Replace all fitted attributes in one step."""
        parameters = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = parameters | fitted


def on_host_digests(digests: Sequence[Digest], backend: str) -> Outcome[list[Digest]]:
    """Digests that the user gave, matched to each other's columns, and where to solve them."""
    chosen, fallback = choose_backend(backend, get_backend("numpy"))
    layout = Digest.common_layout(*map(Digest.check, digests))
    return Outcome([digest.matched_to(layout) for digest in digests], chosen.name, fallback)


def describe(layout: Layout, backend: str) -> dict[str, Any]:
    """The fitted attributes that do not depend on the solution."""
    fitted = {"_layout_": layout, "backend_": backend, "n_features_in_": layout.n_features}
    if (columns := layout.columns) is None:
        return fitted
    return fitted | {
        "n_features_in_": len(columns),
        "feature_names_in_": np.array([column.name for column in columns], dtype=object),
        "coef_names_": np.array(feature_names(columns), dtype=object),
    }
