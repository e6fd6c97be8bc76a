"""Sums for each group, from batches in which the groups have codes of their own."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._backends import Floats
from .groups import Labels, factorise, joined_labels


class _Batch(NamedTuple):
    labels: Labels
    sums: Floats


@dataclass(frozen=True, eq=False)
class GroupSums:
    """They add with `+`. To keep that linear, batches wait until they outnumber the groups."""

    _batches: tuple[_Batch, ...]

    @classmethod
    def of(cls, labels: Labels, sums: Floats) -> "GroupSums":
        """`sums` has a row for each label."""
        return cls((_Batch(labels, sums),))

    def __add__(self, other: "GroupSums") -> "GroupSums":
        both = GroupSums((*self._batches, *other._batches))
        first, *later = (len(batch.labels) for batch in both._batches)
        return both if sum(later) < first and len(later) < 1000 else GroupSums((both.total(),))

    def total(self) -> _Batch:
        """The distinct labels, and a row of sums for each."""
        if len(self._batches) == 1:
            return self._batches[0]
        codes, labels = factorise(joined_labels([batch.labels for batch in self._batches]))
        sums, start = np.zeros((len(labels), self._batches[0].sums.shape[1])), 0
        for batch in self._batches:
            sums[codes[start : (start := start + len(batch.labels))]] += batch.sums
        return _Batch(labels, sums)
