"""Bring blocks near zero before they are multiplied, so that products lose nothing."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._backends import Array, Backend, Floats
from .._data import Dataset, Rows, Table, fold_blocks

Result = TypeVar("Result")

_SAMPLE_ROWS = 63
_SAMPLE_WEIGHTS = 4096
_FEW_TARGETS = 32
_MOST_TARGET_VALUES = 2**22


class Scales(NamedTuple):
    """Factors that bring the roots of the weights, and each shifted column, near 1."""

    root: float
    x: Floats
    y: Floats


@dataclass(frozen=True, eq=False)
class Shift:
    """How to read a dataset: each row becomes `√weight · [1, x − x_centre, y − y_centre]`."""

    x_centre: Floats
    y_centre: Floats
    precision: type[np.floating[Any]]
    repeats: NDArray[np.bool]
    """Features in which values recur. Their rounding errors pile up, where others' cancel."""
    distance: Floats
    """How far each feature's centre is from 0, in rough standard deviations."""
    scales: Scales | None = None

    @classmethod
    def scaled(cls, x_centre: Floats, y_centre: Floats, scales: Scales | None) -> "Shift":
        """In float64, assuming the worst of the columns."""
        repeats, distance = np.full(len(x_centre), True), np.full(len(x_centre), np.inf)
        return cls(x_centre, y_centre, np.float64, repeats, distance, scales)


class ShiftedBlock(NamedTuple):
    X: Array
    Z: Array
    """`[1, Y]`, so that one product takes both against X. If few, each column is contiguous."""
    n_rows: Array
    """Rows of positive weight."""


