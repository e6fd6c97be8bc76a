"""Labels of any kind that put rows into groups, and sums by group that add up over batches."""

from collections.abc import Iterable, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import array_api_compat
import narwhals.stable.v2 as nw
import numpy as np

from .._backends import Array, Backend, Codes, Flags, Floats, Indices
from .dataset import Dataset, check_same_rows
from .tables.convert import on_host
from .tables.frames import index_of, wrap
from .tables.levels import encode
from .tables.table import Rows, UserData

Labels: TypeAlias = Array
"""A NumPy vector of any type."""


class Grouping(NamedTuple):
    codes: Array
    """Each row's position in `labels`."""
    labels: Labels

    def of(self, rows: Rows) -> Codes:
        return Codes(self.codes[rows], len(self.labels))

    def crossed_with(self, other: "Grouping", backend: Backend) -> "Grouping":
        """The groups that share both labels."""
        xp, both = backend.xp, [self.codes, other.codes]
        if all(isinstance(codes, np.ndarray) for codes in both):
            xp = np
        else:
            both = [backend.asarray(it) if isinstance(it, np.ndarray) else it for it in both]
        with backend.activate():
            first, second = (xp.astype(codes, xp.int64) for codes in both)
            joint = first * len(other.labels) + second
        codes, pairs = _on_device(joint, backend) or factorise(joint)
        labels = np.empty(
            len(pairs), [("first", self.labels.dtype), ("second", other.labels.dtype)]
        )
        labels["first"] = self.labels[pairs // len(other.labels)]
        labels["second"] = other.labels[pairs % len(other.labels)]
        return Grouping(codes, labels)


class LabelledSums(NamedTuple):
    labels: Labels
    sums: Floats
    """A row for each label."""


@dataclass(frozen=True, eq=False)
class GroupSums:
    """They add with `+`. To keep that linear, batches wait until they outnumber the groups."""

    batches: tuple[LabelledSums, ...]

    def __add__(self, other: "GroupSums") -> "GroupSums":
        both = GroupSums((*self.batches, *other.batches))
        first, *later = (len(batch.labels) for batch in both.batches)
        return both if sum(later) < first and len(later) < 1000 else GroupSums((both.total(),))

    def total(self) -> LabelledSums:
        if len(self.batches) == 1:
            return self.batches[0]
        codes, labels = factorise(joined_labels([batch.labels for batch in self.batches]))
        sums = np.zeros((len(labels), self.batches[0].sums.shape[1]))
        start = 0
        for batch in self.batches:
            sums[codes[start : (start := start + len(batch.labels))]] += batch.sums
        return LabelledSums(labels, sums)


def group_arguments(groups: UserData) -> tuple[UserData, ...]:
    """One argument, or two for a pair of label vectors or of column names."""
    if groups is None:
        return ()
    is_short = isinstance(groups, list | tuple) and len(groups) <= 2
    if is_short and all(isinstance(part, Sized) or hasattr(part, "shape") for part in groups):
        return tuple(groups)
    return (groups,)


def as_groupings(
    groups: Iterable[UserData], data: Dataset, label: str = "groups", device: Backend | None = None
) -> list[Grouping]:
    """If the data leaves out rows with missing values, those rows need no label.

    Whole numbers that lie on the `device` get their codes there.
    """
    groupings = []
    rows = [(table.label, table.n_rows, table.index) for table in data.tables]
    for argument in groups:
        if device is not None and (grouping := _on_device(argument, device)):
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


def _on_device(argument: UserData, device: Backend) -> Grouping | None:
    is_vector = array_api_compat.is_array_api_obj(argument) and argument.ndim == 1
    if not is_vector or isinstance(argument, np.ndarray) or not device.owns(argument):
        return None
    if not device.xp.isdtype(argument.dtype, "integral"):
        return None
    with device.activate():
        labels, codes = device.xp.unique_inverse(argument)
    return Grouping(codes, device.to_numpy(labels))


def encode_labels(argument: UserData, label: str) -> list[Grouping]:
    """One for each column of labels. A missing label has the code −1."""
    if isinstance(frame := wrap(argument), nw.DataFrame | nw.Series):
        return list(
            map(_encode_series, [frame] if isinstance(frame, nw.Series) else frame.iter_columns())
        )
    # A list may mix numbers and text, which NumPy would turn into text alone.
    labels = np.asarray(on_host(argument), object if isinstance(argument, list | tuple) else None)
    if labels.ndim not in (1, 2):
        raise ValueError(f"{label} must have a label for each row, but has shape {labels.shape}.")
    return [factorise(column) for column in labels.reshape(len(labels), -1).T]


def factorise(labels: Labels) -> Grouping:
    """The distinct labels are sorted, if they can be."""
    if labels.dtype == object:
        places: dict[object, int] = {}
        codes = np.array([places.setdefault(it, len(places)) for it in labels], np.int64)
        distinct = np.fromiter(places, object, len(places))
        return _sorted(codes, distinct, np.array([_is_missing(it) for it in distinct], bool))
    if labels.dtype.kind in "iu" and len(labels):
        low, high = labels.min(), labels.max()
        if int(high) - int(low) < min(4 * len(labels) + 1000, np.iinfo(labels.dtype).max):
            # A table of all the numbers between is far quicker than sorting.
            offsets = labels - low if low else labels
            is_present = np.zeros(int(high - low) + 1, bool)
            is_present[offsets] = True
            codes = (
                offsets
                if is_present.all()
                else (np.cumsum(is_present, dtype=np.int32) - 1)[offsets]
            )
            return Grouping(codes, np.flatnonzero(is_present).astype(labels.dtype) + low)
    distinct, codes = np.unique(labels, return_inverse=True)
    is_missing = distinct != distinct
    return _sorted(codes, distinct, is_missing) if is_missing.any() else Grouping(codes, distinct)


def joined_labels(batches: Sequence[Labels]) -> Labels:
    """As objects unless all are of one plain kind, so that no label is changed to match others."""
    kinds = {it.dtype if it.dtype.kind in "V" else it.dtype.kind for it in batches}
    if len(kinds) == 1 and not batches[0].dtype.hasobject:
        return np.concat(batches)
    return np.fromiter((label for labels in batches for label in labels.tolist()), object)


def _encode_series(series: UserData) -> Grouping:
    if series.dtype not in (nw.String, nw.Categorical, nw.Enum) and not series.null_count():
        return factorise(series.to_numpy())
    codes, values, is_declared = encode(series)
    labels = np.fromiter(values, object, len(values))
    return Grouping(codes, labels) if is_declared else _sorted(codes, labels, labels != labels)


def _sorted(codes: Indices, labels: Labels, is_missing: Flags) -> Grouping:
    order = np.flatnonzero(~is_missing)
    with suppress(TypeError):  # labels of mixed types stay in the order in which they came
        order = order[np.argsort(labels[order], kind="stable")]
    recoding = np.full(len(labels) + 1, -1)
    recoding[order] = np.arange(len(order))
    return Grouping(recoding[codes], labels[order])


def _is_missing(label: object) -> bool:
    return label is None or str(label == label) != "True"  # pandas' NA is neither true nor false
