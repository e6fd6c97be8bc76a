"""The rows as standardised mini-batches, and one epoch of steps over them."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .._backends import Array, Backend, Floats
from .._data import Dataset, progress
from .._digest import Scales, Shift, ShiftedBlock, ShiftedReader
from .objective import Units

_POWER_STEPS = 12


def auto_batch_size(n_rows: int) -> int:
    """256, but about 250 steps an epoch for small data and 2,000 for large."""
    return min(max(n_rows // 2000, 256), 2**16, max(n_rows // 256, 8))


class Minibatches:
    """A dataset in the given units, with weights divided by `mean_weight`."""

    def __init__(
        self,
        data: Dataset,
        backend: Backend,
        units: Units,
        y_centre: Floats,
        mean_weight: float,
        size: int,
    ) -> None:
        scales = Scales(float(mean_weight) ** -0.5, units.to_coef, 1 / units.y_scale)
        self._reader = ShiftedReader(data, Shift.scaled(units.centre, y_centre, scales), backend)
        self._backend, self._n_rows = backend, data.n_rows
        self.size = min(size, data.n_rows)
        self._batches_a_block = max(backend.block_bytes // (8 * data.n_columns * self.size), 1)

    def epoch(
        self, W: Floats, row_rate: float, rng: np.random.Generator, warm_up: float
    ) -> tuple[Floats, Floats]:
        """Step on each batch. Returns the last iterate, and their mean past a share `warm_up`."""
        backend, xp = self._backend, self._backend.xp
        iterate = backend.asarray(W)
        total, n_averaged, rows_done = xp.zeros_like(iterate), 0, 0
        with progress(self._n_rows) as report:
            for rows in self._blocks(rng):
                X, Z, _ = self._reader.read(rows)
                for start in range(0, len(rows), self.size):
                    stop = min(start + self.size, len(rows))
                    batch = X[start:stop, :]
                    iterate = iterate - batch.mT @ (batch @ iterate - Z[start:stop, 1:]) * row_rate
                    if rows_done + stop > warm_up * self._n_rows:
                        total += iterate
                        n_averaged += 1
                report(rows_done := rows_done + len(rows))
        last, mean = backend.to_numpy(xp.stack([iterate, total / n_averaged]))
        return last, mean

    def loss(self, W: Floats) -> Floats:
        """Each target's weighted mean squared error."""
        backend, xp = self._backend, self._backend.xp
        matrix = backend.asarray(W)

        def squares(block: ShiftedBlock) -> Array:
            root, errors = block.Z[:, :1], backend.multiply(block.X, matrix) - block.Z[:, 1:]
            return xp.concat([backend.dots(root, root), backend.dots(errors, errors)])

        sums = backend.to_numpy(self._reader.fold(squares, xp.add))
        return np.asarray(sums[1:] / sums[0])

    def curvature(self, rng: np.random.Generator) -> float:
        """The loss's largest curvature L, by power iteration on one block of batches."""
        backend, xp = self._backend, self._backend.xp
        X = self._reader.read(next(self._blocks(rng))).X
        vector = backend.asarray(rng.standard_normal((X.shape[1], 1)))
        for _ in range(_POWER_STEPS):
            vector = X.mT @ (X @ (vector / (xp.linalg.vector_norm(vector) + 1e-300)))
        return float(xp.linalg.vector_norm(vector)) / int(X.shape[0])

    def longest_row(self) -> float:
        """The largest squared norm of a row, by which a batch's curvature can exceed L's."""
        backend, xp = self._backend, self._backend.xp

        def longest(block: ShiftedBlock) -> Array:
            X = block.X
            X *= X
            return xp.max(backend.multiply(X, xp.ones_like(X[:1, :]).mT))

        return float(self._reader.fold(longest, xp.maximum))

    def _blocks(self, rng: np.random.Generator) -> Iterator[NDArray[np.int64]]:
        """Each row once, a few batches at a time, in O(batch size) memory.

        The rows are cut into `size` runs, and a batch takes one row of each, so that sorted data
        is mixed. Each run starts at a random place, so that periodic data is too.
        """
        edges = np.arange(self.size + 1) * self._n_rows // self.size
        starts, lengths = edges[:-1], np.diff(edges)
        offsets = rng.integers(lengths)
        n_batches = math.ceil(self._n_rows / self.size)
        for first in range(0, n_batches, self._batches_a_block):
            batches = np.arange(first, min(first + self._batches_a_block, n_batches))[:, None]
            yield (starts + (batches + offsets) % lengths)[batches < lengths]
