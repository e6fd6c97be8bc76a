"""Least squares by gradient descent, on all the rows at once or on mini-batches."""

from dataclasses import KW_ONLY
from typing import Literal, Self

from .._data import Arguments, Encoding, InMemory, NoWeightError, Source, UserData, as_source
from .._solvers import GradientDescent, Solution, Solver, Start, StochasticDescent, StochasticState
from .base import Fitted, describe, parameters, within_n_jobs
from .borrowed import BorrowedBySGD
from .checks import (
    check_count,
    check_flag,
    check_number,
    check_rate,
    check_seed,
    check_start,
    is_auto,
)
from .on_digest import DigestModel

_ZERO = Start()


@parameters
class GDRegressor(DigestModel):
    """Full-batch gradient descent on half the mean squared error, by default from zero.

    The rows are read as for `LinearRegression`, and after that a step's cost does not depend
    on their number. The defaults need no scaling of the data. With `accelerate=False,
    standardize=False, tol=0` the iterates are the textbook's.

    Parameters
    ----------
    learning_rate : float or "auto", default="auto"
        "auto" is 1/L, for the largest curvature L. A rate that would diverge is refused.
    max_iter : int, default=10_000
    tol : float, default=1e-6
        Stop once the fitted values are within `tol · sd(y)` of least squares', in root mean
        square. With 0, take `max_iter` steps and give no `ConvergenceWarning`.
    accelerate : bool, default=True
        Use Nesterov's momentum, restarted whenever it goes uphill.
    standardize : bool, default=True
        Step in standardised units. Results are always in the units of X.
    fit_intercept : bool, default=True
    missing, backend, n_jobs
        As for `LinearRegression`.

    Attributes
    ----------
    n_iter_ : int
        The steps taken.
    history_ : History
        The loss and the model after each step.
    coef_, intercept_, rank_, backend_, n_features_in_, n_dropped_, feature_names_in_, coef_names_
        As for `LinearRegression`.

    Examples
    --------
    >>> import leastwise as lw
    >>> plain = dict(accelerate=False, standardize=False, tol=0)
    >>> model = lw.GDRegressor(learning_rate=0.5, max_iter=2, **plain).fit([[-1], [1]], [0, 4])
    >>> model.history_.loss.round(9)
    array([8. , 2. , 0.5])
    """

    _: KW_ONLY
    learning_rate: float | Literal["auto"] = "auto"
    max_iter: int = 10_000
    tol: float = 1e-6
    accelerate: bool = True
    standardize: bool = True

    @within_n_jobs
    def fit(
        self,
        X: UserData,
        y: UserData,
        sample_weight: UserData = None,
        *,
        coef_init: UserData = None,
        intercept_init: UserData = None,
    ) -> Self:
        """Descend from `coef_init` and `intercept_init`, which are zero by default.

        They have the shapes and units of `coef_` and `intercept_`, and are the first row of
        `history_`. The rest is as for `LinearRegression.fit`.
        """
        start = check_start(coef_init, intercept_init)
        return self._fit_with(self._solver(start), as_source(X, y, sample_weight, self._intake()))

    def _solver(self, start: Start = _ZERO) -> Solver:
        return GradientDescent(
            fit_intercept=check_flag("fit_intercept", self.fit_intercept),
            rate=check_rate(self.learning_rate),
            max_iter=check_count("max_iter", self.max_iter),
            tol=check_number("tol", self.tol),
            accelerate=check_flag("accelerate", self.accelerate),
            standardize=check_flag("standardize", self.standardize),
            start=start,
        )


