"""Sums of the rows' scores within each cluster."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from .._backends import Backend, Floats
from .._data import Grouping
from .residuals import Block


class ClusterSums:
    """For each cluster and target, the sum of a block's `errors · [root, X]`."""

    def __init__(self, grouping: Grouping, n_targets: int, n_features: int) -> None:
        self._grouping: Grouping | None = grouping
        self._labels, self._positions = grouping.labels, dict[Any, int]()
        self._sums = np.zeros((len(grouping.labels), n_targets, 1 + n_features))
        self._has_weight = np.zeros(len(grouping.labels), bool)
        self._lock: Any = threading.Lock()

    def of(self, block: Block, backend: Backend) -> Callable[[], None]:
        """Take a block's sums. The function that is returned adds them in."""
        assert self._grouping is not None
        codes = self._grouping.codes[block.rows]
        present, local = np.unique(codes, return_inverse=True)
        root, errors = backend.to_numpy(block.root)[:, 0], backend.to_numpy(block.errors)
        sums, starts = np.empty((len(present), *self._sums.shape[1:])), np.arange(len(codes) + 1)
        for target, column in enumerate(errors.T):
            adder = scipy.sparse.csc_array((column, local, starts), (len(present), len(codes)))
            sums[:, target, 0] = adder @ root
            sums[:, target, 1:] = backend.to_numpy(backend.sparse(adder).times(block.X))

        def add_them() -> None:
            with self._lock:
                self._sums[present] += sums
                self._has_weight[codes[root > 0]] = True

        return add_them

    def finish(self) -> None:
        """Let go of the rows' labels and the lock, so that this can cross between workers."""
        self._grouping = self._lock = None

    def absorb(self, other: "ClusterSums") -> None:
        if not self._positions:
            self._positions = {key: number for number, key in enumerate(self._keys())}
        positions = self._positions
        where = [positions.setdefault(key, len(positions)) for key in other._keys()]
        if (short := len(positions) - len(self._sums)) > 0:
            more = max(short, len(self._sums) // 2)
            self._sums = np.pad(self._sums, [(0, more), (0, 0), (0, 0)])
            self._has_weight = np.pad(self._has_weight, (0, more))
        self._sums[where] += other._sums[: len(where)]
        self._has_weight[where] |= other._has_weight[: len(where)]

    def _keys(self) -> list[Any]:
        labels = self._labels
        return list(self._positions or (labels if labels.ndim == 1 else map(tuple, labels)))

    @property
    def count(self) -> int:
        return int(self._has_weight.sum())

    def products(self, to_coordinates: Floats) -> Floats:
        """For each target, the sum over clusters of ssᵀ, for `s = sums · to_coordinates`."""
        total = np.zeros((self._sums.shape[1], *to_coordinates.shape[1:] * 2))
        for start in range(0, len(self._sums), 4096):
            scores = self._sums[start : start + 4096].swapaxes(0, 1) @ to_coordinates
            total += scores.mT @ scores
        return total
