"""Least squares by stochastic gradient descent."""

from functools import partial
from typing import Any, Literal, Self

from .._backends import choose_backend
from .._data import InMemory, Layout, Part, as_dataset, is_empty
from .._solvers import History, Settings, StochasticState, continue_stochastic, solve_stochastic
from .base import LinearModel
from .parameters import check_count, check_flag, check_number, check_rate, check_seed, is_auto


class SGDRegressor(LinearModel):
    """Mini-batch gradient descent on half the mean squared error, averaged over an epoch.

    It standardises the rows and mixes them as it reads, so the defaults work on raw and on
    sorted data. Unlike scikit-learn's, it has no penalty, and its `learning_rate` is a number.

    Parameters
    ----------
    learning_rate : float or "auto", default="auto"
        The constant rate on a batch's mean gradient, in standardised units. "auto" is
        1/(L + max‖row‖²/batch_size), for the largest curvature L.
    batch_size : int or "auto", default="auto"
        "auto" is 256, less for under 65,000 rows and more for over 500,000.
    max_iter : int, default=1000
        The most epochs that `fit` takes.
    tol : float, default=1e-3
        Stop once the mean squared error is within this share of the least possible. Past 512
        features that is estimated. With 0, take `max_iter` epochs and give no warning.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=None
        An integer makes the batches, and so the model, repeat.
    fit_intercept : bool, default=True
    backend : str, default="auto"
        As for `LinearRegression`.

    Attributes
    ----------
    n_iter_ : int
        The epochs taken. A call of `partial_fit` is one.
    history_ : History
        The loss and the model after each epoch.
    rank_ : int or None
        None past 512 features, and after `partial_fit`.
    coef_, intercept_, backend_, n_features_in_, feature_names_in_
        As for `LinearRegression`.

    Examples
    --------
    >>> import leastwise as lw
    >>> area, price = [[500], [1500], [4000]], [100_000, 200_000, 450_000]
    >>> lw.SGDRegressor(random_state=0).fit(area, price).coef_.round(2)
    array([100.])
    """

    n_iter_: int
    history_: History
    _state_: StochasticState

    def __init__(
        self,
        *,
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        max_iter: int = 1000,
        tol: float = 1e-3,
        random_state: Any = None,
        fit_intercept: bool = True,
        backend: str = "auto",
    ) -> None:
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.fit_intercept = fit_intercept
        self.backend = backend

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. The arguments are `LinearRegression.fit`'s, but for Dask collections."""
        return self._fit_source(self._source(X, y, sample_weight, None))

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take one epoch over these rows, from where the last call or `fit` left off.

        The rows of one call are mixed, but the calls should come in no particular order.
        """
        state = getattr(self, "_state_", None)
        advance = partial(continue_stochastic, settings=self._settings(), state=state)
        if is_empty(X, y):
            return self
        return self._learn(advance, self._source(X, y, sample_weight, state and self._layout_))

    def _fit_source(self, source: InMemory) -> Self:
        return self._learn(partial(solve_stochastic, settings=self._settings()), source)

    def _source(self, X: Any, y: Any, weights: Any, like: Layout | None) -> InMemory:
        data = as_dataset(X, y, weights, like, type(self).__name__)
        backend, fallback = choose_backend(self.backend, data.X.place)
        return InMemory(Part(data, backend), fallback if like is None else None)

    def _learn(self, solve: Any, source: InMemory) -> Self:
        data, backend = source.part.data, source.part.backend
        source.outcome(None).warn()
        solution, state = solve(data, backend)
        self._accept(solution, data.layout, backend.name, {"_state_": state})
        return self

    def _settings(self) -> Settings:
        return Settings(
            fit_intercept=check_flag("fit_intercept", self.fit_intercept),
            rate=check_rate(self.learning_rate),
            batch_size=None
            if is_auto(self.batch_size)
            else check_count("batch_size", self.batch_size),
            max_iter=check_count("max_iter", self.max_iter),
            tol=check_number("tol", self.tol),
            seed=check_seed(self.random_state),
        )
