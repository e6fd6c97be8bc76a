"""Full-batch gradient descent on ½·MSE. On a digest a step is O(p²), whatever the row count."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from .._backends import Array, Backend
from .._digest import Digest, Spread
from .history import HISTORY_BYTES, HistoryRecorder
from .normal_equations import solve_normal_equations
from .objective import Objective, Units, diverges
from .solution import Descent, Solution

# Steps are judged in stretches, so that a GPU is not stopped after each one.
_STRETCH = 64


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
        units = Units.of(Spread.of(digest), fit_intercept=fit_intercept, standardize=standardize)
        objective = Objective.of(digest, best, units, fit_intercept=fit_intercept)
        M, T = backend.asarray(objective.M), backend.asarray(objective.T)
        rates = np.full((M.shape[1], 1), _step_size(M, rate, accelerate, backend))
        if standardize and rate is None:
            rates[-1] = 1  # centred, the intercept is a problem of its own, of curvature 1
        steps = _iterates(M, T, backend.asarray(rates), accelerate, backend)
        return _follow(islice(steps, max_iter + 1), objective, units, tol, backend).solution(
            best.rank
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
    if rate * curvature >= (4 / 3 if accelerate else 2):
        raise diverges(rate, 1 / curvature)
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
    steps: Iterator[Array], objective: Objective, units: Units, tol: float, backend: Backend
) -> Descent:
    """Record `steps` up to the first that meets `tol`."""
    xp = backend.xp
    M, T, best_fit = map(backend.asarray, (objective.M, objective.T, objective.best_fit))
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
        recorder.extend(units.history(n_seen, report[:, :-2], report[:, -2] + objective.rest))
        n_seen += len(report)
    excess = units.loss(report[-1, -1])
    return Descent(recorder.finish(), tol > 0 and not converged, float(excess))
