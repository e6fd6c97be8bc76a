"""What a few rows tell about how to read the rest."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._backends import Floats, Indices
from .._data import Dataset, Table

_ROWS = 63
_WEIGHTS = 4096
_MARKS = (np.arange(_ROWS) + 0.5) / _ROWS


class Sample(NamedTuple):
    """Each has a value for each feature, and then for each target."""

    centre: Floats
    """A median. Unlike a mean, it leaves a constant column exactly 0."""
    spread: Floats
    """Roughly the standard deviation."""
    repeats: NDArray[np.bool]
    """Whether values recur. Their rounding errors pile up, where others' cancel."""
    is_whole: NDArray[np.bool]


def take_sample(data: Dataset) -> Sample:
    rows = _rows(data.n_rows, data.weights)
    # With each row's neighbour, the sample shows runs of equal values too.
    both = np.concat([rows, np.maximum(rows - 1, 0)])
    values = np.concat([data.X.host_rows(both), data.Y.host_rows(both)], axis=1)
    ordered = np.sort(values[:_ROWS], axis=0)
    equal = (values[:_ROWS] == values[_ROWS:]).any(axis=0) | (ordered[1:] == ordered[:-1]).any(0)
    spread = (ordered[-1 - _ROWS // 6] - ordered[_ROWS // 6]) / 2
    return Sample(ordered[_ROWS // 2], spread, equal, (ordered == np.rint(ordered)).all(axis=0))


def _rows(n_rows: int, weights: Table | None) -> Indices:
    """Evenly spaced rows or, with weights, rows drawn in proportion to a sample of those."""
    if weights is None:
        return (_MARKS * n_rows).astype(np.int64)
    step = n_rows // _WEIGHTS | 1
    running = np.cumsum(weights.host_rows(slice(0, n_rows, step)))
    drawn: Indices = np.minimum(np.searchsorted(running, _MARKS * running[-1]), len(running) - 1)
    return step * drawn
