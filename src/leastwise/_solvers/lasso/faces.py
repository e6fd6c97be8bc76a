"""Minimise the objective on a face: with some coefficients at zero, and the others' signs fixed.

There it is a quadratic, whose minimum has `(AᵀA + diag(l2))·w = Aᵀc − l1·signs` on the face.
The *pull* on a coefficient is minus the gradient of the smooth part, `Aᵀ(c − Aw) − l2·w`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._backends import Array, Backend
from ..conjugate_gradients import conjugate_gradients
from ..operators import Operator

EPS = float(np.finfo(np.float64).eps)
# Under this pivot, the Gram matrix leaves the coefficients fewer than seven digits.
_LEAST_PIVOT = 1e-9
# While the face is still changing, conjugate gradients need only shrink the slopes by this.
_ROUGH = 0.05
_MOST_STEPS = 200
_LEAST_SINGULAR_VALUE = 1e-13
# A smaller residual has lost half its digits if it was found by subtracting.
_LEAST_RESIDUAL = 1e-8


class Terms(NamedTuple):
    """Minimise `½‖Aw − c‖² + Σ l1·|w| + ½·Σ l2·w²`, with w ≥ 0 if `positive`."""

    cross: Array
    """Aᵀc."""
    l1: Array
    l2: Array | None
    positive: bool
    tol: float
    """How far a pull may exceed its l1, as a share of that."""


class Face(NamedTuple):
    coef: Array
    pull: Callable[[], Array]
    is_solved: bool = True
    """False if it is only nearer to the minimum than the start was."""
    is_doubtful: bool = False
    """Whether it is too ill-conditioned for this way of solving it."""
    residual: Array | None = None
    """`c − Aw`, if that is known more exactly than by subtracting."""
    noise: float | None = None
    """The rounding in the pulls, if it is less than usual."""


class Faces(ABC):
    def __init__(self, operator: Operator, most_rank: int, backend: Backend) -> None:
        self.operator, self.most_rank, self.backend = operator, most_rank, backend

    @abstractmethod
    def minimum(self, terms: Terms, signs: Array, start: Array) -> Face:
        """If the face has no minimum, a point very far down it."""

    def gram_times(self, coef: Array) -> Array:
        return self.operator.normal(coef[:, None])[:, 0]

    def pull(self, terms: Terms, coef: Array) -> Array:
        pull = terms.cross - self.gram_times(coef)
        return pull if terms.l2 is None else pull - terms.l2 * coef

    def objective(self, terms: Terms, coef: Array) -> float:
        """Apart from a constant."""
        smooth = (terms.cross + self.pull(terms, coef)) / 2
        return float(self.backend.xp.sum(terms.l1 * self.backend.xp.abs(coef) - coef * smooth))


class GramFaces(Faces):
    """By the Cholesky factor of the face's part of the Gram matrix. This is the usual way."""

    def __init__(self, operator: Operator, gram: Array, most_rank: int, backend: Backend) -> None:
        super().__init__(operator, most_rank, backend)
        self.systems = backend.subsystems(gram)

    def minimum(self, terms: Terms, signs: Array, start: Array) -> Face:
        coef, pivot = self.systems.solve(signs != 0, terms.l2, terms.cross - terms.l1 * signs)
        return Face(coef, lambda: self.pull(terms, coef), is_doubtful=pivot < _LEAST_PIVOT)

    def gram_times(self, coef: Array) -> Array:
        return self.systems.times(coef)


