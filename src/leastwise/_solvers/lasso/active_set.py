"""The active-set method, for `½‖Aw − c‖² + Σ l1·|w| + ½·Σ l2·w²`.

By the KKT conditions, w is the minimum if each coefficient in use has a pull of l1 in its own
direction, and no zero has a pull over l1. Each step goes to the minimum on the present face:

- if a coefficient would change its sign on the way, the step stops there and it leaves the face;
- otherwise, the zeros with too strong a pull enter the face, until there are none.

The objective only falls, and the last step is exact. See Osborne, Presnell and Turlach (2000), "A
new approach to variable selection in least squares problems".
"""

from typing import NamedTuple

from ..._backends import Array
from .faces import EPS, Face, Faces, Terms

_FEWEST_ENTERING = 16


class Minimum(NamedTuple):
    coef: Array
    signs: Array
    pull: Array
    n_steps: int
    converged: bool
    noise: float
    """The rounding in the pulls."""
    face: Face


def minimise(faces: Faces, terms: Terms, coef: Array, signs: Array, max_iter: int) -> Minimum:
    """From `coef`, on the face of `signs`. That may have more coefficients in it, but no fewer."""
    xp, solved = faces.backend.xp, set[bytes]()
    for n_steps in range(1, max_iter + 1):
        face = faces.minimum(terms, signs, coef)
        crossed = face.coef * signs < 0
        if xp.any(crossed) and xp.any(crossed := crossed & ((terms.l1 > 0) | terms.positive)):
            coef, signs = _step_back(faces, terms, coef, face.coef, signs, crossed)
            continue
        coef, pull = face.coef, face.pull()
        noise = face.noise or 8 * EPS * (1 + float(xp.sum(xp.abs(coef))))
        surplus = excess(terms, pull, xp)
        entering = (surplus > noise) & (signs == 0)
        count = int(xp.count_nonzero(entering))
        # Only rounding can bring the method back to a face whose minimum it has been at.
        if face.is_solved and (
            not count or (key := faces.backend.to_numpy(signs).tobytes()) in solved
        ):
            return Minimum(coef, signs, pull, n_steps, True, noise, face)
        if face.is_solved:
            solved.add(key)
        # The strongest enter: enough to double the face, but not so many that it is singular.
        size = int(xp.count_nonzero(signs))
        room = max(size, _FEWEST_ENTERING)
        if terms.l2 is None:
            room = max(min(room, (faces.most_rank - size + 1) // 2), 1)
        if count > room:
            strengths = xp.where(entering, surplus, 0.0)
            entering = strengths >= xp.sort(strengths)[strengths.shape[0] - room]
        signs = xp.where(entering, xp.copysign(xp.ones_like(pull), pull), signs)
    return Minimum(
        coef, signs, faces.pull(terms, coef), max_iter, False, 0.0, Face(coef, face.pull)
    )


def excess(terms: Terms, pull: Array, xp: Array) -> Array:
    """By how much each pull is too strong for its coefficient to stay at zero."""
    return (pull if terms.positive else xp.abs(pull)) - terms.l1 * (1 + terms.tol)


def _step_back(
    faces: Faces, terms: Terms, start: Array, end: Array, signs: Array, crossed: Array
) -> tuple[Array, Array]:
    """A better point than `start` in which no sign has changed, and its face."""
    xp = faces.backend.xp
    reach = xp.where(crossed, start / (start - end), 2.0)
    step = float(xp.min(reach))
    # Where many cross, a longer step that stops each of them at zero saves many short ones.
    if int(xp.count_nonzero(crossed & (start != 0))) > 4:
        present = faces.objective(terms, start)
        for longer in (1.0, 0.25, 0.05):
            trial = xp.where(reach <= longer, 0.0, start + longer * (end - start))
            if longer > step and faces.objective(terms, trial) < present:
                return trial, xp.where(reach <= longer, 0.0, signs)
    leaving = reach <= step
    return xp.where(leaving, 0.0, start + step * (end - start)), xp.where(leaving, 0.0, signs)
