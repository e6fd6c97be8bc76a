"""The one solver for the lasso, the elastic net and the positive constraint.

With the zeros and signs of w fixed, which is a *face*, the objective is a quadratic. A round takes
the Newton step on a guess at the face, and sets to zero what changed its sign. Then:

- if any did, the next face leaves those out;
- if none did and the point is the best yet, the next face adds zeros whose slopes are not flat;
- otherwise the guess was too bold. Steps are damped, until at worst they are short gradient steps.

So the best point only improves, on collinear columns too, and on the right face it is exact.
"""

from typing import Any, NamedTuple

import numpy as np

from .._backends import Array
from .faces import Faces
from .inverse import safe_inverse_root

_EPS = float(np.finfo(np.float64).eps)
# Just enough that the matrix of equal columns is not singular.
_LEAST_DAMPING = 16 * _EPS
# While the face is still changing, a Newton step need only be this accurate.
_ROUGH = 0.03
_FEWEST_ENTERING = 8
_GUESSED_AT_ONCE, _PATIENCE = 300, 12
_COUPLING, _RELAXATION, _MOST_GUESS_STEPS = 0.1, 1.8, 40


class Problems(NamedTuple):
    """A row for each: minimise `½·wᵀGw − cross·w + Σ l1·|w| + ½·Σ l2·w²`."""

    cross: Array
    l1: Array
    l2: Array


class _State(NamedTuple):
    """The best point, the latest one, and the gradient of the smooth part at each."""

    best: Array
    best_gradient: Array
    latest: Array
    gradient: Array
    signs: Array
    caution: Array


def slopes(W: Array, gradient: Array, l1: Array, positive: bool, xp: Any) -> Array:
    """The objective's subgradient of least norm, which is zero at the minimum."""
    at_zero = xp.minimum(gradient + l1, 0.0)
    if not positive:
        at_zero += xp.maximum(gradient - l1, 0.0)
    return xp.where(W == 0, at_zero, gradient + xp.copysign(l1, W))


def attainable(tol: float, W: Array, xp: Any) -> Array:
    """`tol`, or the rounding in each row's gradient if that is larger."""
    return xp.maximum(8 * _EPS * (1 + xp.sum(xp.abs(W), axis=1)), tol)


def minimise(
    problems: Problems, start: Array, faces: Faces, positive: bool, tol: float, max_iter: int
) -> tuple[Array, int]:
    """Go on until no slope is over `tol`. Returns the coefficients and the rounds taken."""
    backend, xp = faces.backend, faces.backend.xp
    # For many coefficients a guess is dear, so it waits to see if the problem is hard.
    guess_at = 0 if start.shape[1] <= _GUESSED_AT_ONCE else _PATIENCE
    unsolved, solved, W = np.arange(start.shape[0]), [], []
    state = _State(start, start, start, start, start, start)
    for n_rounds in range(max_iter + 1):
        if guess := n_rounds == guess_at and faces.gram is not None:
            start = _guess(problems, state.best, faces, positive)
        if guess or n_rounds == 0:
            gradient = _gradient(problems, start, faces)
            state = _State(start, gradient, start, gradient, start, xp.zeros_like(start[:, :1]))
            afresh = state.caution == 0
        slope = slopes(state.best, state.best_gradient, problems.l1, positive, xp)
        steepest, goal = xp.max(xp.abs(slope), axis=1), attainable(tol, state.best, xp)
        done = ~backend.to_numpy(steepest > goal) | (n_rounds == max_iter)
        if done.all():
            break
        if done.any():
            solved.append(unsolved[done])
            W.append(backend.take_rows(state.best, np.flatnonzero(done)))
            unsolved, rest = unsolved[~done], backend.asarray(np.flatnonzero(~done))
            problems = Problems(*(xp.take(part, rest, axis=0) for part in problems))
            state = _State(*(xp.take(part, rest, axis=0) for part in state))
            slope, steepest, goal, afresh = (
                xp.take(part, rest, axis=0) for part in (slope, steepest, goal, afresh)
            )
        entering = _entering(state.best, slope, goal, faces)
        signs = xp.where(entering, -slope, state.best)
        settled = afresh[:, 0] & ~xp.any(entering, axis=1)
        state, afresh = _round(
            problems,
            state._replace(signs=xp.where(afresh, signs, state.signs)),
            faces,
            positive,
            damping=state.caution * steepest[:, None] + _LEAST_DAMPING,
            tolerance=xp.maximum(goal / 2, _ROUGH * xp.where(settled, _ROUGH * steepest, steepest)),
            rough=n_rounds < _PATIENCE,
        )
    if not solved:
        return state.best, n_rounds
    order = np.argsort(np.concat([*solved, unsolved]))
    return backend.take_rows(xp.concat([*W, state.best]), order), n_rounds


