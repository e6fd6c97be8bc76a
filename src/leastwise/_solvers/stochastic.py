"""Averaged mini-batch gradient descent on ½·MSE, on standardised rows."""

from dataclasses import dataclass, replace

import numpy as np

from .._backends import Backend, Floats, get_backend
from .._data import Dataset, Difference
from .._digest import Spread, digest_dataset, read_spread
from .history import History, HistoryRecorder
from .minibatches import Minibatches, auto_batch_size
from .normal_equations import solve_normal_equations
from .objective import Objective, Units, diverges
from .solution import Descent, Solution

# Up to here a digest is smaller than a block of rows, and tells the excess loss exactly.
_MOST_DIGEST_FEATURES = 512
# The least loss that `tol` is a share of, in units of y's variance: exact fits have none.
_LEAST_LOSS = 1e-9
_DIVERGED = 1e4
# The share of the first epoch that is still on its way from zero, and is left out of the average.
_WARM_UP = 0.25
# After these, the automatic rate eases off: a constant one leaves a floor of noise in the average.
_STEADY_EPOCHS = 30


@dataclass(frozen=True)
class Settings:
    fit_intercept: bool
    rate: float | None
    batch_size: int | None
    max_iter: int
    tol: float
    seed: int


@dataclass(frozen=True, eq=False)
class StochasticState:
    """What the next rows continue from.

    The coefficients stay standardised, so that they stay moderate if a column's spread grows.
    """

    spread: Spread
    n_rows: int
    seed: int
    stiffness: float
    """The largest curvature that a batch's summed loss can have had."""
    iterate: Floats
    average: Floats
    history: History


class _Run:
    """Epochs over one dataset, in the units that `spread` gives."""

    def __init__(
        self, data: Dataset, backend: Backend, settings: Settings, spread: Spread, n_rows: int
    ) -> None:
        self.settings, self.spread, self.n_rows = settings, spread, n_rows
        self._data, self._backend = data, backend
        self.units = Units.of(spread, fit_intercept=settings.fit_intercept)
        y_mean = spread.mean[data.X.n_columns :]
        # Centred, the best intercept is the mean of y whatever the coefficients are.
        self._y_centre = y_mean if settings.fit_intercept else np.zeros_like(y_mean)
        y_size = np.hypot(y_mean, spread.sd[data.X.n_columns :])
        self._loss_at_zero = (y_size / self.units.y_scale) ** 2
        size = settings.batch_size or auto_batch_size(data.n_rows)
        mean_weight, rng = spread.weight / n_rows, np.random.default_rng(settings.seed)
        self.batches = Minibatches(
            data, backend, self.units, self._y_centre, mean_weight, size, rng
        )
        if settings.rate is not None and settings.rate * self.batches.curvature >= 2:
            raise self._divergence()

    def epoch(self, W: Floats, number: int, easing: float = 1.0) -> tuple[Floats, Floats]:
        rng = np.random.default_rng([self.settings.seed, number])
        return self.batches.epoch(
            W, self.settings.rate, easing, rng, _WARM_UP if number == 1 else 0
        )

    def loss(self, W: Floats) -> Floats:
        """Each target's mean squared error on the rows, in standardised units."""
        coef, k = W * self.units.to_coef[:, None] * self.units.y_scale, W.shape[1]
        matrix = np.vstack([self._y_centre - self.units.centre @ coef, coef])
        if not np.isfinite(matrix).all():
            return np.full(k, np.inf)
        errors = read_spread(Difference.dataset(self._data, matrix, self._backend), self._backend)
        return np.asarray((np.hypot(errors.mean[:k], errors.sd[:k]) / self.units.y_scale) ** 2)

    def theta(self, W: Floats) -> Floats:
        return np.vstack([W, self._y_centre / self.units.y_scale])

    def start(self, W: Floats) -> History:
        """The model of zeros."""
        return self.units.history(0, 0 * self.theta(W)[None], self._loss_at_zero[None])

    def record(self, number: int, W: Floats, losses: Floats) -> History:
        if self.settings.rate is not None and not np.all(losses <= _DIVERGED * self._loss_at_zero):
            raise self._divergence()
        return self.units.history(number, self.theta(W)[None], losses[None])

    def state(self, W: Floats, average: Floats, history: History) -> StochasticState:
        seed, stiffness = self.settings.seed, self.batches.stiffness
        return StochasticState(self.spread, self.n_rows, seed, stiffness, W, average, history)

    def _divergence(self) -> ValueError:
        return diverges(self.settings.rate or 0, self.batches.size / self.batches.stiffness)


