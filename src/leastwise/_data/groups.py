"""The argument `groups`, and sums by group that add up over batches."""

from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._backends import Backend, Floats
from .dataset import Dataset, check_same_rows
from .labels import Grouping, Labels, encode_labels, encode_on_device, factorise, joined_labels
from .tables.frames import index_of
from .tables.table import UserData


class LabelledSums(NamedTuple):
    labels: Labels
    sums: Floats
    """A row for each label."""


@dataclass(frozen=True, eq=False)
class GroupSums:
    """They add with `+`."""

    batches: tuple[LabelledSums, ...]

    def __add__(self, other: "GroupSums") -> "GroupSums":
        both = GroupSums((*self.batches, *other.batches))
        is_time = is_time_to_merge([len(batch.labels) for batch in both.batches])
        return GroupSums((both.total(),)) if is_time else both

    def total(self) -> LabelledSums:
        if len(self.batches) == 1:
            return self.batches[0]
        codes, labels = factorise(joined_labels([batch.labels for batch in self.batches]))
        sums = np.zeros((len(labels), self.batches[0].sums.shape[1]))
        start = 0
        for batch in self.batches:
            sums[codes[start : (start := start + len(batch.labels))]] += batch.sums
        return LabelledSums(labels, sums)


def is_time_to_merge(n_labels: Sequence[int]) -> bool:
    """To keep merging linear, later batches wait until they outnumber the first one's groups."""
    return sum(n_labels[1:]) >= n_labels[0] or len(n_labels) > 1000


def group_arguments(groups: UserData) -> tuple[UserData, ...]:
    """One argument, or two for a pair of label vectors or of column names."""
    if groups is None:
        return ()
    is_short = isinstance(groups, list | tuple) and len(groups) <= 2
    if is_short and all(isinstance(part, Sized) or hasattr(part, "shape") for part in groups):
        return tuple(groups)
    return (groups,)


def group_names(arguments: Iterable[UserData]) -> tuple[str, ...]:
    """Of each column of labels, where all have one."""
    names: list[object] = []
    for it in arguments:
        name = it if isinstance(it, str) else getattr(it, "name", "")
        names.extend(getattr(it, "columns", [name]))
    return tuple(map(str, names)) if all(isinstance(name, str) and name for name in names) else ()


def as_groupings(
    groups: Iterable[UserData], data: Dataset, label: str = "groups", device: Backend | None = None
) -> list[Grouping]:
    """If the data leaves out rows with missing values, those rows need no label.

    Whole numbers that lie on the `device` get their codes there.
    """
    groupings = []
    rows = [(table.label, table.n_rows, table.index) for table in data.tables]
    for argument in groups:
        if device is not None and (grouping := encode_on_device(argument, device)):
            check_same_rows([*rows, (label, grouping.codes.shape[0], None)])
            groupings.append(grouping)
            continue
        for codes, labels in encode_labels(argument, label):
            check_same_rows([*rows, (label, len(codes), index_of(argument))])
            if codes.min() < 0:
                missing = np.flatnonzero(codes < 0)
                if data.X.has_gaps and data.weights is not None:
                    missing = missing[data.weights.host_rows(missing)[:, 0] > 0]
                if len(missing):
                    raise ValueError(
                        f"{label} has a missing label, first in row {missing[0]} (counting from "
                        "0). Drop such rows, or give them a label."
                    )
            groupings.append(Grouping(np.maximum(codes, 0) if codes.min() < 0 else codes, labels))
    return groupings