def _guess(problems: Problems, W: Array, faces: Faces, positive: bool) -> Array:
    """A point near the right face, by Douglas-Rachford splitting, whose steps are very cheap."""
    backend, xp, p = faces.backend, faces.backend.xp, W.shape[1]
    identity = xp.eye(p, dtype=xp.float64, device=backend.device)
    coupled = faces.gram + _COUPLING * identity
    root = safe_inverse_root(coupled, backend) if p > 100 else None  # quicker when large
    inverse = xp.linalg.inv(coupled) if root is None else root @ root.mT
    pull, inverse = _RELAXATION * problems.cross @ inverse, _RELAXATION * _COUPLING * inverse
    upper, shrink = problems.l1 / _COUPLING, 1 / (1 + problems.l2 / _COUPLING)
    lower = xp.full_like(upper, -np.inf) if positive else -upper
    # The point W + dual stays where it is if W is the minimum.
    dual = xp.minimum(xp.maximum(-_gradient(problems, W, faces) / _COUPLING, lower), upper)
    point = W / shrink + dual
    for _ in range(min(2 * p + 4, _MOST_GUESS_STEPS)):
        W = (point - xp.minimum(xp.maximum(point, lower), upper)) * shrink
        point += pull + (2 * W - point) @ inverse - _RELAXATION * W
    return xp.where(xp.abs(W) > 1e-9 * shrink, W, 0.0)


def _entering(W: Array, slope: Array, goal: Array, faces: Faces) -> Array:
    """The steepest zeros: enough to double the face, but not to make it singular."""
    xp = faces.backend.xp
    steepness = xp.where(W == 0, xp.abs(slope), 0.0)
    entering = steepness > goal[:, None]
    if W.shape[1] <= 2 * _FEWEST_ENTERING <= faces.most_rank:
        return entering
    size = xp.count_nonzero(W, axis=1, keepdims=True)
    room = xp.abs(faces.most_rank - size) // 2
    most = xp.minimum(xp.maximum(size, max(_FEWEST_ENTERING, W.shape[1] // 16)), room)
    ranks = W.shape[1] - xp.minimum(xp.maximum(most, 1), W.shape[1])
    return entering & (steepness >= xp.take_along_axis(xp.sort(steepness, axis=1), ranks, axis=1))


def _round(
    problems: Problems,
    state: _State,
    faces: Faces,
    positive: bool,
    damping: Array,
    tolerance: Array,
    rough: bool,
) -> tuple[_State, Array]:
    """The next state, and for each row whether its face is to be chosen afresh."""
    xp, l1 = faces.backend.xp, problems.l1
    best, best_gradient, latest, gradient, signs, caution = state
    downhill = damping * (best - latest) - gradient - xp.copysign(l1, signs)
    trial = latest + faces.solve(signs != 0, problems.l2 + damping, downhill, tolerance, rough)
    crossed = trial * xp.copysign(xp.ones_like(caution), signs) < 0
    if not positive:
        crossed &= l1 > 0
    trial = xp.where(crossed, 0.0, trial)
    gradient = _gradient(problems, trial, faces)

    # The trapezium rule is exact on a quadratic, and does not cancel as two objectives would.
    change = (gradient + best_gradient) * (trial - best) / 2 + l1 * (xp.abs(trial) - xp.abs(best))
    better = xp.sum(change, axis=1, keepdims=True) < 0
    on_face = ~xp.any(crossed, axis=1, keepdims=True)
    too_bold = on_face & ~better
    best, best_gradient = xp.where(better, trial, best), xp.where(better, gradient, best_gradient)
    state = _State(
        best,
        best_gradient,
        xp.where(too_bold, best, trial),
        xp.where(too_bold, best_gradient, gradient),
        xp.where(crossed, 0.0, signs),
        xp.where(too_bold, xp.maximum(8 * caution, 0.1), xp.where(better, caution / 2, caution)),
    )
    return state, on_face


def _gradient(problems: Problems, W: Array, faces: Faces) -> Array:
    return faces.times(W) + problems.l2 * W - problems.cross
