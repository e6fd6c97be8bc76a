"""Which columns the data has, so that later data can be matched to them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from .._backends import Flags, Indices
from .text import check_spelling
from .words import list_columns

Level: TypeAlias = str | int | float


@dataclass(frozen=True)
class Column:
    """A column of a frame. With levels, it stands for a 0/1 feature for each of them."""

    name: str
    levels: tuple[Level, ...] | None = None
    is_text: bool = field(default=False, compare=False)
    """Whether the levels were found in text to be fitted, and so may hold slips of spelling."""

    @property
    def width(self) -> int:
        return 1 if self.levels is None else len(self.levels)

    @property
    def feature_names(self) -> list[str]:
        return [self.name] if self.levels is None else [f"{self.name}={it}" for it in self.levels]

    def code_of(self, value: object) -> int:
        """Its position among the levels, or −1. A value is also matched by its text."""
        code = self._codes.get(value)
        return self._codes.get(str(value), -1) if code is None else code

    def joined(self, other: "Column") -> "Column":
        """With the levels of both, in the order that they would have had if read together."""
        if (self.levels is None) != (other.levels is None):
            raise ValueError(f"Column {self.name!r} is categorical in some rows and not in others.")
        if self.levels is None or other.levels is None or self.levels == other.levels:
            return self
        if not (new := tuple(level for level in other.levels if self.code_of(level) < 0)):
            return self
        if other.is_text:
            check_spelling(self.levels, new, f"Column {self.name!r} of X")
        if len(self.levels) + len(new) == len(other.levels):
            return other
        levels = self.levels + new
        are_sorted = all(it.levels == sorted_levels(it.levels or ()) for it in (self, other))
        return replace(self, levels=sorted_levels(levels) if are_sorted else levels)

    @cached_property
    def _codes(self) -> dict[object, int]:
        codes: dict[object, int] = {level: code for code, level in enumerate(self.levels or ())}
        return {**{str(level): code for level, code in codes.items()}, **codes}


Columns: TypeAlias = tuple[Column, ...]


@dataclass(frozen=True)
class Layout:
    """The shape of X and y, apart from their rows. Arrays have no `columns` or `targets`."""

    n_features: int
    """With one for each level."""
    n_targets: int
    flat: bool
    """Whether y was a vector."""
    columns: Columns | None = None
    targets: Columns | None = None
    target_name: str | None = field(default=None, compare=False)
    """Of a single target, which is not matched by name."""

    @cached_property
    def categories(self) -> list[slice]:
        """The features of each categorical column."""
        columns = self.columns or ()
        return [
            span for it, span in zip(columns, spans(columns), strict=True) if it.levels is not None
        ]

    @cached_property
    def is_level(self) -> Flags:
        marks = np.zeros(self.n_features, bool)
        for levels in self.categories:
            marks[levels] = True
        return marks

    @property
    def feature_names(self) -> list[str] | None:
        return feature_names(self.columns)

    def check_target_is(self, name: str | None) -> None:
        if name and self.target_name and name != self.target_name:
            raise ValueError(
                f"The target is {name!r} in some rows and {self.target_name!r} in others. If they "
                "are the same, rename one."
            )

    def with_columns(self, columns: Columns) -> "Layout":
        return replace(self, n_features=sum(column.width for column in columns), columns=columns)

    def joined(self, other: "Layout") -> "Layout":
        """With any further levels that `other` has in the same columns."""
        if other is self or not (self.categories and self.columns and other.columns):
            return self
        theirs = {column.name: column for column in other.columns}
        columns = tuple(it.joined(theirs.get(it.name, it)) for it in self.columns)
        return self if columns == self.columns else self.with_columns(columns)


def spans(columns: Columns) -> list[slice]:
    """The features of each column."""
    start = 0
    return [slice(start, start := start + column.width) for column in columns]


def positions(wanted: Columns, present: Columns, label: str) -> Indices:
    """Where each feature of the `wanted` columns is among the `present`, or −1 for a new level."""
    found = {it.name: (it, span) for it, span in zip(present, spans(present), strict=True)}
    check_has_columns(label, list(found), [column.name for column in wanted])
    places: list[int] = []
    for column in wanted:
        own, span = found[column.name]
        if own == column:
            places += range(span.start, span.stop)
        else:
            own.joined(column)  # raises unless both are categorical
            codes = map(own.code_of, column.levels or ())
            places += [-1 if code < 0 else span.start + code for code in codes]
    return np.array(places, np.int64)


def sorted_levels(levels: Sequence[Level]) -> tuple[Level, ...]:
    try:
        return tuple(sorted(levels))
    except TypeError:  # numbers beside text
        return tuple(sorted(levels, key=lambda level: (isinstance(level, str), level)))


def feature_names(columns: Columns | None) -> list[str] | None:
    return None if columns is None else [name for it in columns for name in it.feature_names]


def check_has_columns(label: str, present: Sequence[object], wanted: Sequence[str]) -> None:
    names = set(present)
    if missing := [j for j, name in enumerate(wanted) if name not in names]:
        raise ValueError(f"{label} lacks {list_columns(missing, wanted)}.")
