"""The one solver for the lasso, the elastic net and the positive constraint.

With the zeros and signs of w fixed, which is a *face*, the objective is a quadratic. A round takes
the Newton step on a guess at the face, and sets to zero what changed its sign. Then:

- if any did, the next face leaves those out;
- if none did and the point is the best yet, the next face adds zeros whose slopes are not flat;
- otherwise the guess was too bold. Steps are damped, until at worst they are short gradient steps.

So the best point only improves, on collinear columns too, and on the right face it is exact.
"""

from typing import NamedTuple

import numpy as np

from .._backends import Array
from .faces import Faces
from .problems import Problems, attainable, slopes
from .splitting import guess

# Just enough that the matrix of equal columns is not singular.
_LEAST_DAMPING = 16 * float(np.finfo(np.float64).eps)
# While the face is still changing, a Newton step need only be this accurate.
_ROUGH = 0.03
_FEWEST_ENTERING = 8
# For more coefficients than this a guess is dear, so it waits until a problem has proved hard.
_GUESSED_AT_ONCE = 300
_ROUNDS_IF_EASY = 12


class _State(NamedTuple):
    """The best point, the latest one, and the gradient of the smooth part at each."""

    best: Array
    best_gradient: Array
    latest: Array
    gradient: Array
    signs: Array
    caution: Array
    """How much to damp the next step."""
    afresh: Array
    """Whether the next face is to be chosen from the best point."""

    @classmethod
    def at(cls, W: Array, problems: Problems, faces: Faces) -> "_State":
        gradient, caution = problems.gradient(W, faces.times), faces.backend.xp.zeros_like(W[:, :1])
        return cls(W, gradient, W, gradient, W, caution, caution == 0)


def minimise(
    problems: Problems, start: Array, faces: Faces, positive: bool, tol: float, max_iter: int
) -> tuple[Array, int]:
    """Go on until no slope is over `tol`. Returns the coefficients and the rounds taken."""
    backend, xp = faces.backend, faces.backend.xp
    can_guess, is_small = faces.gram is not None, start.shape[1] <= _GUESSED_AT_ONCE
    if can_guess and is_small:
        start = guess(problems, start, faces, positive)
    state = _State.at(start, problems, faces)
    unsolved, solved, W = np.arange(start.shape[0]), [], []
    for n_rounds in range(max_iter + 1):
        if can_guess and not is_small and n_rounds == _ROUNDS_IF_EASY:
            state = _State.at(guess(problems, state.best, faces, positive), problems, faces)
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
            slope, steepest, goal = (xp.take(it, rest, axis=0) for it in (slope, steepest, goal))
        entering = _entering(state.best, slope, goal, faces)
        signs = xp.where(entering, -slope, state.best)
        settled = state.afresh[:, 0] & ~xp.any(entering, axis=1)
        state = _round(
            problems,
            state._replace(signs=xp.where(state.afresh, signs, state.signs)),
            faces,
            positive,
            damping=state.caution * steepest[:, None] + _LEAST_DAMPING,
            tolerance=xp.maximum(goal / 2, _ROUGH * xp.where(settled, _ROUGH * steepest, steepest)),
            rough=n_rounds < _ROUNDS_IF_EASY,
        )
    if not solved:
        return state.best, n_rounds
    order = np.argsort(np.concat([*solved, unsolved]))
    return backend.take_rows(xp.concat([*W, state.best]), order), n_rounds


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
) -> _State:
    xp, l1 = faces.backend.xp, problems.l1
    best, best_gradient, latest, gradient, signs, caution, _ = state
    downhill = damping * (best - latest) - gradient - xp.copysign(l1, signs)
    trial = latest + faces.solve(signs != 0, problems.l2 + damping, downhill, tolerance, rough)
    crossed = trial * xp.copysign(xp.ones_like(caution), signs) < 0
    if not positive:
        crossed &= l1 > 0
    trial = xp.where(crossed, 0.0, trial)
    gradient = problems.gradient(trial, faces.times)

    # The trapezium rule is exact on a quadratic, and does not cancel as two objectives would.
    change = (gradient + best_gradient) * (trial - best) / 2 + l1 * (xp.abs(trial) - xp.abs(best))
    better = xp.sum(change, axis=1, keepdims=True) < 0
    on_face = ~xp.any(crossed, axis=1, keepdims=True)
    too_bold = on_face & ~better
    best, best_gradient = xp.where(better, trial, best), xp.where(better, gradient, best_gradient)
    return _State(
        best,
        best_gradient,
        xp.where(too_bold, best, trial),
        xp.where(too_bold, best_gradient, gradient),
        xp.where(crossed, 0.0, signs),
        xp.where(too_bold, xp.maximum(8 * caution, 0.1), xp.where(better, caution / 2, caution)),
        on_face,
    )
