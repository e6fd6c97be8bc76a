"""Averaged mini-batch gradient descent on ½·MSE, on standardised rows.

Each step is `W ← W − rate·Xᵀ(XW − y)` on a batch, and the model is the mean of an epoch's iterates.
See Polyak and Juditsky (1992), "Acceleration of stochastic approximation by averaging".
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._backends import Array, Backend, Floats, Indices
from ..._data import Dataset, Layout, Shift, positions
from ..._digest import (
    Centred,
    SparseRows,
    Spread,
    digest_dataset,
    read_spread,
    sparse_rows,
    unread_rows,
)
from ..._tuning import TUNING
from ..history import History, HistoryRecorder
from ..objectives import least_squares
from ..problem import Problem, Units
from ..route import place_for, stays_sparse
from ..solution import Rank, Solution
from .minibatches import DenseMinibatches, Minibatches, SparseMinibatches, auto_batch_size
from .objective import Objective, Stepping, diverges, end_of
from .start import Start

# The least loss that `tol` is a share of, in units of y's variance: exact fits have none.
_LEAST_LOSS = 1e-9
_DIVERGED = 1e4
# The share of the first epoch that is still on its way, and is left out of the average.
_WARM_UP = 0.25
# A constant rate leaves a floor of noise in the average. So the automatic one eases off after these
# epochs, and by this factor for as long as that noise keeps the loss from falling.
_STEADY_EPOCHS, _EASING = 30, 0.6


@dataclass(frozen=True, eq=False)
class StochasticState:
    """What the next rows continue from."""

    spread: Spread
    seed: int
    stiffness: float
    """The largest curvature that a batch's summed loss can have had."""
    iterate: Floats
    """This and the next are standardised by `spread`."""
    average: Floats
    history: History

    def matched(self, old: Layout, new: Layout) -> Self:
        """With zeros for the new levels."""
        if old.n_features == new.n_features:
            return self
        places = positions(new.columns or (), old.columns or (), "the model")
        both = np.concat([places, old.n_features + np.arange(new.n_targets)])
        mean = _picked(self.spread.mean, both)
        sd = _picked(self.spread.sd, both)
        eps = _picked(self.spread.eps, places)
        return replace(
            self,
            spread=replace(self.spread, mean=mean, sd=sd, eps=eps),
            iterate=_picked(self.iterate.T, places).T,
            average=_picked(self.average.T, places).T,
            history=replace(self.history, coef=_picked(self.history.coef, places)),
        )


def _picked(values: Floats, places: Indices) -> Floats:
    return np.where(places < 0, 0.0, values[..., places])


def units_of(spread: Spread, fit_intercept: bool) -> Units:
    p = len(spread.eps)
    return Units.of(
        spread.mean[:p], spread.sd[:p], spread.eps, spread.mean[p:], spread.sd[p:], fit_intercept
    )


@dataclass(frozen=True)
class StochasticDescent:
    fit_intercept: bool
    rate: float | None
    batch_size: int | None
    max_iter: int
    tol: float
    seed: int

    def solve(
        self, data: Dataset, backend: Backend, start: Start
    ) -> tuple[Solution, StochasticState]:
        """Take epochs until the last one's average is within `tol` of the least loss.

        Slow progress would be no evidence of that, so the least loss is found first: from a digest
        or, for many features, by conjugate gradients.
        """
        if data.X.n_columns <= TUNING.most_sgd_digest_features:
            rows: Centred = digest_dataset(data, backend)
        else:
            rows = sparse_rows(data) if stays_sparse(data, backend) else unread_rows(data, backend)
        run = _Run(
            self,
            data,
            rows if isinstance(rows, SparseRows) else None,
            Spread.of(rows),
            rows.n_rows,
            backend,
        )
        place, best = place_for(rows, backend), None
        M = Objective(rows, run.stepping, self.fit_intercept, place)
        rank = Rank(unresolved=run.units.unresolved())
        if self.tol or M.matrix is not None:
            best = least_squares(Problem.of(rows, self.fit_intercept), place)
            best_fit, rank = M.fit_of(best.coef), best.rank

        def squares(misses: Array) -> Floats:
            return np.asarray(place.to_numpy(place.xp.sum(misses**2, axis=0)))

        def fit_and_losses(theta: Floats) -> tuple[Array, Floats]:
            fit = M.times(place.asarray(theta))
            return fit, squares(fit - M.T) + M.rest

        theta = start.theta(rows, run.stepping, self.fit_intercept)
        W = theta[:-1]
        recorder = HistoryRecorder(
            run.start(theta, fit_and_losses(theta)[1] if theta.any() else None)
        )
        converged = False
        excess = np.full(W.shape[1], np.nan)
        easing = 1.0
        for number in range(1, self.max_iter + 1):
            W, average = run.epoch(W, number, min(easing, (_STEADY_EPOCHS / number) ** 0.5))
            fit, losses = fit_and_losses(run.theta(average))
            recorder.extend(run.record(number, average, losses))
            if best is None:
                continue
            before, excess = excess, squares(fit - best_fit)
            if np.all(excess < self.tol * np.maximum(losses - excess, _LEAST_LOSS)):
                converged = not best.convergence.stopped_short
                break
            noise = squares(M.times(place.asarray(run.theta(W))) - fit).sum()
            if noise < excess.sum():
                easing = min(easing / _EASING, 1.0)
            elif excess.sum() > before.sum():
                easing *= _EASING
        history, stopped_short = recorder.finish(), self.tol > 0 and not converged
        return end_of(history, rank, stopped_short, float(run.stepping.loss(excess))), run.state(
            W, average, history
        )

    def advance(
        self, data: Dataset, backend: Backend, state: StochasticState | None
    ) -> tuple[Solution, StochasticState]:
        """One epoch over new rows. The model averages all epochs so far, the later ones more."""
        sparse = sparse_rows(data) if stays_sparse(data, backend) else None
        own = read_spread(data, backend) if sparse is None else Spread.of(sparse)
        if state is None:
            run = _Run(self, data, sparse, own, own.n_rows, backend)
            W = earlier = np.zeros((data.X.n_columns, data.Y.n_columns))
            history, earlier_share = run.start(0 * run.theta(W)), 0.0
        else:
            run = _Run(
                replace(self, seed=state.seed),
                data,
                sparse,
                state.spread + own,
                own.n_rows,
                backend,
            )
            # A rate that rose again for tamer rows would give them more than their weight.
            run.batches.stiffness = max(run.batches.stiffness, state.stiffness)
            W, earlier = run.carried_over(state, own.weight)
            history = state.history
            earlier_share = (state.spread.weight / run.spread.weight) ** 2
        number = int(history.iteration[-1]) + 1
        W, average = run.epoch(W, number)
        average = average + earlier_share * (earlier - average)
        recorder = HistoryRecorder(history)
        recorder.extend(run.record(number, average, run.loss(average)))
        history = recorder.finish()
        return end_of(history, Rank(unresolved=run.units.unresolved()), False, np.nan), run.state(
            W, average, history
        )


