"""Newton steps for many problems at once, each over its own subset of the coefficients."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from .._backends import Array, Backend
from .conjugate_gradients import conjugate_gradients

_MOST_STEPS = 200
_BATCH_VALUES = 2**21


@dataclass
class Faces:
    """Solves `(G + diag(extra)) step = right` on each row's free entries. G has a unit diagonal."""

    times: Callable[[Array], Array]
    """Rows, times G."""
    gram: Array
    """G, or None if it is not formed."""
    most_rank: int
    """G is the Gram matrix of this many rows."""
    backend: Backend
    is_stiff: bool = False
    """Whether iterating has been found slower than factoring."""

    @classmethod
    def formed(cls, gram: Array, most_rank: int, backend: Backend) -> "Faces":
        return cls(lambda rows: rows @ gram, gram, most_rank, backend)

    def solve(self, free: Array, extra: Array, right: Array, tolerance: Array) -> Array:
        xp, most_steps = self.backend.xp, _MOST_STEPS
        if self.gram is not None:
            size = int(xp.max(xp.count_nonzero(free, axis=1)))
            most_steps = _steps_as_dear_as_factoring(free.shape[0], free.shape[1], size)
            if self.is_stiff or most_steps < 10:
                return self._factored(free, extra, right, max(size, 1))
        result = conjugate_gradients(
            lambda rows: self.times(rows) + extra * rows,
            right,
            xp.astype(free, xp.float64) / (1 + extra),
            tolerance,
            most_steps,
            self.backend,
        )
        self.is_stiff = not result.converged
        return result.solution

    def _factored(self, free: Array, extra: Array, right: Array, size: int) -> Array:
        backend, xp = self.backend, self.backend.xp
        n_problems, p = free.shape
        if n_problems > 1 and n_problems * size**2 > _BATCH_VALUES:
            halves = (slice(0, n_problems // 2), slice(n_problems // 2, n_problems))
            return xp.concat(
                [self._factored(free[h, :], extra[h, :], right[h, :], size) for h in halves]
            )
        if 2 * size > p and p < 64:
            return _solve_masked(self.gram, free, extra, right, backend)
        # Bring the free entries to the front, and leave out the rest.
        order = xp.argsort(xp.astype(~free, xp.int8), axis=1, stable=True)
        front = order[:, :size]
        step = xp.zeros_like(right)
        free, extra, right = (xp.take_along_axis(a, front, axis=1) for a in (free, extra, right))
        gram = self.gram[front[:, :, None], front[:, None, :]]
        step[:, :size] = _solve_masked(gram, free, extra, right, backend)
        return xp.take_along_axis(step, xp.argsort(order, axis=1), axis=1)


def _solve_masked(gram: Array, free: Array, extra: Array, right: Array, backend: Backend) -> Array:
    """Entries that are not free get a row of the identity. A singular system gets no step."""
    xp = backend.xp
    mask = xp.astype(free, xp.float64)
    systems = gram * mask[:, None, :]
    systems *= mask[:, :, None]
    identity = xp.eye(mask.shape[1], dtype=xp.float64, device=backend.device)
    systems += identity * xp.where(free, extra, 1.0)[:, None, :]
    with suppress(np.linalg.LinAlgError):
        return xp.linalg.solve(systems, (mask * right)[:, :, None])[:, :, 0]
    return xp.zeros_like(right)


def _steps_as_dear_as_factoring(n_problems: int, p: int, size: int) -> int:
    """From rough timings, in nanoseconds. Few rows multiply at the speed of memory."""
    step = 30_000 + 8 * n_problems * p + max(n_problems, 8) * p * p / 40
    factoring = 60_000 + n_problems * (12 * size**2 + size**3 / 50)
    return int(factoring / step)
