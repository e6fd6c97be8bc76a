"""Walk many columns' path on a *working set*: the columns that are in use, or nearly so.

Several alphas at a time are solved on it. One product then checks the KKT conditions of all the
other columns, and ranks them for the next set. See Tibshirani and others (2012), "Strong rules for
discarding predictors in lasso-type problems".
"""

from collections.abc import Iterator

import numpy as np

from ..._backends import Array, Floats, Indices
from ..operators import DenseOperator, Operator
from .active_set import Minimum
from .faces import Faces, GramFaces, IteratedFaces
from .walk import Goal, count_leading, walk

_ALPHAS_AT_ONCE = 16
# Starting far from the solution, it is quicker to go there by way of these shares of alpha.
_DETOUR = 0.4 ** np.arange(1, 13)


def screened_walk(
    operator: Operator, goal: Goal, alphas: Floats, start: Floats, most_formed: int
) -> Iterator[tuple[slice | Indices, Minimum]]:
    """For each alpha, a working set and the minimum on it, which is that over all the columns."""
    backend, p, is_single = goal.backend, len(start), len(alphas) == 1
    pull = goal.cross
    if start.any():
        pull = pull - operator.normal(backend.asarray(start[:, None]))[:, 0]
    priority = _entry_alphas(goal, pull, 0.0)
    detour = priority[goal.l1 > 0].max(initial=0) * _DETOUR
    todo = np.concat([detour[detour > 1.5 * alphas[0]], alphas])
    n_tries, working = 0, _WorkingSet(operator, goal, most_formed)
    while len(todo):
        n_used, batch = int(np.count_nonzero(start)), todo[:_ALPHAS_AT_ONCE]
        priority[start != 0] = np.inf
        working.choose(priority, n_used + max(n_used, int((40 * p) ** 0.5) >> is_single))
        columns, ends_exactly = working.columns, is_single and len(batch) == len(todo)
        own = goal.of_columns(columns)
        found = list(walk(working.faces, own, batch, start[columns], ends_exactly=ends_exactly))
        n_passed = len(batch)
        if len(columns) < p:
            entries = working.entry_alphas(found)
            is_passed = entries.max(axis=1) <= batch * (1 + goal.tol) * goal.l1.any()
            is_passed |= [not it.converged or n_tries > goal.max_iter for it in found]
            n_passed = count_leading(is_passed)
        n_detour = max(len(todo) - len(alphas), 0)
        yield from ((columns, it) for it in found[n_detour:n_passed])
        last, todo = min(n_passed, len(batch) - 1), todo[n_passed:]
        n_tries, start = 0 if n_passed else n_tries + 1, np.zeros(p)
        start[columns] = backend.to_numpy(found[last].coef)
        if len(columns) < p:
            pulls = backend.xp.stack([it.pull for it in found[last:]])
            entries[last:, columns] = _entry_alphas(own, pulls, 0.0)
            ratios = entries[last:] / np.maximum(batch[last:, None], 1e-100)
            # Those that fail the first alpha that is left come first, so that it gets solved.
            priority = np.where(ratios[0] > 1, ratios[0] + 1e3, np.minimum(ratios.max(axis=0), 1e3))


def _entry_alphas(goal: Goal, pulls: Array, noise: Floats | float) -> Floats:
    """For each column, the alpha under which its pull would make it enter."""
    pulls = goal.backend.to_numpy(pulls)
    strengths = np.maximum(pulls, 0) if goal.positive else np.abs(pulls)
    strengths -= noise
    strengths /= np.where(goal.usable, np.maximum(goal.l1, 1e-200), np.inf)
    return np.asarray(strengths)


class _WorkingSet:
    faces: Faces

    def __init__(self, operator: Operator, goal: Goal, most_formed: int) -> None:
        self._whole, self._goal, self._most_formed = operator, goal, most_formed
        self.columns = np.empty(0, np.int64)

    def choose(self, priority: Floats, size: int) -> None:
        """Become the `size` columns of the highest priority, unless it has them all already."""
        goal, p, earlier = self._goal, len(priority), self.columns
        if 2 * size > p > self._most_formed:
            size = p
        wanted = np.sort(np.argpartition(-priority, min(size, p) - 1)[:size])
        is_wanted = np.isin(earlier, wanted)
        if not len(new := np.setdiff1d(wanted, earlier, assume_unique=True)):
            return
        if len(wanted) > self._most_formed:
            self.columns = wanted
            operator = self._whole if len(wanted) == p else self._whole.restricted(wanted)
            self.faces = IteratedFaces(operator, goal.most_rank, goal.backend)
            return
        if len(earlier) and isinstance(self._whole, DenseOperator):
            self.columns = np.concat([earlier[is_wanted], new])
            operator, gram = self._renewed(np.flatnonzero(is_wanted), new)
        else:
            self.columns, operator = wanted, self._whole.restricted(wanted)
            gram = operator.gram()
        self.faces = GramFaces(operator, gram, goal.most_rank, goal.backend)

    def entry_alphas(self, found: list[Minimum]) -> Floats:
        """A row for each minimum, with 0 for the columns of this set."""
        goal, xp = self._goal, self._goal.backend.xp
        coefs = xp.stack([it.coef for it in found], axis=1)
        residuals = goal.target[:, None] - self.faces.operator.times(coefs)
        for number, it in enumerate(found):
            if it.face.residual is not None:
                residuals[:, number] = it.face.residual
        noise = np.array([it.noise for it in found])[:, None]
        entries = _entry_alphas(goal, self._whole.transposed_times(residuals).mT, noise)
        entries[:, self.columns] = 0
        return entries

    def _renewed(self, kept: Indices, new: Indices) -> tuple[Operator, Array]:
        """Only the products with the new columns are computed."""
        backend, xp, faces = self._goal.backend, self._goal.backend.xp, self.faces
        old, added = faces.operator.restricted(kept).formed(), self._whole.restricted(new).formed()
        operator = DenseOperator(
            xp.concat([old, added], axis=1), np.ones(len(kept) + len(new)), backend
        )
        if not isinstance(faces, GramFaces):
            return operator, operator.gram()
        places, between = backend.asarray(kept), old.mT @ added
        known = xp.take(xp.take(faces.systems.gram, places, axis=0), places, axis=1)
        top = xp.concat([known, between], axis=1)
        return operator, xp.concat([top, xp.concat([between.mT, added.mT @ added], axis=1)])
