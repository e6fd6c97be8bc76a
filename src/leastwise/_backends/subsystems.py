"""Systems of equations made of some rows and columns of one Gram matrix G, with a unit diagonal."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .blocks import Array

if TYPE_CHECKING:
    from .base import Backend

# Added to the diagonal, it makes a singular system give a very long step along its null space.
DAMPING = 16 * float(np.finfo(np.float64).eps)


class SubsetSolution(NamedTuple):
    values: Array
    """With zeros outside the subset."""
    least_pivot: float
    """The smallest square on the diagonal of the Cholesky factor."""


class Subsystems:
    """This factors each system afresh. A subclass may update the last factor instead."""

    def __init__(self, gram: Array, backend: "Backend") -> None:
        self.gram, self._backend = gram, backend

    def solve(self, is_in: Array, extra: Array | None, right: Array) -> SubsetSolution:
        """Solve the marked equations of `(G + diag(extra)) · values = right` for those values."""
        backend, xp = self._backend, self._backend.xp
        (subset,), values = xp.nonzero(is_in), xp.zeros_like(right)
        if not subset.shape[0]:
            return SubsetSolution(values, 1.0)
        lower = self.factor(subset, extra)
        half = backend.solve_triangular(lower, right[subset][:, None], lower=True)
        values[is_in] = backend.solve_triangular(lower.mT, half, lower=False)[:, 0]
        return SubsetSolution(values, float(xp.min(xp.linalg.diagonal(lower))) ** 2)

    def times(self, values: Array) -> Array:
        """`G @ values`."""
        return self.gram @ values

    def factor(self, subset: Array, extra: Array | None) -> Array:
        backend, xp = self._backend, self._backend.xp
        system, damping = self.gram[subset[:, None], subset], DAMPING
        identity = xp.eye(subset.shape[0], dtype=xp.float64, device=backend.device)
        if extra is not None:
            system += identity * extra[subset]
        while (lower := backend.cholesky(system + identity * damping)) is None and damping < 1:
            damping *= 100
        return lower
