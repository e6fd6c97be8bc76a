"""What all estimators share: the course of a fit, predicting and scoring."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError

from .._backends import Array, Backend, Floats, choose_backend
from .._data import Dataset, Table, as_dataset, as_features, in_library_of
from .._scoring import predict_rows, r2_score
from .._solvers import History, Solution
from .diagnostics import warnings_for

Outcome: TypeAlias = tuple[Solution, dict[str, Any]]
"""A solution, and any further attributes to keep with it."""
Fitter: TypeAlias = Callable[[Dataset, Backend], Outcome]


class LinearModel(MultiOutputMixin, RegressorMixin, BaseEstimator, ABC):
    """A subclass holds the parameters, and says which solver they select."""

    fit_intercept: bool
    backend: str

    coef_: Floats
    intercept_: Floats | np.float64
    rank_: int | None
    backend_: str
    n_features_in_: int

    @abstractmethod
    def _fitter(self) -> Fitter:
        """Check the parameters, and bind them to a solver."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If this fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array, list or numeric data frame of shape (n_samples, n_features)
        y : array, list, series or data frame of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : number or array of shape (n_samples,), optional
            Not negative. A row of weight 0 is as if absent.
        """
        return self._learn(self._fitter(), X, y, sample_weight)

    def predict(self, X: Any) -> Array:
        """Predict, in the array library, device and float type of X (NumPy for frames and lists).

        If the model was fitted to a frame, a frame's columns are matched by name.
        """
        return in_library_of(X, self._predict(as_features(X, self._feature_names())))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions for X, as `r2_score` defines it."""
        data = as_dataset(X, y, sample_weight, self._feature_names())
        return r2_score(y, self._predict(data.X), sample_weight=sample_weight)

    def _learn(
        self, fitter: Fitter, X: Any, y: Any, sample_weight: Any, *, resume: bool = False
    ) -> Self:
        """Read, solve, warn and only then commit. With `resume`, the rows join earlier ones."""
        names = self._feature_names() if resume else None
        data = as_dataset(X, y, sample_weight, names)
        backend, fallback = choose_backend(self.backend, data.X.home)
        if resume:
            self._check_features(data.X)
            if data.Y.n_columns != (n_targets := len(np.atleast_2d(self.coef_))):
                raise ValueError(
                    f"y has {data.Y.n_columns} target(s), but earlier had {n_targets}."
                )
            flat = self.coef_.ndim == 1
        else:
            names, flat = data.X.names, data.Y.flat
            if fallback is not None:
                warnings.warn(fallback, stacklevel=3)
        solution, attributes = fitter(data, backend)
        for warning in warnings_for(solution, names):
            warnings.warn(warning, stacklevel=3)
        self._commit(solution, names, flat, attributes | {"backend_": backend.name})
        return self

    def _feature_names(self) -> Sequence[str] | None:
        if not hasattr(self, "coef_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call `fit` first.")
        return self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None

    def _check_features(self, X: Table) -> None:
        if X.n_columns != self.n_features_in_:
            raise ValueError(
                f"X has {X.n_columns} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )

    def _predict(self, X: Table) -> Array:
        self._check_features(X)
        # No second warning of a fallback: `fit` gave one, or the model came from another machine.
        backend, _ = choose_backend(self.backend, X.home)
        coef = np.atleast_2d(self.coef_).T
        result = predict_rows(X, coef, np.broadcast_to(self.intercept_, coef.shape[1]), backend)
        return result[:, 0] if self.coef_.ndim == 1 else result

    def _commit(
        self,
        solution: Solution,
        names: Sequence[str] | None,
        flat: bool,
        attributes: dict[str, Any],
    ) -> None:
        """Replace all fitted attributes in one step, in the shapes that scikit-learn uses."""
        target = 0 if flat else slice(None)
        fitted: dict[str, Any] = {
            "coef_": solution.coef.T[target],
            "intercept_": solution.intercept[target] if self.fit_intercept else np.float64(0),
            "rank_": solution.rank and solution.rank.value,
            "n_features_in_": len(solution.coef),
        }
        if names is not None:
            fitted["feature_names_in_"] = np.array(names, dtype=object)
        if solution.descent is not None:
            path = solution.descent.history
            fitted["n_iter_"] = int(path.iteration[-1])
            fitted["history_"] = History(
                path.iteration, path.loss, path.coef[:, target], path.intercept[:, target]
            )
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = kept | fitted | attributes
