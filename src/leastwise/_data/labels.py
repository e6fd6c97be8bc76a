"""Labels of any kind that put rows into groups, as codes."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time
from typing import NamedTuple, TypeAlias

import array_api_compat
import narwhals.stable.v2 as nw
import numpy as np

from .._backends import Array, Backend, Codes, Flags, Indices
from .tables.convert import on_host
from .tables.frames import wrap
from .tables.levels import encode
from .tables.table import Rows, UserData

Labels: TypeAlias = Array
"""A NumPy vector of any type."""


class Grouping(NamedTuple):
    codes: Array
    """Each row's position in `labels`, or −1 where it has none."""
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
        codes, pairs = encode_on_device(joint, backend) or factorise(joint)
        kinds = [("first", self.labels.dtype), ("second", other.labels.dtype)]
        labels = np.empty(len(pairs), kinds)
        labels["first"] = self.labels[pairs // len(other.labels)]
        labels["second"] = other.labels[pairs % len(other.labels)]
        return Grouping(codes, labels)

    def matched_to(self, known: Labels) -> Indices:
        """Each row's position among the `known` labels, or −1."""
        if self.labels is known:
            return np.asarray(self.codes)
        return np.asarray(np.append(positions_among(self.labels, known), -1)[self.codes])


def encode_labels(argument: UserData, label: str) -> list[Grouping]:
    """One for each column of labels."""
    if isinstance(frame := wrap(argument), nw.DataFrame | nw.Series):
        columns = [frame] if isinstance(frame, nw.Series) else frame.iter_columns()
        return list(map(_encode_series, columns))
    # A list may mix numbers and text, which NumPy would turn into text alone.
    labels = np.asarray(on_host(argument), object if isinstance(argument, list | tuple) else None)
    if labels.ndim not in (1, 2):
        raise ValueError(f"{label} must have a label for each row, but has shape {labels.shape}.")
    return [factorise(column) for column in labels.reshape(len(labels), -1).T]


def encode_on_device(argument: UserData, device: Backend) -> Grouping | None:
    """With its codes there, if it is a vector of whole numbers that lies there."""
    is_vector = array_api_compat.is_array_api_obj(argument) and argument.ndim == 1
    if not is_vector or isinstance(argument, np.ndarray) or not device.owns(argument):
        return None
    if not device.xp.isdtype(argument.dtype, "integral"):
        return None
    with device.activate():
        labels, codes = device.xp.unique_inverse(argument)
    return Grouping(codes, device.to_numpy(labels))


def factorise(labels: Labels) -> Grouping:
    """The distinct labels are sorted, if they can be."""
    if labels.dtype == object:
        places: dict[object, int] = {}
        codes = np.array([places.setdefault(it, len(places)) for it in labels], np.int64)
        distinct = np.fromiter(places, object, len(places))
        return _sorted(codes, distinct, np.array([_is_missing(it) for it in distinct], bool))
    if labels.dtype.kind in "iuf" and len(labels) and (grouping := _by_table(labels)):
        return grouping
    distinct, codes = np.unique(labels, return_inverse=True)
    is_missing = distinct != distinct
    return _sorted(codes, distinct, is_missing) if is_missing.any() else Grouping(codes, distinct)


def joined_labels(batches: Sequence[Labels]) -> Labels:
    """As objects unless all are of one plain kind, so that no label is changed to match others."""
    kinds = {it.dtype if it.dtype.kind in "V" else it.dtype.kind for it in batches}
    if len(kinds) == 1 and not batches[0].dtype.hasobject:
        return np.concat(batches)
    return np.fromiter((label for labels in batches for label in as_objects(labels)), object)


def positions_among(labels: Labels, known: Labels) -> Indices:
    """−1 for a label that is not `known`."""
    kind = known.dtype.kind
    if kind == labels.dtype.kind and kind in "iufMmU" and (known[:-1] < known[1:]).all():
        places = np.minimum(np.searchsorted(known, labels), len(known) - 1)
        return np.where(known[places] == labels, places, -1)
    found = {_key(label): place for place, label in enumerate(as_objects(known))}
    own = [found.get(_key(it), found.get(str(it), -1)) for it in as_objects(labels)]
    return np.array(own, np.int64)


def as_objects(labels: Labels) -> list[object]:
    """`tolist` would turn a time in nanoseconds into a number, and a day into another type."""
    if labels.dtype.kind not in "Mm":
        return list(labels.tolist())
    rounded = labels.astype(f"{labels.dtype.kind}8[us]")
    objects = list(rounded.tolist())
    for place in np.flatnonzero(rounded != labels):
        objects[place] = labels[place]
    return objects


def _key(label: object) -> object:
    """Libraries give the same day as a date, or as its midnight."""
    if type(label) is date:
        return datetime.combine(label, time())
    return tuple(map(_key, label)) if type(label) is tuple else label


def _by_table(labels: Labels) -> Grouping | None:
    """For whole numbers that lie close together, which is far quicker than sorting them."""
    low, high = labels.min(), labels.max()
    if not float(high) - float(low) < 4 * len(labels) + 1000 or not abs(float(low)) < 2**52:
        return None
    offsets = labels.astype(np.int64, copy=False)
    if labels.dtype.kind == "f" and (offsets != labels).any():
        return None
    offsets = offsets - int(low) if low else offsets
    is_present = np.zeros(int(high) - int(low) + 1, bool)
    is_present[offsets] = True
    codes = offsets if is_present.all() else (np.cumsum(is_present, dtype=np.int32) - 1)[offsets]
    return Grouping(codes, (np.flatnonzero(is_present) + int(low)).astype(labels.dtype))


def _encode_series(series: UserData) -> Grouping:
    if series.dtype in (nw.String, nw.Categorical, nw.Enum):
        codes, values, is_declared = encode(series)
        labels = np.fromiter(values, object, len(values))
        return Grouping(codes, labels) if is_declared else _sorted(codes, labels, labels != labels)
    if not series.null_count():
        return factorise(series.to_numpy())
    present, codes = factorise(series.drop_nulls().to_numpy()), np.full(len(series), -1)
    codes[~series.is_null().to_numpy()] = present.codes
    return Grouping(codes, present.labels)


def _sorted(codes: Indices, labels: Labels, is_missing: Flags) -> Grouping:
    order = np.flatnonzero(~is_missing)
    with suppress(TypeError):  # labels of mixed types stay in the order in which they came
        order = order[np.argsort(labels[order], kind="stable")]
    recoding = np.full(len(labels) + 1, -1)
    recoding[order] = np.arange(len(order))
    return Grouping(recoding[codes], labels[order])


def _is_missing(label: object) -> bool:
    return label is None or str(label == label) != "True"  # pandas' NA is neither true nor false
