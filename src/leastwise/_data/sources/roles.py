"""Which of a frame's columns, or of a batch's items, are X, y, the weights and the groups."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import narwhals.stable.v2 as nw

from ..groups import group_arguments
from ..layout import check_has_columns
from ..tables.frames import select_columns, wrap
from ..tables.table import UserData


class Arguments(NamedTuple):
    """Those of a call such as `fit`, for all the rows or for some."""

    X: UserData
    y: UserData
    weights: UserData = None
    groups: tuple[UserData, ...] = ()

    @property
    def is_empty(self) -> bool:
        """Whether X and y have no rows, in which case nothing else about them matters."""
        return is_empty(self.X) and (is_empty(self.y) or are_names(self.y))

    @property
    def names(self) -> list[str]:
        """The columns of X that the other arguments name."""
        given = (self.y, self.weights, *self.groups)
        return [name for it in given if are_names(it) for name in _listed(it)]

    def resolved(self, features: Sequence[str] | None = None) -> "Arguments":
        """With names replaced by X's columns, which by default are then no features."""
        if not (names := self.names):
            return self
        is_dask = hasattr(self.X, "__dask_graph__") and hasattr(self.X, "columns")
        if (
            not isinstance(frame := self.X if is_dask else wrap(self.X), nw.DataFrame)
            and not is_dask
        ):
            raise TypeError(
                f"{names[0]!r} would name a column, but X is not a frame: it is a "
                f"{type(self.X).__name__}. Pass the values, as numbers."
            )
        present = list(frame.columns)
        check_has_columns("The frame", present, [*names, *(features or ())])
        if both := set(features or ()) & set(_listed(self.y) if are_names(self.y) else ()):
            raise ValueError(f"Column {min(both)!r} cannot be both a target and a feature.")

        def values(given: UserData) -> UserData:
            if not are_names(given):
                return given
            return frame[given] if isinstance(given, str) else select_columns(frame, list(given))

        roles = [name for it in (self.y, self.weights) if are_names(it) for name in _listed(it)]
        features = [it for it in present if it not in roles] if features is None else features
        X = select_columns(frame, list(features))
        return Arguments(X, values(self.y), values(self.weights), tuple(map(values, self.groups)))


@dataclass(frozen=True)
class Roles:
    """The columns of a stream's frames. With no target, its batches are tuples."""

    target: str | Sequence[str] | None = None
    features: Sequence[str] | None = None
    weight: str | None = None
    groups: tuple[UserData, ...] = ()

    def __post_init__(self) -> None:
        if self.target is None and (self.features is not None or self.weight is not None):
            raise TypeError("features= and weight= name columns of frames, and need target=.")
        if not all(isinstance(name, str) for name in self.groups):
            raise TypeError(
                "For a stream, groups must name columns, or come fourth in each batch's tuple."
            )

    def split(self, batch: UserData) -> Arguments:
        if self.target is not None:
            if not isinstance(wrap(batch), nw.DataFrame):
                raise TypeError(
                    f"With target=, a batch must be a frame, not a {type(batch).__name__}."
                )
            features = None if self.features is None else _listed(self.features)
            return Arguments(batch, self.target, self.weight, self.groups).resolved(features)
        if not (isinstance(batch, tuple | list) and len(batch) in (2, 3, 4)):
            raise TypeError(
                "A batch must be a tuple (X, y) or (X, y, sample_weight), or a frame with "
                f"target= naming its column of y, not a {type(batch).__name__}."
            )
        X, y, weights, groups = (*batch, None, None)[:4]
        return Arguments(X, y, weights, self.groups or group_arguments(groups)).resolved()


def are_names(given: UserData) -> bool:
    if isinstance(given, list | tuple):
        return (
            0 < len(given) == len(set(given)) if all(isinstance(it, str) for it in given) else False
        )
    return isinstance(given, str)


def is_empty(data: UserData) -> bool:
    shape = None if isinstance(data, list | tuple) else getattr(data, "shape", None)
    return (shape[0] if shape else len(data) if hasattr(data, "__len__") else None) == 0


@contextmanager
def naming(part: str, number: int) -> Iterator[None]:
    """Say which batch or partition an error is about."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"In {part} {number} (counting from 0): {error}") from error


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
