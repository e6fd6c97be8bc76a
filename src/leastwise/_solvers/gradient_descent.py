"""Full-batch gradient descent on ½·MSE. On a digest a step is O(p²), whatever the row count."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from .._backends import Array, Backend, Floats
from .._digest import Digest, Spread
from .design import Products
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
        M, T = objective.matrix(backend), backend.asarray(objective.T)
        rates = np.full((M.shape[1], 1), _step_size(M, rate, accelerate, backend))
        if standardize and rate is None:
            rates[-1] = 1  # centred, the intercept is a problem of its own, of curvature 1
        steps = _iterates(M, T, backend.asarray(rates), accelerate, backend)
        descent = _follow(islice(steps, max_iter + 1), M, objective, units, tol, backend)
        return replace(
            descent.solution(best.rank), steps=best.steps if best.stopped_short else None
        )


def _step_size(M: Array, rate: float | None, accelerate: bool, backend: Backend) -> float:
    """The rate to use. The largest curvature L tells beforehand if one would diverge."""
    curvature = max(_largest_curvature(M, backend), 1e-300)
    if not curvature < np.inf:
        raise ValueError(
            "X is too large for gradient steps in its own units: use standardize=True."
        )
    if rate is None:
        return 1 / curvature
    # With full momentum, a direction of curvature L swings ever wider from 4/(3L).
    if rate * curvature >= (4 / 3 if accelerate else 2):
        raise diverges(rate, 1 / curvature)
    return rate


def _largest_curvature(M: Array, backend: Backend) -> float:
    xp, p = backend.xp, M.shape[1]
    if not isinstance(M, Products):
        hessian = M.mT @ M if M.shape[0] >= p else M @ M.mT
        return float(xp.linalg.eigvalsh(hessian)[-1]) if xp.all(xp.isfinite(hessian)) else np.inf

    def hessian_times(vector: Floats) -> Floats:
        return backend.to_numpy(M.mT @ (M @ backend.asarray(vector.reshape(p, 1))))

    start = hessian_times(np.random.default_rng(0).standard_normal(p))
    if not 0 < (size := float(np.linalg.norm(start))) < np.inf:
        return size
    operator = LinearOperator((p, p), hessian_times, dtype=np.float64)
    return float(eigsh(operator, 1, v0=start[:, 0], tol=1e-6, return_eigenvectors=False)[0])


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
    steps: Iterator[Array],
    M: Array,
    objective: Objective,
    units: Units,
    tol: float,
    backend: Backend,
) -> Descent:
    """Record `steps` up to the first that meets `tol`."""
    xp = backend.xp
    T, best_fit = map(backend.asarray, (objective.T, objective.best_fit))
    stretch = min(_STRETCH, HISTORY_BYTES // (8 * max(M.shape) * T.shape[1]) + 1)
    recorder = HistoryRecorder()
    n_seen, converged = 0, False
    while not converged and (batch := list(islice(steps, stretch))):
        thetas = xp.stack(batch)
        fits = xp.stack([M @ theta for theta in batch]) if isinstance(M, Products) else M @ thetas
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
