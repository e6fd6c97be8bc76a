"""Lists of columns and levels, for messages."""

from collections.abc import Sequence

_MOST_LISTED = 12


def list_columns(columns: Sequence[int], names: Sequence[str] | None) -> str:
    """Columns in words: by name if they have names, else by position."""
    return listing("column", [j if names is None else names[j] for j in columns])


def listing(noun: str, items: Sequence[object]) -> str:
    words = list(map(repr, items[:_MOST_LISTED]))
    if len(items) > _MOST_LISTED:
        words.append(f"{len(items) - _MOST_LISTED:,} more")
    if len(words) == 1:
        return f"{noun} {words[0]}"
    return f"{noun}s {', '.join(words[:-1])} and {words[-1]}"


def type_name(data: object) -> str:
    """Dask's types have the names of those that they stand for."""
    return "Dask " * hasattr(data, "__dask_graph__") + type(data).__name__