def solve_stochastic(
    data: Dataset, backend: Backend, settings: Settings
) -> tuple[Solution, StochasticState]:
    """Take epochs until the last one's average is within `tol` of the least loss."""
    p, fit_intercept = data.X.n_columns, settings.fit_intercept
    with backend.activate(p):
        if p <= _MOST_DIGEST_FEATURES:
            digest = digest_dataset(data, backend)
            best = solve_normal_equations(digest, backend, fit_intercept=fit_intercept)
            run = _Run(data, backend, settings, Spread.of(digest), data.n_rows)
            exact, rank = (
                Objective.of(digest, best, run.units, fit_intercept=fit_intercept),
                best.rank,
            )
            M = exact.matrix(get_backend("numpy"))
        else:
            run = _Run(data, backend, settings, read_spread(data, backend), data.n_rows)
            exact, rank = None, None
        W = np.zeros((p, data.Y.n_columns))
        recorder, past_losses = HistoryRecorder(run.start(W)), [np.full(W.shape[1], np.inf)]
        for number in range(1, settings.max_iter + 1):
            W, average = run.epoch(W, number, min(_STEADY_EPOCHS / number, 1) ** 0.5)
            if exact:
                fit = M @ run.theta(average)
                losses = np.sum((fit - exact.T) ** 2, axis=0) + exact.rest
                excess = np.sum((fit - exact.best_fit) ** 2, axis=0)
            else:  # what the latter half of the epochs gained stands for what is left to gain
                past_losses.append(losses := run.loss(average))
                excess = np.abs(past_losses[number // 2] - losses)
            recorder.extend(run.record(number, average, losses))
            if converged := np.all(
                excess < settings.tol * np.maximum(losses - excess, _LEAST_LOSS)
            ):
                break
        stopped_short = settings.tol > 0 and not converged
        descent = Descent(recorder.finish(), stopped_short, float(run.units.loss(excess)))
        return descent.solution(rank), run.state(W, average, descent.history)


def continue_stochastic(
    data: Dataset, backend: Backend, settings: Settings, state: StochasticState | None
) -> tuple[Solution, StochasticState]:
    """One epoch over new rows. The model averages all epochs so far, the later ones more."""
    with backend.activate(data.X.n_columns):
        spread = read_spread(data, backend)
        if state is None:
            run = _Run(data, backend, settings, spread, data.n_rows)
            W = earlier = np.zeros((data.X.n_columns, data.Y.n_columns))
            history, earlier_share = run.start(W), 0.0
        else:
            settings = replace(settings, seed=state.seed)
            run = _Run(data, backend, settings, state.spread + spread, state.n_rows + data.n_rows)
            # A rate that rose again for tamer rows would give them more than their weight.
            run.batches.stiffness = max(run.batches.stiffness, state.stiffness)
            W, earlier = state.iterate, state.average
            history, earlier_share = state.history, (state.spread.weight / run.spread.weight) ** 2
        number = int(history.iteration[-1]) + 1
        W, average = run.epoch(W, number)
        average = average + earlier_share * (earlier - average)
        recorder = HistoryRecorder(history)
        recorder.extend(run.record(number, average, run.loss(average)))
        descent = Descent(recorder.finish(), stopped_short=False, excess_loss=np.nan)
        return descent.solution(rank=None), run.state(W, average, descent.history)
