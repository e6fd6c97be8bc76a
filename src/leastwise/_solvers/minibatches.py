"""The rows as standardised mini-batches, and one epoch of steps over them."""

import math
from itertools import pairwise

import numpy as np

from .._backends import Array, Backend, Floats, Indices, Iterate, Pace, descend_formed
from .._data import Dataset, RowReader, Shift, progress
from .._digest import suits_iterating
from .objective import Units
from .sparse_batches import SparseReader

_POWER_STEPS = 12
# The curvature is measured on about this many values, and at least a batch.
_SAMPLE_VALUES = 2**17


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
        scales = (units.to_coef, 1 / units.y_scale, float(mean_weight) ** -0.5)
        shift = Shift(units.centre, y_centre, np.float64, *scales)
        self._reader, self._n_rows = RowReader(data, shift, backend), data.n_rows
        self._sparse = SparseReader(data, shift, backend) if suits_iterating(data) else None
        self._backend, self.size = self._reader.backend, min(size, data.n_rows)
        self._edges = np.arange(self.size + 1) * data.n_rows // self.size
        self._batch_bytes = 8 * data.n_columns * self.size
        self._n_batches = math.ceil(data.n_rows / self.size)
        n_sampled = min(math.ceil(8 * _SAMPLE_VALUES / self._batch_bytes), self._n_batches)
        sample = self._rows(0, n_sampled, self._offsets(rng))
        X, _ = (
            self._sparse.read(sample) if self._sparse else backend.form(self._reader.block(sample))
        )
        self.curvature = self._largest_curvature(X, rng)
        squares = X.row_squares() if self._sparse else backend.row_dots(X, X)
        self.stiffness = max(self.curvature * self.size + float(backend.xp.max(squares)), 1.0)
        """The most curvature that a batch's summed loss can have, by the rows seen so far."""

    def epoch(
        self, W: Floats, rate: float | None, easing: float, rng: np.random.Generator, warm_up: float
    ) -> tuple[Floats, Floats]:
        """Step on each batch. Returns the last iterate, and their mean past a share `warm_up`."""
        backend, xp, coef = self._backend, self._backend.xp, self._backend.asarray(W)
        pace = Pace(self.size, rate and rate / self.size, easing, self.curvature * self.size)
        iterate = Iterate(coef, xp.zeros_like(coef), self.stiffness)
        n_warm = int(warm_up * self._n_rows / self.size)
        firsts = range(0, self._n_batches, max(backend.block_bytes // self._batch_bytes, 1))
        offsets = self._offsets(rng)
        with progress(self._n_rows) as report:
            for first, stop in pairwise(sorted({*firsts, n_warm, self._n_batches})):
                iterate = self._descend(self._rows(first, stop, offsets), pace, iterate)
                if stop == n_warm:
                    iterate = iterate._replace(total=xp.zeros_like(coef))
                report(min(stop * self.size, self._n_rows))
        self.stiffness = iterate.stiffness
        mean = iterate.total / (self._n_batches - n_warm)
        last, mean = backend.to_numpy(xp.stack([iterate.coef, mean]))
        return last, mean

    def _descend(self, rows: Indices, pace: Pace, start: Iterate) -> Iterate:
        backend, X = self._backend, self._reader.data.X
        if self._sparse:
            sparse, Z = self._sparse.read(rows)
            return descend_formed(backend, sparse, Z[:, 1:], pace, start)
        if X.is_read_in_place(backend) and len(whole := X.parts(slice(0, X.n_rows), backend)) == 1:
            return backend.descend(self._reader.block(rows, whole), rows, pace, start)
        return backend.descend(
            self._reader.block(rows, [X.block(rows, backend)]), None, pace, start
        )

    def _offsets(self, rng: np.random.Generator) -> Indices:
        return rng.integers(np.diff(self._edges))

    def _rows(self, first: int, stop: int, offsets: Indices) -> Indices:
        """Those of these batches.

        The rows are cut into `size` runs, and a batch takes one row of each, so that sorted data
        is mixed. Each run starts at a random offset, so that periodic data is too.
        """
        lengths, batches = np.diff(self._edges), np.arange(first, stop)[:, None]
        return np.asarray((self._edges[:-1] + (batches + offsets) % lengths)[batches < lengths])

    def _largest_curvature(self, X: Array, rng: np.random.Generator) -> float:
        """L, by power iteration."""
        norm = self._backend.xp.linalg.vector_norm
        vector = self._backend.asarray(rng.standard_normal((X.shape[1], 1)))
        for _ in range(_POWER_STEPS):
            vector = X.mT @ (X @ (vector / (norm(vector) + 1e-300)))
        return float(norm(vector)) / int(X.shape[0])
