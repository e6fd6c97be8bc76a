"""The rows as standardised mini-batches, and one epoch of steps over them."""

import math
from abc import ABC, abstractmethod
from itertools import pairwise

import numpy as np

from ..._backends import Array, Backend, Floats, Indices, Iterate, Pace, descend
from ..._data import Dataset, RowReader, Shift, progress
from ..._digest import Shares, SparseRows
from ..operators import DenseOperator, Operator, SparseOperator

_POWER_STEPS = 12
# The curvature is measured on about this many values, and at least a batch.
_SAMPLE_VALUES = 2**17


def auto_batch_size(n_rows: int) -> int:
    """256, but about 250 steps an epoch for small data and 2,000 for large."""
    return min(max(n_rows // 2000, 256), 2**16, max(n_rows // 256, 8))


class Minibatches(ABC):
    """The rows of positive weight, cut into `size` runs. A batch takes one row of each.

    That mixes sorted data. Each run starts at a random offset, which mixes periodic data too.
    """

    def __init__(
        self, n_rows: int, row_values: float, width: int, size: int, seed: int, backend: Backend
    ) -> None:
        self._n_rows, self._backend, self.size = n_rows, backend, min(size, n_rows)
        self._edges = np.arange(self.size + 1) * n_rows // self.size
        self._lengths, self._n_batches = np.diff(self._edges), math.ceil(n_rows / self.size)
        self._batches_a_block = max(int(backend.block_bytes / (8 * row_values * self.size)), 1)
        rng = np.random.default_rng(seed)
        n_sampled = math.ceil(_SAMPLE_VALUES / ((width + 1) * self.size))
        sample, squares = self._operator(
            self._rows(0, min(n_sampled, self._n_batches), rng.integers(self._lengths))
        )
        self.curvature = _largest_curvature(sample, rng, backend)
        self.stiffness = max(self.curvature * self.size + float(squares.max()), 1.0)
        """The most curvature that a batch's summed loss can have, by the rows seen so far."""

    def epoch(
        self, W: Floats, rate: float | None, easing: float, rng: np.random.Generator, warm_up: float
    ) -> tuple[Floats, Floats]:
        """Step on each batch. Returns the last iterate, and their mean past a share `warm_up`."""
        backend, xp, coef = self._backend, self._backend.xp, self._backend.asarray(W)
        pace = Pace(self.size, rate and rate / self.size, easing, self.curvature * self.size)
        iterate = Iterate(coef, xp.zeros_like(coef), self.stiffness)
        offsets = rng.integers(self._lengths)
        n_warm = int(warm_up * self._n_rows / self.size)
        edges = {*range(0, self._n_batches, self._batches_a_block), n_warm, self._n_batches}
        with progress(self._n_rows) as report:
            for first, stop in pairwise(sorted(edges)):
                iterate = self._descend(self._rows(first, stop, offsets), pace, iterate)
                if stop == n_warm:
                    iterate = iterate._replace(total=xp.zeros_like(coef))
                report(min(stop * self.size, self._n_rows))
        self.stiffness = iterate.stiffness
        mean = iterate.total / (self._n_batches - n_warm)
        last, mean = backend.to_numpy(xp.stack([iterate.coef, mean]))
        return last, mean

    @abstractmethod
    def _operator(self, rows: Indices) -> tuple[Operator, Floats]:
        """These rows, and the sum of the squares of each."""

    @abstractmethod
    def _descend(self, rows: Indices, pace: Pace, start: Iterate) -> Iterate: ...

    def _rows(self, first: int, stop: int, offsets: Indices) -> Indices:
        batches = np.arange(first, stop)[:, None]
        return np.asarray(
            (self._edges[:-1] + (batches + offsets) % self._lengths)[batches < self._lengths]
        )


class DenseMinibatches(Minibatches):
    def __init__(
        self, data: Dataset, n_rows: int, shift: Shift, size: int, seed: int, backend: Backend
    ) -> None:
        self._reader = RowReader(data, shift, backend)
        self._reader.backend = backend.for_size(data.n_rows * data.n_columns)  # with its zeros
        self._kept = Shares.of(data).kept if n_rows < data.n_rows else None
        super().__init__(n_rows, data.n_columns, data.X.n_columns, size, seed, self._reader.backend)

    def _operator(self, rows: Indices) -> tuple[Operator, Floats]:
        backend = self._backend
        rows = rows if self._kept is None else self._kept[rows]
        X, _ = backend.form(self._reader.block(rows))
        return DenseOperator(X, np.ones(X.shape[1]), backend), backend.to_numpy(
            backend.row_dots(X, X)
        )

    def _descend(self, rows: Indices, pace: Pace, start: Iterate) -> Iterate:
        backend = self._backend
        X = self._reader.data.X
        rows = rows if self._kept is None else self._kept[rows]
        if (
            X.is_read_in_place(backend)
            and not self._reader.data.layout.categories
            and len(whole := X.parts(slice(0, X.n_rows), backend)) == 1
        ):
            return backend.descend(self._reader.block(rows, whole), rows, pace, start)
        return backend.descend(
            self._reader.block(rows, [X.block(rows, backend)]), None, pace, start
        )


class SparseMinibatches(Minibatches):
    def __init__(
        self, rows: SparseRows, shift: Shift, size: int, seed: int, backend: Backend
    ) -> None:
        assert shift.x_scale is not None
        roots = rows.roots * (rows.weight**0.5 * shift.root_scale)
        self._X = SparseOperator(
            rows.X, roots, shift.x_centre - rows.x_centre, shift.x_scale, backend
        )
        _, y_gap = rows.gaps_from(shift.x_centre, shift.y_centre)
        self._Y = (rows.C / rows.roots[:, None] + y_gap) * roots[:, None] * shift.y_scale
        super().__init__(
            rows.n_rows, rows.X.nnz / rows.n_rows + 2, rows.X.shape[1], size, seed, backend
        )

    def _operator(self, rows: Indices) -> tuple[SparseOperator, Floats]:
        block = self._X.of_rows(rows)
        return block, block.row_squares()

    def _descend(self, rows: Indices, pace: Pace, start: Iterate) -> Iterate:
        (block, squares), Y = self._operator(rows), self._backend.asarray(self._Y[rows])

        def gradient(batch: slice, coef: Array) -> Array:
            X = block.of_rows(batch)
            return X.transposed_times(X.times(coef) - Y[batch, :])

        return descend(gradient, squares, pace, start)


def _largest_curvature(X: Operator, rng: np.random.Generator, backend: Backend) -> float:
    """L, by power iteration."""
    norm = backend.xp.linalg.vector_norm
    vector = backend.asarray(rng.standard_normal((X.shape[1], 1)))
    for _ in range(_POWER_STEPS):
        vector = X.normal(vector / (norm(vector) + 1e-300))
    return float(norm(vector)) / X.shape[0]
