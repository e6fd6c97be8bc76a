"""Labels of any kind that put rows into groups."""

from collections.abc import Iterable, Sequence, Sized
from typing import Any, NamedTuple, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._backends import adopt
from .dataset import Dataset, check_same_rows
from .frames import index_of, wrap
from .layout import Column, check_has_columns

Labels: TypeAlias = NDArray[Any]


class Grouping(NamedTuple):
    codes: NDArray[np.int64]
    """Each row's position in `labels`."""
    labels: Labels

    def crossed_with(self, other: "Grouping") -> "Grouping":
        """The groups that share both labels."""
        pairs, codes = np.unique(self.codes * len(other.labels) + other.codes, return_inverse=True)
        labels = np.empty(
            len(pairs), [("first", self.labels.dtype), ("second", other.labels.dtype)]
        )
        labels["first"] = self.labels[pairs // len(other.labels)]
        labels["second"] = other.labels[pairs % len(other.labels)]
        return Grouping(codes, labels)


def group_arguments(groups: Any) -> tuple[Any, ...]:
    """One argument, or two for a pair of label vectors or of column names."""
    if groups is None:
        return ()
    is_short = isinstance(groups, list | tuple) and len(groups) <= 2
    if is_short and all(isinstance(part, Sized) or hasattr(part, "shape") for part in groups):
        return tuple(groups)
    return (groups,)


def named_groups(groups: Iterable[Any], X: Any) -> tuple[Any, ...]:
    """With names replaced by those columns of X."""

    def column(name: str) -> Any:
        if not isinstance(frame := wrap(X), nw.DataFrame):
            raise TypeError(f"groups names the column {name!r}, but X is not a frame.")
        check_has_columns("The frame", frame.columns, (Column(name),))
        return frame[name]

    return tuple(column(part) if isinstance(part, str) else part for part in groups)


def as_groupings(groups: Iterable[Any], data: Dataset) -> list[Grouping]:
    groupings = []
    rows = [(table.label, table.n_rows, table.index) for table in data.tables]
    for argument in groups:
        for labels in _label_columns(argument):
            check_same_rows([*rows, ("groups", len(labels), index_of(argument))])
            groupings.append(factorise(labels))
    return groupings


def _label_columns(argument: Any) -> list[NDArray[Any]]:
    if isinstance(frame := wrap(argument), nw.DataFrame | nw.Series):
        columns = [frame] if isinstance(frame, nw.Series) else list(frame.iter_columns())
        for column in columns:
            _check_present(column.is_null().to_numpy())
        return [column.to_numpy() for column in columns]
    if hasattr(argument, "__dlpack__") and not isinstance(argument, np.ndarray):
        array, home = adopt(argument)
        argument = home.to_numpy(array)
    # A list may mix numbers and text, which NumPy would turn into text alone.
    labels = np.asarray(argument, dtype=object if isinstance(argument, list | tuple) else None)
    if labels.ndim not in (1, 2):
        raise ValueError(f"groups must have a label for each row, but has shape {labels.shape}.")
    return list(labels.reshape(len(labels), -1).T)


def factorise(labels: Labels) -> Grouping:
    if labels.dtype != object:
        _check_present(labels != labels)
        distinct, codes = np.unique(labels, return_inverse=True)
        return Grouping(codes, distinct)
    positions: dict[Any, int] = {}
    codes = np.array([positions.setdefault(label, len(positions)) for label in labels])
    distinct = np.fromiter(positions, object, len(positions))
    _check_present(np.array([_is_missing(label) for label in distinct])[codes])
    return Grouping(codes, distinct)


def joined_labels(batches: Sequence[Labels]) -> Labels:
    """As objects unless all are of one plain type, so that no label is changed to match others."""
    if len({labels.dtype for labels in batches}) == 1 and not batches[0].dtype.hasobject:
        return np.concat(batches)
    return np.fromiter((label for labels in batches for label in labels.tolist()), object)


def _is_missing(label: Any) -> bool:
    return label is None or str(label == label) != "True"  # pandas' NA is neither true nor false


def _check_present(missing: NDArray[np.bool]) -> None:
    if missing.any():
        raise ValueError(
            f"groups has a missing label, first in row {missing.argmax()} (counting from 0). "
            "Drop such rows, or give them a label."
        )
