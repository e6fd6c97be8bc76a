"""Minimise over a fixed set of columns at each of some falling alphas."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._backends import Array, Backend, Flags, Floats, Indices
from ..penalty import HEAVIEST
from .active_set import Minimum, excess, minimise
from .faces import Faces, GramFaces, IteratedFaces, RowFaces, Terms

# Up to this many columns, the next alphas are tried on the present face all at once.
FEW_COLUMNS = 48
_TRIED_AT_ONCE = 32
# Iterating on a path's faces stops at this share of the penalty, which is plenty for scores.
_ITERATED_PATH_TOL = 1e-8
# A Gram matrix is trusted while its rounding is under this share of the penalty or a coefficient.
_TRUSTED = 1e-6
_MOST_FORMED_VALUES = 2**25


class Goal(NamedTuple):
    """Minimise `½‖Aw − target‖² + alpha·Σ l1·|w| + ½·alpha·Σ (l2_root·w)²`."""

    target: Array
    cross: Array
    """`Aᵀ · target`."""
    l1: Floats
    l2_roots: Floats | None
    usable: Flags
    positive: bool
    tol: float
    max_iter: int
    most_rank: int
    backend: Backend

    def of_columns(self, columns: Indices) -> "Goal":
        return self._replace(
            cross=self.cross[self.backend.asarray(columns)],
            l1=self.l1[columns],
            l2_roots=None if self.l2_roots is None else self.l2_roots[columns],
            usable=self.usable[columns],
        )


def walk(
    faces: Faces, goal: Goal, alphas: Floats, start: Floats, *, ends_exactly: bool
) -> Iterator[Minimum]:
    """With `ends_exactly`, the last minimum has all the digits that the rows give it."""
    backend, is_free = goal.backend, goal.usable & (goal.l1 == 0) & (not goal.positive)
    every = _terms(goal, alphas)
    if isinstance(faces, IteratedFaces) and not ends_exactly:
        every = every._replace(tol=max(goal.tol, _ITERATED_PATH_TOL))
    lightest = float(goal.l1.min(initial=HEAVIEST, where=goal.usable & ~is_free))
    coef, signs = map(backend.asarray, (start, np.where(is_free, 1.0, np.sign(start))))
    is_small = isinstance(faces, GramFaces) and len(start) <= FEW_COLUMNS
    number, before = 0, None
    while number < len(alphas):
        terms = _at(every, number)
        found = minimise(faces, terms, coef, signs, goal.max_iter)
        if isinstance(faces, GramFaces) and found.converged:
            refine = ends_exactly and number == len(alphas) - 1
            found = _made_accurate(faces, terms, goal, found, lightest * alphas[number], refine)
        yield found
        coef, signs, number = found.coef, found.signs, number + 1
        if number == len(alphas):
            return
        if not is_small:
            last_step, next_step = np.diff(alphas[number - 2 : number + 1]) if before else (0, 0)
            if before is not None and next_step > 2 * last_step:
                ratio = float(next_step / last_step)
                coef, signs = _extrapolated(before, found, ratio, _at(every, number), backend)
            before = found
            continue
        is_plain = found.converged and found.face.residual is None and not ends_exactly
        if is_plain and found.noise < _TRUSTED * lightest * alphas[-1]:
            rows = slice(number, min(number + _TRIED_AT_ONCE, len(alphas)))
            for later in _on_same_face(faces, _at(every, rows), found):
                yield later
                coef, number = later.coef, number + 1


def _terms(goal: Goal, alphas: Floats) -> Terms:
    """With a row for each alpha."""
    l1, l2 = goal.backend.asarray(np.minimum(alphas[:, None] * goal.l1, HEAVIEST)), None
    if goal.l2_roots is not None:
        roots = np.minimum(np.sqrt(alphas[:, None]) * goal.l2_roots, HEAVIEST)
        l2 = goal.backend.asarray(roots**2)
    return Terms(goal.cross, l1, l2, goal.positive, goal.tol)


def _at(every: Terms, rows: int | slice) -> Terms:
    l2 = None if every.l2 is None else every.l2[rows, :]
    return Terms(every.cross, every.l1[rows, :], l2, every.positive, every.tol)


def _made_accurate(
    faces: GramFaces, terms: Terms, goal: Goal, found: Minimum, lightest: float, refine: bool
) -> Minimum:
    """Go on from the rows themselves, if the Gram matrix had too few digits."""
    xp, operator, is_doubtful = goal.backend.xp, faces.operator, found.face.is_doubtful
    if found.noise > _TRUSTED * lightest:  # a zero's pull may then be lost in rounding
        is_near = (excess(terms, found.pull, xp) > -found.noise) & (found.signs == 0)
        is_light = (terms.cross != 0) & (terms.l1 * _TRUSTED < found.noise)
        is_doubtful |= bool(xp.any(is_near & is_light))
    if refine and not is_doubtful:  # one step of iterative refinement
        residual = goal.target[:, None] - operator.times(found.coef[:, None])
        downhill = operator.transposed_times(residual)[:, 0] - terms.l1 * found.signs
        downhill -= 0 if terms.l2 is None else terms.l2 * found.coef
        step = faces.systems.solve(found.signs != 0, terms.l2, downhill).values
        if not (is_doubtful := bool(xp.any(xp.abs(step) > _TRUSTED * xp.abs(found.coef)))):
            return found._replace(coef=found.coef + step)
    if not is_doubtful:
        return found
    if operator.shape[0] * int(xp.count_nonzero(found.signs)) > _MOST_FORMED_VALUES:
        return found
    exact = RowFaces(operator, goal.target, goal.most_rank, goal.backend)
    return minimise(exact, terms, found.coef, found.signs, goal.max_iter)


def _extrapolated(
    before: Minimum, last: Minimum, ratio: float, terms: Terms, backend: Backend
) -> tuple[Array, Array]:
    """A guess at the next solution and its face. On one face, the lasso is linear in alpha."""
    xp = backend.xp
    coef = last.coef + ratio * (last.coef - before.coef)
    pull = last.pull + ratio * (last.pull - before.pull)
    stays = (coef * last.signs > 0) | ((last.signs != 0) & (terms.l1 == 0) & (not terms.positive))
    enters = (last.signs == 0) & (before.signs == 0) & (excess(terms, pull, xp) > last.noise)
    entering = xp.where(enters, pull / xp.abs(pull), 0.0)
    return xp.where(stays, coef, 0.0), xp.where(stays, last.signs, entering)


def _on_same_face(faces: Faces, terms: Terms, last: Minimum) -> Iterator[Minimum]:
    """The minima for each row of the terms, for as long as they lie on the last one's face."""
    assert isinstance(faces, GramFaces)
    backend, xp, gram = faces.backend, faces.backend.xp, faces.systems.gram
    is_in = xp.abs(last.signs)
    identity = xp.eye(is_in.shape[0], dtype=xp.float64, device=backend.device)
    system = gram * is_in * is_in[:, None] + identity * (1 - is_in)
    right = (terms.cross - terms.l1 * last.signs) * is_in
    try:
        if terms.l2 is None:
            coefs = xp.linalg.solve(system, right.mT).mT
        else:
            systems = system + identity * terms.l2[:, None, :]
            coefs = xp.linalg.solve(systems, right[:, :, None])[:, :, 0]
    except backend.not_positive_definite:
        return
    pulls = terms.cross - coefs @ gram
    keeps_sign = (coefs * last.signs > 0) | ((terms.l1 == 0) & (not terms.positive))
    holds = xp.where(is_in > 0, keeps_sign, excess(terms, pulls, xp) <= last.noise)
    for number in range(count_leading(backend.to_numpy(xp.all(holds, axis=1)))):
        yield last._replace(coef=coefs[number, :], pull=pulls[number, :], n_steps=1)


def count_leading(marks: Flags) -> int:
    return int(np.append(marks, False).argmin())
