"""The path that an iterative solver took, kept within a fixed amount of memory."""

from dataclasses import dataclass

import numpy as np

from .._backends import Flags, Floats, Indices
from .._tuning import TUNING


@dataclass(frozen=True, eq=False)
class History:
    """Row i is the model after `iteration[i]` steps, in the user's units.

    The first row is the start and the last is the fitted model. Past about 16 MB, the rows
    between them are thinned evenly.

    Attributes
    ----------
    iteration : ndarray of shape (rows,)
    loss : ndarray of shape (rows,)
        The weighted mean squared error, averaged over the targets.
    coef : ndarray of shape (rows, n_features), or (rows, n_targets, n_features)
    intercept : ndarray of shape (rows,), or (rows, n_targets)
    """

    iteration: Indices
    loss: Floats
    coef: Floats
    intercept: Floats

    def _rows(self, which: Flags | slice) -> "History":
        return History(*(column[which] for column in vars(self).values()))


class HistoryRecorder:
    """Collects consecutive stretches of a path, keeping every `stride`-th step."""

    def __init__(self, earlier: History | None = None) -> None:
        self._stride = 1
        self._kept: list[History] = []
        if earlier is not None:
            self._stride = int(earlier.iteration[1:2].max(initial=1))
            self.extend(earlier)

    def extend(self, stretch: History) -> None:
        self._latest = stretch._rows(slice(-1, None))
        if (on_stride := stretch.iteration % self._stride == 0).any():
            self._kept.append(stretch._rows(on_stride))
        row_bytes = sum(column.nbytes for column in vars(self._latest).values())
        while stretch.iteration[-1] // self._stride >= max(TUNING.history_bytes // row_bytes, 2):
            self._stride *= 2
            kept = _join(self._kept)
            self._kept = [kept._rows(kept.iteration % self._stride == 0)]

    def finish(self) -> History:
        ends_on_stride = self._latest.iteration[0] % self._stride == 0
        return _join(self._kept if ends_on_stride else [*self._kept, self._latest])


def _join(stretches: list[History]) -> History:
    return History(*map(np.concat, zip(*(vars(s).values() for s in stretches), strict=True)))