class RowFaces(Faces):
    """By the SVD of the face's own columns, which has twice the digits of their Gram matrix."""

    def __init__(self, operator: Operator, target: Array, most_rank: int, backend: Backend) -> None:
        super().__init__(operator, most_rank, backend)
        self._target = target

    def minimum(self, terms: Terms, signs: Array, start: Array) -> Face:
        backend, xp, n_rows = self.backend, self.backend.xp, self._target.shape[0]
        is_in, coef, target = signs != 0, xp.zeros_like(start), self._target
        if not xp.any(is_in):
            return Face(coef, lambda: terms.cross)
        A = columns = self.operator.restricted(np.flatnonzero(backend.to_numpy(is_in))).formed()
        norms = xp.ones_like(A[0, :])
        if terms.l2 is not None:  # the ridge term is a further row for each coefficient
            identity = xp.eye(A.shape[1], dtype=xp.float64, device=backend.device)
            norms = xp.sqrt(1 + terms.l2[is_in])
            A = xp.concat([A, identity * xp.sqrt(terms.l2[is_in])]) / norms
            target = xp.concat([target, 0 * norms])
        U, values, Vt = xp.linalg.svd(A, full_matrices=False)
        rank, slope = (
            int(xp.count_nonzero(values > _LEAST_SINGULAR_VALUE)),
            (terms.l1 * signs)[is_in] / norms,
        )
        U, values, Vt = U[:, :rank], values[:rank], Vt[:rank, :]
        loads, shrinkage = target @ U, Vt @ slope / values
        # Along the null space the errors do not change, so any slope there goes on for ever.
        downhill = (Vt @ slope) @ Vt - slope
        if rank < A.shape[1] and (length := float(xp.max(xp.abs(downhill)))) > 1e-9 * float(
            xp.max(xp.abs(slope))
        ):
            coef[is_in] = start[is_in] + 1e20 / length * downhill / norms
            return Face(coef, lambda: self.pull(terms, coef))
        coef[is_in] = (loads - shrinkage) / values @ Vt / norms
        residual = U @ shrinkage
        spans_rows = rank >= self.most_rank and terms.l2 is None
        if not spans_rows:
            unfitted = target - U @ loads
            residual += unfitted - U @ (unfitted @ U)
        noise = 8 * EPS * (float(xp.linalg.vector_norm(residual)) + (not spans_rows))
        residual = residual[:n_rows]
        is_slight = float(xp.linalg.vector_norm(residual)) < _LEAST_RESIDUAL
        if terms.l2 is not None and is_slight and columns.shape[1] >= self.most_rank:
            # Columns that span the rows give it by the KKT conditions, with no subtraction.
            U, values, Vt = xp.linalg.svd(columns, full_matrices=False)
            if values[(rank := self.most_rank) - 1] > _LEAST_SINGULAR_VALUE:
                pulls = (terms.l1 * signs + terms.l2 * coef)[is_in]
                residual = U[:, :rank] @ (Vt[:rank, :] @ pulls / values[:rank])
                noise = 8 * EPS * float(xp.linalg.vector_norm(residual))
        return Face(
            coef,
            lambda: self.operator.transposed_times(residual[:, None])[:, 0],
            residual=residual,
            noise=noise,
        )

    def objective(self, terms: Terms, coef: Array) -> float:
        xp = self.backend.xp
        errors = self._target - self.operator.times(coef[:, None])[:, 0]
        ridge = 0.0 if terms.l2 is None else float(xp.sum(terms.l2 * coef * coef))
        return (float(errors @ errors) + ridge) / 2 + float(xp.sum(terms.l1 * xp.abs(coef)))


class IteratedFaces(Faces):
    """By conjugate gradients, for more columns than a Gram matrix can hold."""

    def minimum(self, terms: Terms, signs: Array, start: Array) -> Face:
        backend, xp = self.backend, self.backend.xp
        is_in = xp.astype(signs != 0, xp.float64)
        l2 = 0 * start if terms.l2 is None else terms.l2
        downhill = (self.pull(terms, start) - terms.l1 * signs) * is_in
        noise = 8 * EPS * (1 + float(xp.sum(xp.abs(start))))
        goal = max(terms.tol * float(xp.linalg.vector_norm(terms.l1 * is_in)), noise)
        tolerance = max(goal, _ROUGH * float(xp.linalg.vector_norm(downhill)))
        result = conjugate_gradients(
            lambda rows: self.operator.normal(rows.mT).mT + l2 * rows,
            downhill[None, :],
            (is_in / (1 + l2))[None, :],
            tolerance,
            _MOST_STEPS,
            backend,
        )
        coef = start + result.solution[0, :]
        # Off the face, the iteration's residual has kept track of the change in the pull.
        return Face(coef, lambda: self.pull(terms, coef), result.converged and tolerance == goal)
