"""The batches of a stream, as X, y and weights."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw

from .frames import wrap
from .groups import group_arguments, named_groups
from .layout import Column, check_has_columns


@dataclass(frozen=True)
class Roles:
    """Which columns of a frame are what. By default, the features are all the others."""

    target: str | Sequence[str] | None = None
    features: Sequence[str] | None = None
    weight: str | None = None
    groups: Any = None

    def split(self, batch: Any) -> tuple[Any, Any, Any, tuple[Any, ...]]:
        """X, y, the weights and the groups."""
        names = group_arguments(self.groups)
        if not all(isinstance(name, str) for name in names):
            raise TypeError(
                "For a stream, groups must name columns, or come fourth in each batch's tuple."
            )
        if self.target is None:
            if self.features is not None or self.weight is not None:
                raise TypeError("features= and weight= name columns of frames, and need target=.")
            if not (isinstance(batch, tuple | list) and len(batch) in (2, 3, 4)):
                raise TypeError(
                    "A batch must be a tuple (X, y) or (X, y, sample_weight), or a frame with "
                    f"target= naming its column of y, not a {type(batch).__name__}."
                )
            X, y, weights, groups = (*batch, None, None)[:4]
            return X, y, weights, named_groups(names or group_arguments(groups), X)

        if not isinstance(frame := wrap(batch), nw.DataFrame):
            raise TypeError(f"With target=, a batch must be a frame, not a {type(batch).__name__}.")
        taken = _listed(self.target) + _listed(self.weight)
        features = _listed(self.features) or [name for name in frame.columns if name not in taken]
        if both := set(_listed(self.target)) & set(features):
            raise ValueError(f"Column {min(both)!r} cannot be both a target and a feature.")
        check_has_columns("The frame", frame.columns, tuple(map(Column, taken + features)))
        y = frame[self.target] if isinstance(self.target, str) else frame[:, list(self.target)]
        weights = None if self.weight is None else frame[self.weight]
        return frame[:, features], y, weights, named_groups(names, frame)


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def is_empty(*arguments: Any) -> bool:
    """Whether X and y have no rows, in which case nothing else about them matters."""
    shapes = (
        (len(a),) if isinstance(a, list | tuple) else getattr(a, "shape", None) or (_length(a),)
        for a in arguments
    )
    return all(shape[0] == 0 for shape in shapes)


def _length(data: Any) -> int | None:
    return len(data) if hasattr(data, "__len__") else None


@contextmanager
def naming(part: str, number: int) -> Iterator[None]:
    """Say which batch or partition an error is about."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"In {part} {number} (counting from 0): {error}") from error
