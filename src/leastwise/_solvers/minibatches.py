"""The rows as standardised mini-batches, and one epoch of steps over them."""

import math
from collections.abc import Callable
from contextlib import closing
from functools import partial
from threading import Event

import numpy as np
from numpy.typing import NDArray

from .._backends import Array, Backend, Floats
from .._data import Dataset, fold_blocks, progress
from .._digest import Scales, Shift, ShiftedBlock, ShiftedReader, suits_iterating
from .objective import Units
from .sparse_batches import SparseReader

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
        rng: np.random.Generator,
    ) -> None:
        scales = Scales(float(mean_weight) ** -0.5, units.to_coef, 1 / units.y_scale)
        self._is_sparse = suits_iterating(data)
        shift = Shift.scaled(units.centre, y_centre, scales)
        self._reader = (SparseReader if self._is_sparse else ShiftedReader)(data, shift, backend)
        self._backend, self._n_rows = backend, data.n_rows
        self.size = min(size, data.n_rows)
        self._edges = np.arange(self.size + 1) * data.n_rows // self.size
        self._row_bytes = 8 * data.n_columns
        self._stored_bytes = 2 * data.X.stored_row_bytes + 16 * (1 + data.Y.n_columns)
        self._batches_a_block = max(backend.block_bytes // (self._row_bytes * self.size), 1)
        self._firsts = range(0, math.ceil(data.n_rows / self.size), self._batches_a_block)
        sample, longest = self._read(0, self._offsets(rng))
        self.curvature = self._largest_curvature(sample.X, rng)
        self.stiffness = 1.0
        """The most curvature that a batch's summed loss can have, by the rows seen so far."""
        self._allow_for(longest)

    def epoch(
        self,
        W: Floats,
        row_rate: Callable[[float], float],
        rng: np.random.Generator,
        warm_up: float,
    ) -> tuple[Floats, Floats]:
        """Step on each batch. Returns the last iterate, and their mean past a share `warm_up`.

        `row_rate` gives the rate on a batch's summed gradient, from the stiffness.
        """
        backend, xp = self._backend, self._backend.xp
        iterate = backend.asarray(W)
        total, n_averaged, rows_done = xp.zeros_like(iterate), 0, 0
        # The steps must follow each other, but the blocks can be read ahead.
        read = partial(self._read, offsets=self._offsets(rng))
        block_bytes = self._batches_a_block * self.size * self._row_bytes
        blocks = (read(first) for first in self._firsts)  # small sparse blocks would hold the GIL
        if not self._is_sparse:
            blocks = backend.map(read, self._firsts, block_bytes, Event())
        with closing(blocks), progress(self._n_rows) as report:
            for (X, Z, _), longest in blocks:
                self._allow_for(longest)
                rate, n_rows = row_rate(self.stiffness), X.shape[0]
                for start in range(0, n_rows, self.size):
                    stop = min(start + self.size, n_rows)
                    batch = X[start:stop, :]
                    iterate = iterate - batch.mT @ (batch @ iterate - Z[start:stop, 1:]) * rate
                    if rows_done + stop > warm_up * self._n_rows:
                        total += iterate
                        n_averaged += 1
                report(rows_done := rows_done + n_rows)
        last, mean = backend.to_numpy(xp.stack([iterate, total / n_averaged]))
        return last, mean

    def loss(self, W: Floats) -> Floats:
        """Each target's weighted mean squared error."""
        backend, xp = self._backend, self._backend.xp
        matrix = backend.asarray(W)

        def squares(rows: slice) -> Array:
            X, Z, _ = self._reader.read(rows)
            root, errors = Z[:, :1], X @ matrix - Z[:, 1:]
            return xp.concat([backend.dots(root, root), backend.dots(errors, errors)])

        sums = backend.to_numpy(
            fold_blocks(squares, xp.add, self._n_rows, self._stored_bytes, backend)
        )
        return np.asarray(sums[1:] / sums[0])

    def _offsets(self, rng: np.random.Generator) -> NDArray[np.int64]:
        return rng.integers(np.diff(self._edges))

    def _read(self, first: int, offsets: NDArray[np.int64]) -> tuple[ShiftedBlock, float]:
        """A block of batches, from batch `first`, and the largest squared norm of its rows.

        The rows are cut into `size` runs, and a batch takes one row of each, so that sorted data
        is mixed. Each run starts at a random offset, so that periodic data is too.
        """
        xp, lengths = self._backend.xp, np.diff(self._edges)
        batches = np.arange(first, min(first + self._batches_a_block, lengths.max()))[:, None]
        rows = (self._edges[:-1] + (batches + offsets) % lengths)[batches < lengths]
        with self._backend.activate():
            block = self._reader.read(rows)
            squares = (
                block.X.row_squares() if self._is_sparse else self._backend.row_squares(block.X)
            )
            return block, float(xp.max(squares))

    def _allow_for(self, longest_row: float) -> None:
        self.stiffness = max(self.stiffness, self.curvature * self.size + longest_row)

    def _largest_curvature(self, X: Array, rng: np.random.Generator) -> float:
        """L, by power iteration."""
        norm = self._backend.xp.linalg.vector_norm
        vector = self._backend.asarray(rng.standard_normal((X.shape[1], 1)))
        for _ in range(_POWER_STEPS):
            vector = X.mT @ (X @ (vector / (norm(vector) + 1e-300)))
        return float(norm(vector)) / int(X.shape[0])
