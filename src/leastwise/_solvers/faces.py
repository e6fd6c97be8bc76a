"""Newton steps for many problems at once, each over its own subset of the coefficients."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._backends import Array, Backend
from .conjugate_gradients import conjugate_gradients

_MOST_STEPS = 200
_BATCH_VALUES = 2**17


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

    def solve(
        self, free: Array, extra: Array, right: Array, tolerance: Array, rough: bool
    ) -> Array:
        """A `rough` step may be iterated in float32, which is twice as quick."""
        xp, most_steps = self.backend.xp, _MOST_STEPS
        times = self._rough_times if rough and self.gram is not None else self.times
        if self.gram is not None:
            sizes = self.backend.to_numpy(xp.count_nonzero(free, axis=1))
            most_steps = _steps_as_dear_as_factoring(sizes, free.shape[1])
            if self.is_stiff or most_steps < 10:
                return self._factored(free, extra, right, sizes)
        result = conjugate_gradients(
            lambda rows: times(rows) + extra * rows,
            right,
            xp.astype(free, xp.float64) / (1 + extra),
            tolerance,
            most_steps,
            self.backend,
        )
        self.is_stiff = not result.converged
        return result.solution

    @cached_property
    def _rough_gram(self) -> Array:
        return self.backend.xp.astype(self.gram, self.backend.xp.float32)

    def _rough_times(self, rows: Array) -> Array:
        return self.backend.xp.astype(rows, self.backend.xp.float32) @ self._rough_gram

    def _factored(self, free: Array, extra: Array, right: Array, sizes: NDArray[np.int64]) -> Array:
        backend, xp = self.backend, self.backend.xp
        (n_problems, p), size = free.shape, int(sizes.max(initial=1))
        if n_problems > 1 and n_problems * size**2 > _BATCH_VALUES:
            halves = (slice(0, n_problems // 2), slice(n_problems // 2, n_problems))
            parts = [self._factored(free[h, :], extra[h, :], right[h, :], sizes[h]) for h in halves]
            return xp.concat(parts)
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


def _steps_as_dear_as_factoring(sizes: NDArray[np.int64], p: int) -> int:
    """From rough timings, in nanoseconds. Few rows multiply at the speed of memory."""
    step = 30_000 + 8 * len(sizes) * p + max(len(sizes), 8) * p * p / 50
    factoring = 60_000 + sizes**2 @ (12 + sizes / 60)
    return int(factoring / step)