class _Run:
    """Epochs over one dataset, in the units that `spread` gives."""

    def __init__(
        self,
        settings: StochasticDescent,
        data: Dataset,
        sparse: SparseRows | None,
        spread: Spread,
        n_rows: int,
        backend: Backend,
    ) -> None:
        self._settings, self._data, self._backend, self.spread = settings, data, backend, spread
        self.units = units_of(spread, settings.fit_intercept)
        p = data.X.n_columns
        self.stepping = stepping = Stepping.standardised(
            self.units, spread.mean[:p], settings.fit_intercept
        )
        # Centred, the best intercept is the mean of y whatever the coefficients are.
        self._y_centre = spread.mean[p:] * settings.fit_intercept
        self._first_losses = (np.hypot(spread.mean[p:], spread.sd[p:]) / stepping.y_scale) ** 2
        scales = (stepping.to_coef, 1 / stepping.y_scale, (spread.weight / spread.n_rows) ** -0.5)
        shift = Shift(stepping.centre, self._y_centre, np.float64, *scales)
        how = (shift, settings.batch_size or auto_batch_size(n_rows), settings.seed, backend)
        self.batches: Minibatches = (
            DenseMinibatches(data, n_rows, *how)
            if sparse is None
            else SparseMinibatches(sparse, *how)
        )
        if settings.rate is not None and settings.rate * self.batches.curvature >= 2:
            raise self._divergence()

    def epoch(self, W: Floats, number: int, easing: float = 1.0) -> tuple[Floats, Floats]:
        rng = np.random.default_rng([self._settings.seed, number])
        return self.batches.epoch(
            W, self._settings.rate, easing, rng, _WARM_UP if number == 1 else 0
        )

    def carried_over(self, state: StochasticState, new_weight: float) -> tuple[Floats, Floats]:
        """The state's iterate and average, as the same models in the present units.

        A coefficient that was fitted to a column's first tiny variations can be wildly wrong once
        the column varies more. If the new rows show that, the column starts afresh.
        """
        old = units_of(state.spread, self._settings.fit_intercept)
        new = self.units
        growth = (new.scale * old.to_coef * new.usable)[:, None] * (old.y_scale / new.y_scale)
        iterate, average = state.iterate * growth, state.average * growth
        if (is_suspect := (growth > 2) & (np.abs(average) + np.abs(iterate) > 2)).any():
            without, share = np.where(is_suspect, 0.0, average), new_weight / self.spread.weight
            is_wrong = is_suspect & ~(share * (self.loss(average) - self.loss(without)) < 1)
            iterate, average = np.where(is_wrong, 0.0, iterate), np.where(is_wrong, 0.0, average)
        return iterate, average

    def loss(self, W: Floats) -> Floats:
        """Each target's mean squared error on the rows, in standardised units."""
        stepping, k = self.stepping, W.shape[1]
        coef = W * stepping.to_coef[:, None] * stepping.y_scale
        if not np.isfinite(
            matrix := np.vstack([self._y_centre - stepping.centre @ coef, coef])
        ).all():
            return np.full(k, np.inf)
        errors = read_spread(self._data.errors(matrix, self._backend), self._backend)
        return np.asarray((np.hypot(errors.mean[:k], errors.sd[:k]) / stepping.y_scale) ** 2)

    def theta(self, W: Floats) -> Floats:
        return np.vstack([W, self._y_centre / self.stepping.y_scale])

    def start(self, theta: Floats, losses: Floats | None = None) -> History:
        """`losses` may be left out for the model of zeros."""
        losses = self._first_losses if losses is None else losses
        self._first_losses = np.maximum(losses, self._first_losses)  # a far start is no divergence
        return self.stepping.history(0, theta[None], losses[None])

    def record(self, number: int, W: Floats, losses: Floats) -> History:
        if self._settings.rate is not None and not np.all(losses <= _DIVERGED * self._first_losses):
            raise self._divergence()
        return self.stepping.history(number, self.theta(W)[None], losses[None])

    def state(self, W: Floats, average: Floats, history: History) -> StochasticState:
        return StochasticState(
            self.spread, self._settings.seed, self.batches.stiffness, W, average, history
        )

    def _divergence(self) -> ValueError:
        return diverges(self._settings.rate or 0, self.batches.size / self.batches.stiffness)
