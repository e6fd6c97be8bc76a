"""Gradient descent on ½·MSE: `θ ← θ − rate·Mᵀ(Mθ − T)`. On a digest a step is O(p²).

It is accelerated by Nesterov's momentum, which restarts whenever it goes uphill. See O'Donoghue
and Candès (2015), "Adaptive restart for accelerated gradient schemes".
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from ..._backends import Array, Backend, Floats
from ..._digest import Centred
from ..._tuning import TUNING
from ..history import HistoryRecorder
from ..objectives import least_squares
from ..problem import Problem
from ..solution import Solution, Solver
from .objective import Objective, Stepping, diverges, end_of
from .start import Start

# Steps are judged in stretches of up to this many, so that a GPU is not stopped after each one.
_LONGEST_STRETCH = 64


@dataclass(frozen=True, eq=False)
class GradientDescent(Solver):
    rate: float | None
    max_iter: int
    tol: float
    accelerate: bool
    standardize: bool
    start: Start

    @property
    def has_references(self) -> bool:
        return True

    @property
    def may_refuse(self) -> bool:
        return self.rate is not None

    def solve(self, rows: Centred, backend: Backend) -> Solution:
        """Descend until the fitted values are within `tol · sd(y)` of the best ones."""
        best = least_squares(problem := Problem.of(rows, self.fit_intercept), backend)
        if best.convergence.stopped_short:  # there is nothing to judge the steps by
            return best
        stepping = Stepping.standardised(problem.units, rows.x_mean, self.fit_intercept)
        if not self.standardize:
            stepping = Stepping(np.ones_like(rows.x_mean), 0 * rows.x_mean, stepping.y_scale)
        M = Objective(rows, stepping, self.fit_intercept, backend)
        rates = np.full((M.shape[1], 1), self._step_size(M, backend))
        if self.standardize and self.rate is None:
            rates[-1] = 1  # centred, the intercept is a problem of its own, of curvature 1
        theta = backend.asarray(self.start.theta(rows, stepping, self.fit_intercept))
        steps = islice(self._iterates(M, theta, backend.asarray(rates), backend), self.max_iter + 1)
        return self._follow(steps, M, best, stepping, backend)

    def _step_size(self, M: Objective, backend: Backend) -> float:
        """The rate to use. The largest curvature L tells beforehand if one would diverge."""
        curvature = max(_largest_curvature(M, backend), 1e-300)
        if not curvature < np.inf:
            raise ValueError(
                "X is too large for gradient steps in its own units: use standardize=True."
            )
        if self.rate is None:
            return 1 / curvature
        # With full momentum, a direction of curvature L swings ever wider from 4/(3L).
        if self.rate * curvature >= (4 / 3 if self.accelerate else 2):
            raise diverges(self.rate, 1 / curvature)
        return self.rate

    def _iterates(
        self, M: Objective, theta: Array, rates: Array, backend: Backend
    ) -> Iterator[Array]:
        """θ after 0, 1, 2, … steps."""
        xp, T, ahead = backend.xp, M.T, theta
        age = xp.zeros_like(T[0, :])
        while True:
            yield theta
            gradient = M.transposed_times(M.times(ahead) - T)
            previous, theta = theta, ahead - rates * gradient
            ahead = theta
            if self.accelerate:
                move = theta - previous
                age = xp.where(backend.row_dots(gradient.mT, move.mT) <= 0, age, 0.0)
                ahead = theta + age / (age + 3) * move
                age += 1

    def _follow(
        self,
        steps: Iterator[Array],
        M: Objective,
        best: Solution,
        stepping: Stepping,
        backend: Backend,
    ) -> Solution:
        """Record `steps` up to the first that meets `tol`."""
        xp, best_fit = backend.xp, M.fit_of(best.coef)
        stretch = min(
            _LONGEST_STRETCH, TUNING.history_bytes // (8 * max(M.shape) * M.T.shape[1]) + 1
        )
        recorder, n_seen, converged = HistoryRecorder(), 0, False
        while not converged and (batch := list(islice(steps, min(stretch, 16 + n_seen)))):
            thetas = xp.stack(batch)
            fits = xp.stack(list(map(M.times, batch))) if M.matrix is None else M.matrix @ thetas
            distances = [
                xp.sum((fits - goal) ** 2, axis=1, keepdims=True) for goal in (M.T, best_fit)
            ]
            report = backend.to_numpy(xp.concat([thetas, *distances], axis=1))
            good = np.all(report[:, -1] < self.tol**2, axis=1)
            good[0] &= n_seen > 0
            if converged := bool(good.any()):
                report = report[: good.argmax() + 1]
            recorder.extend(stepping.history(n_seen, report[:, :-2], report[:, -2] + M.rest))
            n_seen += len(report)
        excess = float(stepping.loss(report[-1, -1]))
        return end_of(recorder.finish(), best.rank, self.tol > 0 and not converged, excess)


def _largest_curvature(M: Objective, backend: Backend) -> float:
    xp, p = backend.xp, M.shape[1]
    if (matrix := M.matrix) is not None:
        hessian = matrix.mT @ matrix if M.shape[0] >= p else matrix @ matrix.mT
        return float(xp.linalg.eigvalsh(hessian)[-1]) if xp.all(xp.isfinite(hessian)) else np.inf

    def hessian_times(vector: Floats) -> Floats:
        return np.asarray(backend.to_numpy(M.normal(backend.asarray(vector.reshape(p, 1)))))

    start = hessian_times(np.random.default_rng(0).standard_normal(p))
    if not 0 < (size := float(np.linalg.norm(start))) < np.inf:
        return size
    operator = LinearOperator((p, p), hessian_times, dtype=np.float64)
    return float(eigsh(operator, 1, v0=start[:, 0], tol=1e-6, return_eigenvectors=False)[0])
