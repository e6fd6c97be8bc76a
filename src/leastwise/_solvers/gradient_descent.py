"""Full-batch gradient descent on ½·MSE. On a digest a step is O(p²), whatever the row count."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from .._backends import Array, Backend, Floats
from .._digest import Digest, column_norms
from .history import HISTORY_BYTES, History, HistoryRecorder
from .normal_equations import solve_normal_equations
from .solution import Descent, Solution
from .standardise import standardise

# Steps are judged in stretches, so that a GPU is not stopped after each one.
_STRETCH = 64


@dataclass(frozen=True, eq=False)
class _Objective:
    """`MSE = ‖Mθ − T‖² · y_scale² + rmse²`. The last row of θ is the intercept at `centre`."""

    M: Floats
    T: Floats
    best_fit: Floats
    """Mθ at the minimum."""
    to_coef: Floats
    centre: Floats
    y_scale: Floats
    rmse: Floats

    def history(self, first_step: int, thetas: Floats, errors: Floats) -> History:
        """A stretch of iterates and their `‖Mθ − T‖²`, in the user's units."""
        thetas = thetas.mT * self.y_scale[:, None]
        coef = thetas[..., :-1] * self.to_coef
        loss = np.mean((np.sqrt(errors) * self.y_scale) ** 2 + self.rmse**2, axis=1)
        iteration = np.arange(first_step, first_step + len(thetas))
        return History(iteration, loss, coef, thetas[..., -1] - coef @ self.centre)


def solve_gradient_descent(
    digest: Digest,
    backend: Backend,
    *,
    fit_intercept: bool,
    rate: float | None,
    max_iter: int,
    tol: float,
    accelerate: bool,
    standardize: bool,
) -> Solution:
    """Descend from zero until the fitted values are within `tol · sd(y)` of the best ones."""
    best = solve_normal_equations(digest, backend, fit_intercept=fit_intercept)
    with backend.activate(digest.R.shape[1]):
        objective = _objective(digest, best, fit_intercept, standardize)
        M, T = backend.asarray(objective.M), backend.asarray(objective.T)
        rates = np.full((M.shape[1], 1), _step_size(M, rate, accelerate, backend))
        if standardize and rate is None:
            rates[-1] = 1  # centred, the intercept is a problem of its own, of curvature 1
        steps = _iterates(M, T, backend.asarray(rates), accelerate, backend)
        descent = _follow(islice(steps, max_iter + 1), objective, M, T, tol, backend)
    history = descent.history
    coef, intercept = history.coef[-1].T.copy(), history.intercept[-1].copy()
    return replace(best, coef=coef, intercept=intercept, descent=descent)


def _objective(
    digest: Digest, best: Solution, fit_intercept: bool, standardize: bool
) -> _Objective:
    to_coef, centre = np.ones_like(digest.x_mean), np.zeros_like(digest.x_mean)
    if standardize:
        problem = standardise(digest, fit_intercept)
        to_coef = np.where(problem.usable, 1 / problem.scale, 0.0)
        if fit_intercept:
            centre = digest.x_mean
    features = np.vstack([digest.R, digest.x_mean - centre]) * to_coef
    ones = np.zeros((len(features), 1))
    ones[-1] = fit_intercept

    y_spread = np.hypot(column_norms(digest.C), digest.rmse)
    y_size = np.hypot(y_spread, digest.y_mean)
    y_scale = np.where(y_spread > np.spacing(y_size), y_spread, np.where(y_size > 0, y_size, 1.0))
    best_mean = digest.y_mean if fit_intercept else digest.x_mean @ best.coef
    return _Objective(
        M=np.hstack([features, ones]),
        T=np.vstack([digest.C, digest.y_mean]) / y_scale,
        best_fit=np.vstack([digest.R @ best.coef, best_mean]) / y_scale,
        to_coef=to_coef,
        centre=centre,
        y_scale=y_scale,
        rmse=digest.rmse,
    )


def _step_size(M: Array, rate: float | None, accelerate: bool, backend: Backend) -> float:
    """The rate to use. The largest curvature L tells beforehand if one would diverge."""
    xp = backend.xp
    hessian = M.mT @ M if M.shape[0] >= M.shape[1] else M @ M.mT
    if not xp.all(xp.isfinite(hessian)):
        raise ValueError(
            "X is too large for gradient steps in its own units: use standardize=True."
        )
    curvature = max(float(xp.linalg.eigvalsh(hessian)[-1]), 1e-300)
    if rate is None:
        return 1 / curvature
    # With full momentum, a direction of curvature L swings ever wider from 4/(3L).
    limit = (4 / 3 if accelerate else 2) / curvature
    if rate >= limit:
        raise ValueError(
            f"learning_rate={rate:g} diverges on this data, where the limit is {limit:.3g}. "
            f"Use a stable rate such as {1 / curvature:.3g}, or 'auto'."
        )
    return rate


def _iterates(
    M: Array, T: Array, rates: Array, accelerate: bool, backend: Backend
) -> Iterator[Array]:
    """θ after 0, 1, 2, … steps, with Nesterov's momentum if `accelerate`."""
    xp = backend.xp
    theta = ahead = xp.zeros((M.shape[1], T.shape[1]), dtype=xp.float64, device=backend.device)
    age = xp.zeros_like(T[0, :])
    while True:
        yield theta
        gradient = M.mT @ (M @ ahead - T)
        previous, theta = theta, ahead - rates * gradient
        ahead = theta
        if accelerate:
            move = theta - previous
            # A target's momentum starts afresh when it has carried that target uphill.
            age = age * xp.astype(xp.sum(gradient * move, axis=0) <= 0, xp.float64)
            ahead = theta + age / (age + 3) * move
            age = age + 1


def _follow(
    steps: Iterator[Array], objective: _Objective, M: Array, T: Array, tol: float, backend: Backend
) -> Descent:
    """Record `steps` up to the first that meets `tol`."""
    xp = backend.xp
    best_fit = backend.asarray(objective.best_fit)
    stretch = min(_STRETCH, HISTORY_BYTES // (8 * M.shape[1] * T.shape[1]) + 1)
    recorder = HistoryRecorder()
    n_seen, converged = 0, False
    while not converged and (batch := list(islice(steps, stretch))):
        thetas = xp.stack(batch)
        fits = M @ thetas
        distances = [xp.sum((fits - goal) ** 2, axis=1, keepdims=True) for goal in (T, best_fit)]
        report = backend.to_numpy(xp.concat([thetas, *distances], axis=1))
        good = np.all(report[:, -1] < tol**2, axis=1)
        good[0] &= n_seen > 0
        if converged := bool(good.any()):
            report = report[: good.argmax() + 1]
        recorder.extend(objective.history(n_seen, report[:, :-2], report[:, -2]))
        n_seen += len(report)
    excess = np.mean((np.sqrt(report[-1, -1]) * objective.y_scale) ** 2)
    return Descent(recorder.finish(), tol > 0 and not converged, float(excess))
