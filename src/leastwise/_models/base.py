"""What all estimators share: their common parameters, fitting a source, predicting and scoring."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import KW_ONLY, dataclass
from functools import wraps
from typing import NamedTuple, Self, TypeVar, cast, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from .._backends import Array, Floats, at_most_threads
from .._data import (
    Encoding,
    Intake,
    Key,
    Layout,
    Outcome,
    Roles,
    Source,
    UserData,
    as_source,
    drops_missing,
    spans,
    stream_source,
    warn_caller,
)
from .._digest import Centred, Digest, as_digest
from .._scoring import Predictor
from .._solvers import History, Solution
from .checks import check_jobs
from .warnings import warnings_for

Kind = TypeVar("Kind")
Method = TypeVar("Method", bound=Callable[..., object])

State = dict[str, UserData]
"""Attributes by name."""


@dataclass_transform(eq_default=False)
def parameters(kind: type[Kind]) -> type[Kind]:
    """The class's annotated attributes are its parameters, and make its constructor."""
    return dataclass(eq=False, repr=False)(kind)


def limit_to(n_jobs: object) -> AbstractContextManager[None]:
    return nullcontext() if n_jobs is None else at_most_threads(check_jobs(n_jobs))


def within_n_jobs(method: Method) -> Method:
    """For each method that computes. A backend counts its threads once, so this comes first."""

    @wraps(method)
    def limited(model: "LinearModel", /, *arguments: object, **options: object) -> object:
        with limit_to(model.n_jobs):
            return method(model, *arguments, **options)

    return cast(Method, limited)


class Fitted(NamedTuple):
    """How a model was fitted, which later changes to its parameters leave alone."""

    fit_intercept: bool
    backend_key: str
    n_rows: int = 0


class _Attributes:
    """Every attribute that a fit sets ends in an underscore, the private ones too."""

    intercept_: Floats | np.float64
    rank_: int | None
    backend_: str
    n_features_in_: int
    n_dropped_: int
    _encoding_: Encoding
    _fitted_: Fitted


