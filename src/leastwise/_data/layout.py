"""Which columns the data has, so that later data can be matched to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

Level: TypeAlias = str | int | float

_MOST_LISTED = 12


@dataclass(frozen=True)
class Column:
    """A column of a frame. With levels, it becomes a 0/1 feature for each but the first."""

    name: str
    levels: tuple[Level, ...] | None = None

    @property
    def feature_names(self) -> list[str]:
        if self.levels is None:
            return [self.name]
        return [f"{self.name}={level}" for level in self.levels[1:]]


Columns: TypeAlias = tuple[Column, ...]


def feature_names(columns: Columns | None) -> list[str] | None:
    if columns is None:
        return None
    return [name for column in columns for name in column.feature_names]


@dataclass(frozen=True)
class Layout:
    """The shape of X and y, apart from their rows. Arrays have no `columns` or `targets`."""

    n_features: int
    """After encoding."""
    n_targets: int
    flat: bool
    """Whether y was a vector."""
    columns: Columns | None = None
    targets: Columns | None = None

    def positions(self, wanted: Columns, label: str) -> list[int]:
        """Where the features of the `wanted` columns are."""
        starts, start = {}, 0
        for column in self.columns or ():
            starts[column.name] = (column, start)
            start += len(column.feature_names)
        check_has_columns(label, list(starts), wanted)
        positions: list[int] = []
        for column in wanted:
            found, start = starts[column.name]
            if found != column:
                raise ValueError(
                    f"Column {column.name!r} has other levels in {label}. Give it the same "
                    "declared categories wherever it is read."
                )
            positions += range(start, start + len(column.feature_names))
        return positions


def check_has_columns(label: str, present: Sequence[str], wanted: Columns) -> None:
    names = set(present)
    if missing := [j for j, column in enumerate(wanted) if column.name not in names]:
        raise ValueError(f"{label} lacks {list_columns(missing, [c.name for c in wanted])}.")


def list_columns(columns: Sequence[int], names: Sequence[str] | None) -> str:
    """Columns in words: by name if they have names, else by position."""
    words = [str(j) if names is None else repr(names[j]) for j in columns[:_MOST_LISTED]]
    if len(columns) > _MOST_LISTED:
        words.append(f"{len(columns) - _MOST_LISTED} more")
    if len(words) == 1:
        return f"column {words[0]}"
    return f"columns {', '.join(words[:-1])} and {words[-1]}"
