"""Columns of X that are labels for fixed effects, and no features."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from .labels import Grouping, encode_labels, factorise
from .layout import check_has_columns
from .tables.computed import SideBySide
from .tables.convert import as_table
from .tables.frames import NoColumns, Wanted, select_columns, wrap
from .tables.sparse import SparseTable
from .tables.table import ArrayTable, Table, UserData

Key: TypeAlias = str | int
"""A frame's column by its name, or an array's by its position."""


def as_keys(name: str, given: UserData) -> tuple[Key, ...]:
    is_one = isinstance(given, str | Integral) or not hasattr(given, "__iter__")
    keys = [] if given is None else [given] if is_one else list(given)
    if not all(isinstance(it, str | Integral) and not isinstance(it, bool) for it in keys):
        raise TypeError(f"{name} must hold names or positions of columns of X, not {given!r}.")
    if len(set(keys)) < len(keys):
        raise ValueError(f"{name} must give each column only once, not {given!r}.")
    return tuple(str(key) if isinstance(key, str) else int(key) for key in keys)


def check_position(key: Key, n_columns: int) -> int:
    if isinstance(key, str):
        raise ValueError(f"{key!r} would name a column, but X is not a frame. Give its position.")
    if not -n_columns <= key < n_columns:
        raise ValueError(f"X has {n_columns} column(s), so there is none at position {key}.")
    return key % n_columns


def split_off(
    X: UserData, keys: Sequence[Key], ignored: Sequence[int], wanted: Wanted
) -> tuple[Table, dict[Key, Grouping]]:
    """X without the columns of the `keys` or, of an array, the `ignored` ones, and those labels."""
    frame = X.frame if isinstance(X, NoColumns) else wrap(X)
    if isinstance(frame, nw.DataFrame):
        own = {str(column): column for column in frame.columns}
        names = [
            it if isinstance(it, str) else list(own)[check_position(it, len(own))] for it in keys
        ]
        check_has_columns("X", list(own), names)
        labels = {it: encode_labels(frame.get_column(own[it]), "X")[0] for it in names}
        left_out = [*names, *(list(own)[j] for j in ignored)]
        rest = select_columns(
            frame, [column for name, column in own.items() if name not in left_out]
        )
        return as_table(rest, "X", wanted), dict(labels.items())
    table = as_table(X, "X", wanted)
    places = [check_position(key, table.n_columns) for key in (*keys, *ignored)]
    if isinstance(table, SparseTable):
        columns = [table.matrix[:, [j]].toarray()[:, 0] for j in places[: len(keys)]]
        kept = np.delete(np.arange(table.n_columns), places)
        features: Table = replace(table, matrix=table.matrix[:, kept], eps=table.eps[kept])
    elif isinstance(table, ArrayTable):
        columns = [table.home.to_numpy(table.values[:, j]) for j in places[: len(keys)]]
        edges = pairwise([-1, *sorted(places), table.n_columns])
        runs = [slice(before + 1, after) for before, after in edges if after > before + 1]
        views = [replace(table, values=table.values[:, it], eps=table.eps[it]) for it in runs]
        features = SideBySide.of(
            views or [replace(table, values=table.values[:, :0], eps=table.eps[:0])]
        )
    else:
        raise TypeError(
            f"Columns cannot be set aside in a {type(X).__name__}. Pass a frame or an array."
        )
    return features, {place: factorise(it) for place, it in zip(places, columns, strict=False)}