@parameters
class LinearModel(_Attributes, MultiOutputMixin, RegressorMixin, BaseEstimator, ABC):
    _: KW_ONLY
    fit_intercept: bool = True
    missing: str = "raise"
    backend: str = "auto"
    n_jobs: int | None = None

    def __new__(cls, *arguments: object, **options: object) -> Self:
        if "absorb" in options and not hasattr(cls, "absorb"):
            raise TypeError(
                f"{cls.__name__} has no absorb: only an exact, unpenalised fit can take effects "
                "out beforehand. Give those columns a categorical type, or use LinearRegression."
            )
        return super().__new__(cls)  # type: ignore[no-any-return]

    @within_n_jobs
    def fit(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Self:
        """Fit the model. If this fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array, list, frame, sparse matrix, lazy frame or Dask collection
            Of shape (n_samples, n_features).
        y : array, list, series or frame of shape (n_samples,) or (n_samples, n_targets)
            Or the name of a column of X, or a list of names. Those are then no features.
        sample_weight : number, array of shape (n_samples,) or name of a column, optional
            Not negative. A row of weight 0 is as if absent.
        """
        return self._fit_source(as_source(X, y, sample_weight, self._intake()))

    @within_n_jobs
    def predict(self, X: UserData) -> Array:
        """Predict, in the array library, device and float type of X (NumPy for frames and lists).

        A frame's columns are matched by name, and a mapping of names to values is one row. For a
        Dask X, the result is a lazy Dask array.
        """
        return self._predictor().predict(X)

    @within_n_jobs
    def score(self, X: UserData, y: UserData, sample_weight: UserData = None) -> float:
        """R² of the predictions for X, as `r2_score` defines it. The arguments are as for `fit`."""
        return self._predictor().score(X, y, sample_weight)

    @within_n_jobs
    def score_digest(self, digest: Digest) -> float:
        """R² on the rows that `digest` stands for. It may have more columns than the model."""
        return self._predictor().scores_on(as_digest(digest))[0]

    @property
    def coef_(self) -> Floats:
        state = self.__dict__ if "coef_" in self.__dict__ else self._state()
        # scikit-learn's selectors would take each coefficient for a column's. Without
        # `coef_`, they use `feature_importances_`.
        has_levels = "coef_names_" in state and state["_encoding_"].layout.categories
        if has_levels or "effects_" in state or "_instruments_" in state:
            reader = sys._getframe(1).f_globals.get("__name__", "")
            if reader.startswith("sklearn.feature_selection"):
                raise AttributeError("coef_ does not have one entry for each column of X.")
        coef: Floats = state["coef_"]
        return coef

    @coef_.setter
    def coef_(self, coef: Floats) -> None:
        self.__dict__["coef_"] = coef

    @property
    def feature_importances_(self) -> Floats:
        """For each column of X: its coefficient's size, or the range of its levels' effects."""
        if (predictor := self._predictor()).effects or "_instruments_" in vars(self):
            raise AttributeError("Effects and instruments have no importance to compare.")
        coef, columns = predictor.encoding.whole(predictor.coef), predictor.encoding.layout.columns
        if columns is not None:
            pairs = zip(columns, spans(columns), strict=True)
            rows = [np.ptp(coef[own], axis=0) if it.levels else coef[own][0] for it, own in pairs]
            coef = np.reshape(rows, (len(columns), coef.shape[1]))
        return np.asarray(np.abs(coef).sum(axis=1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self.missing == "drop"
        return tags

    @abstractmethod
    def _fit_source(self, source: Source) -> Self: ...

    def _intake(self, like: Layout | None = None) -> Intake:
        return Intake(self.backend, drops_missing(self.missing), like, type(self).__name__)

    def _state(self) -> State:
        """The attributes of one fit, whatever other threads go on to do."""
        if "_encoding_" not in (state := self.__dict__):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call `fit` first.")
        return state

    def _predictor(self) -> Predictor:
        state = self._state()
        coef, encoding = np.asarray(state["coef_"], np.float64), state["_encoding_"]
        coef = coef[:, None] if coef.ndim == 1 else coef.T
        intercept = state["intercept_"] + np.zeros(coef.shape[1])
        effects, roles = state.get("effects_", {}), state.get("_instruments_")
        intake = Intake(
            self.backend,
            drops_missing(self.missing),
            encoding.layout,
            type(self).__name__,
            is_fitting=False,
            absorb=tuple(effects),
            ignored=roles.positions if roles else (),
        )
        return Predictor(coef, intercept, encoding, intake, effects)

    def _attributes(self, solution: Solution, encoding: Encoding, fitted: Fitted) -> State:
        """Warn, which may raise, and give the solution in scikit-learn's shapes."""
        for warning in warnings_for(solution, encoding, fitted.n_rows):
            warn_caller(warning)
        target = 0 if encoding.layout.flat else slice(None)
        fit_intercept = fitted.fit_intercept
        coef, intercept = encoding.shown(solution.coef, solution.intercept, fit_intercept)
        state = describe_encoding(encoding) | {
            "coef_": coef.T[target],
            "intercept_": intercept[target] if fit_intercept else np.float64(0),
            "rank_": solution.rank.value,
            "_fitted_": fitted,
        }
        if hasattr(self, "max_iter"):
            state["n_iter_"] = solution.convergence.n_iter
        if (path := solution.convergence.history) is not None:
            coefs, intercepts = encoding.shown(path.coef.mT, path.intercept, fit_intercept)
            state["history_"] = History(
                path.iteration, path.loss, coefs.mT[:, target], intercepts[:, target]
            )
        return state

    def _accept(
        self, solution: Solution, outcome: Outcome[Centred], has_references: bool, kept: State
    ) -> Self:
        rows, options = outcome.value, {"fit_intercept": bool(self.fit_intercept)}
        encoding = Encoding.of(rows.layout, rows.x_mean, has_references=has_references, **options)
        described = describe(rows.layout, outcome.backend_name)
        return self._accept_encoded(solution, outcome, encoding, described | kept)

    def _accept_encoded(
        self, solution: Solution, outcome: Outcome[Centred], encoding: Encoding, kept: State
    ) -> Self:
        outcome.warn()
        fit_intercept = bool(self.fit_intercept) or "effects_" in kept  # they span a constant
        fitted = Fitted(fit_intercept, outcome.backend_key, outcome.value.n_rows)
        state = self._attributes(solution, encoding, fitted)
        return self._commit(state | {"n_dropped_": outcome.value.n_dropped} | kept)

    def _commit(self, state: State) -> Self:
        """Replace all fitted attributes in one step."""
        self.__dict__ = {
            name: it for name, it in vars(self).items() if not name.endswith("_")
        } | state
        return self


class StreamingModel(LinearModel):
    """An estimator that needs only one read of the rows."""

    @within_n_jobs
    def fit_batches(
        self,
        batches: Iterable[UserData],
        *,
        target: str | Sequence[str] | None = None,
        features: Sequence[str] | None = None,
        weight: str | None = None,
    ) -> Self:
        """Fit to all the rows of a stream, reading it once.

        Parameters
        ----------
        batches : iterable of (X, y) or (X, y, sample_weight) tuples, or of frames
        target : str or list of str, optional
            For frames: the column or columns of y.
        features : list of str, optional
            For frames: the columns of X. By default, all the others.
        weight : str, optional
            For frames: the column of weights.
        """
        return self._fit_source(
            stream_source(batches, Roles(target, features, weight), self._intake())
        )


def describe(layout: Layout, backend: str, factors: tuple[Key, ...] = ()) -> State:
    """The fitted attributes that the first row already settles."""
    if (columns := layout.columns) is None:
        return {"backend_": backend, "n_features_in_": layout.n_features + len(factors)}
    names = np.array([*(column.name for column in columns), *factors], dtype=object)
    return {"backend_": backend, "n_features_in_": len(names), "feature_names_in_": names}


def describe_encoding(encoding: Encoding) -> State:
    if (names := encoding.names) is None:
        return {"_encoding_": encoding}
    return {"_encoding_": encoding, "coef_names_": np.array(names, dtype=object)}