@parameters
class SGDRegressor(BorrowedBySGD):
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
        Stop once the mean squared error is within this share of the least possible.
        With 0, take `max_iter` epochs and give no warning.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=None
        An integer makes the batches, and so the model, repeat.
    fit_intercept : bool, default=True
    missing, backend, n_jobs
        As for `LinearRegression`.

    Attributes
    ----------
    n_iter_ : int
        The epochs taken. A call of `partial_fit` is one.
    history_ : History
        The loss and the model after each epoch.
    rank_ : int or None
        None past 512 features, and after `partial_fit`.
    coef_, intercept_, backend_, n_features_in_, n_dropped_, feature_names_in_, coef_names_
        As for `LinearRegression`.

    Examples
    --------
    >>> import leastwise as lw
    >>> area, price = [[500], [1500], [4000]], [100_000, 200_000, 450_000]
    >>> lw.SGDRegressor(random_state=0).fit(area, price).coef_.round(2)
    array([100.])
    """

    _: KW_ONLY
    learning_rate: float | Literal["auto"] = "auto"
    batch_size: int | Literal["auto"] = "auto"
    max_iter: int = 1000
    tol: float = 1e-3
    random_state: UserData = None

    @within_n_jobs
    def fit(
        self,
        X: UserData,
        y: UserData,
        sample_weight: UserData = None,
        *,
        coef_init: UserData = None,
        intercept_init: UserData = None,
    ) -> Self:
        """Descend from `coef_init` and `intercept_init`, as `GDRegressor.fit` does.

        The rows are centred, so the first step takes any intercept to the best for the slopes.
        """
        start = check_start(coef_init, intercept_init)
        return self._fit_source(as_source(X, y, sample_weight, self._intake()), start)

    @within_n_jobs
    def partial_fit(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Self:
        """Take one epoch over these rows, from where the last call or `fit` left off.

        The rows of one call are mixed, but the calls should come in no particular order.
        """
        descent, state = self._descent(), vars(self).get("_descent_")
        if (arguments := Arguments(X, y, sample_weight)).is_empty:
            return self
        like = state and self._encoding_.layout
        source = InMemory.of(arguments.resolved(), self._intake(like))
        data, backend = source.part[:2]
        try:
            with backend.activate(data.X.n_columns):
                solution, after = descent.advance(
                    data, backend, state and state.matched(like, data.layout)
                )
        except NoWeightError:
            if state is not None:
                self.n_dropped_ += data.count_dropped(0)
            return self
        n_rows, n_dropped = (state.spread.n_rows, self.n_dropped_) if state else (0, 0)
        n_dropped += data.count_dropped(after.spread.n_rows - n_rows)
        return self._take(solution, after, InMemory(source.part) if state else source, n_dropped)

    def _fit_source(self, source: Source, start: Start = _ZERO) -> Self:
        if not isinstance(source, InMemory):
            raise TypeError(
                "SGDRegressor reads the rows in a random order, so it would have to load X whole. "
                "Pass one batch at a time to partial_fit, or use any estimator but SGDRegressor."
            )
        descent, (data, backend) = self._descent(), source.part[:2]
        with backend.activate(data.X.n_columns):
            solution, state = descent.solve(data, backend, start)
        return self._take(solution, state, source, data.count_dropped(state.spread.n_rows))

    def _take(
        self, solution: Solution, state: StochasticState, source: InMemory, n_dropped: int
    ) -> Self:
        (data, backend), fit_intercept = source.part[:2], bool(self.fit_intercept)
        source.outcome(None).warn()
        means = state.spread.mean[: data.X.n_columns]
        encoding = Encoding.of(data.layout, means, has_references=True, fit_intercept=fit_intercept)
        solved = self._attributes(
            solution, encoding, Fitted(fit_intercept, backend.key, state.spread.n_rows)
        )
        return self._commit(
            describe(data.layout, backend.name)
            | solved
            | {"_descent_": state, "n_dropped_": n_dropped}
        )

    def _descent(self) -> StochasticDescent:
        self._refuse_other_descents()
        return StochasticDescent(
            fit_intercept=check_flag("fit_intercept", self.fit_intercept),
            rate=check_rate(self.learning_rate),
            batch_size=None
            if is_auto(self.batch_size)
            else check_count("batch_size", self.batch_size),
            max_iter=check_count("max_iter", self.max_iter),
            tol=check_number("tol", self.tol),
            seed=check_seed(self.random_state),
        )