class ShiftedReader:
    """Reads the blocks of a dataset on a backend, shifted and weighted.

    With `leave_x`, X is handed on as it lies, and it is for the caller to shift the sums.
    """

    def __init__(
        self, data: Dataset, shift: Shift, backend: Backend, *, leave_x: bool = False
    ) -> None:
        self.data, self.shift, self.backend, self.leave_x = data, shift, backend, leave_x
        xp = backend.xp
        self._dtype = xp.float32 if shift.precision is np.float32 else xp.float64
        # A float64 y beside a float32 X is rounded only after it has been shifted.
        y_precision = np.promote_types(shift.precision, data.Y.precision)
        self._x_centre = backend.asarray(shift.x_centre.astype(shift.precision))
        self._y_centre = backend.asarray(shift.y_centre.astype(y_precision))
        if shift.scales is not None:
            self._x_scale = backend.asarray(shift.scales.x)
            self._z_scale = backend.asarray(np.r_[1.0, shift.scales.y])
        self._buffers = threading.local()

    def read(self, rows: Rows) -> ShiftedBlock:
        """For a slice, the result is valid only until this thread reads again."""
        data, backend, xp = self.data, self.backend, self.backend.xp
        block = data.X.block(rows, backend)
        X, Z = self._memory_for(block, reuse=isinstance(rows, slice))
        if not self.leave_x:
            backend.shift(block, self._x_centre, X)
        backend.shift(data.Y.block(rows, backend), self._y_centre, Z[:, 1:])
        n_rows = X.shape[0]
        if data.weights is not None:
            weights = data.weights.block(rows, backend)
            n_rows = xp.count_nonzero(weights != 0)
            root = self._roots(weights)
            if self.shift.scales is not None:  # where x − centre overflows, 0 · inf is NaN
                X, Z = (xp.where(weights > 0, part, 0.0) for part in (X, Z))
            Z[:, :1] = root
            Z[:, 1:] *= root
            backend.scale_rows(X, root)
        if self.shift.scales is not None:
            X *= self._x_scale
            Z *= self._z_scale
        return ShiftedBlock(X, Z, n_rows)

    def fold(
        self,
        work: Callable[[ShiftedBlock], Result],
        merge: Callable[[Result, Result], Result],
        least_rows: int = 1,
        copies: int = 1,
    ) -> Result:
        """Call `work`, which holds `copies` of a block, on each one, and merge the results."""
        row_bytes = copies * np.dtype(self.shift.precision).itemsize * (self.data.n_columns + 1)
        # Such blocks need no buffer beside them, and larger ones spread the cost of converting.
        if self.data.X.copies_blocks and self.data.X.home.name == self.backend.name:
            row_bytes //= 2
        # However many the targets are, their block need not outgrow their coefficients.
        most_rows = max(_MOST_TARGET_VALUES // self.data.Y.n_columns, self.data.X.n_columns)
        return fold_blocks(
            lambda rows: work(self.read(rows)),
            merge,
            self.data.n_rows,
            row_bytes,
            self.backend,
            least_rows=min(least_rows, most_rows),
        )

    def _roots(self, weights: Array) -> Array:
        xp = self.backend.xp
        if self._dtype == xp.float64:
            weights = xp.astype(weights, xp.float64, copy=False)
        root = xp.sqrt(weights)
        if self.shift.scales is not None:
            root *= self.shift.scales.root
        return xp.astype(root, self._dtype, copy=False)

    def _memory_for(self, block: Array, *, reuse: bool) -> tuple[Array, Array]:
        """Where X and Z go. Each thread reuses its own: a fresh page costs more than filling it."""
        xp, n_rows = self.backend.xp, block.shape[0]
        X, Z = getattr(self._buffers, "pair", (None, None)) if reuse else (None, None)
        if Z is None or Z.shape[0] < n_rows:
            # Picked or converted rows are a copy already, and can be shifted in place.
            in_place = self.leave_x or self.data.X.copies_blocks or not reuse
            X = None if in_place else xp.empty_like(block, dtype=self._dtype)
            ones = partial(xp.ones, dtype=self._dtype, device=self.backend.device)
            width = 1 + self.data.Y.n_columns
            Z = ones((width, n_rows)).mT if width <= _FEW_TARGETS else ones((n_rows, width))
            if reuse:
                self._buffers.pair = X, Z
        X = xp.astype(block, self._dtype, copy=False) if X is None else X[:n_rows, :]
        return X, Z[:n_rows, :]


def sampled_shift(data: Dataset) -> Shift:
    """Centre on the median of a few rows. Unlike a mean, that leaves a constant exactly 0."""
    rows = _sample_rows(data.n_rows, data.weights)
    # With each row's neighbour, the sample shows runs of equal values too.
    wider = np.union1d(rows, np.maximum(rows - 1, 0))
    X, Y = data.X.host_rows(wider), data.Y.host_rows(rows)
    x_centre, y_centre = (
        np.sort(sample, axis=0)[len(rows) // 2].copy()
        for sample in (X[wider.searchsorted(rows)], Y)
    )
    X = np.sort(X, axis=0)
    repeats = (X[1:] == X[:-1]).any(axis=0)
    spread = (X[-1 - len(X) // 6] - X[len(X) // 6]) / 2
    distance = np.where(x_centre == 0, 0.0, np.abs(x_centre) / spread)
    return Shift(x_centre, y_centre, data.X.precision, repeats, distance)


def surveyed_shift(data: Dataset, backend: Backend) -> Shift:
    """A shift that is safe for any finite data, at the cost of reading it."""
    xp = backend.xp
    row, weight = data.heaviest_row()
    x_centre, y_centre = (
        table.host_rows(slice(row, row + 1))[0].copy() for table in (data.X, data.Y)
    )
    scales = Scales(weight**-0.5, np.ones_like(x_centre), np.ones_like(y_centre))
    shift = Shift.scaled(x_centre, y_centre, scales)

    def largest(block: ShiftedBlock) -> Array:
        return xp.concat([xp.max(xp.abs(part), axis=0) for part in (block.X, block.Z[:, 1:])])

    sizes = backend.to_numpy(ShiftedReader(data, shift, backend).fold(largest, xp.maximum))
    # Powers of two scale without rounding.
    x_scale, y_scale = np.split(np.exp2(-np.frexp(sizes)[1].clip(-1000, 1000)), [len(x_centre)])
    return replace(shift, scales=Scales(scales.root, x_scale, y_scale))


def _sample_rows(n_rows: int, weights: Table | None) -> Any:
    """Evenly spaced rows or, with weights, rows drawn in proportion to a sample of those."""
    marks = (np.arange(_SAMPLE_ROWS) + 0.5) / _SAMPLE_ROWS
    if weights is None:
        return (marks * n_rows).astype(np.int64)
    step = n_rows // _SAMPLE_WEIGHTS | 1
    running = np.cumsum(weights.host_rows(slice(0, n_rows, step)))
    return step * np.searchsorted(running, marks * running[-1]).clip(max=len(running) - 1)
