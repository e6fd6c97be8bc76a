"""The levels of text and categorical columns, and the text that is no category at all."""

import re
from collections.abc import Callable
from typing import Any

import narwhals.stable.v2 as nw

from .layout import Level

MOST_LEVELS = 5000

_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s*[-+]?[\d.,'\s]*\d\.?(e[-+]?\d+)?\s*[%$€£¥)]?", re.I)
_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d{8}T|\d{1,4}[/.-]\d\d?[/.-]\d{2,4}\b).*")


def find_levels(series: Any, where: str) -> tuple[Level, ...]:
    """The declared categories or, sorted, the values that occur."""
    native = series.to_native()
    if series.dtype == nw.Enum:
        levels = list(series.dtype.categories)
    elif series.dtype == nw.Categorical and series.implementation.is_pandas_like():
        levels = native.dtype.categories.tolist()
    else:
        is_text = series.dtype != nw.Categorical
        values = series
        if not is_text and series.implementation.is_pyarrow():  # its dictionary declares them
            values = nw.new_series("", native.combine_chunks().dictionary, backend="pyarrow")
        distinct = values.drop_nulls().unique()
        if is_text and len(distinct) > max(0.9 * len(series), 20):
            raise ValueError(
                f"{where} is text in which nearly every value differs, such as {distinct[0]!r}. "
                "If it is an identifier, drop it. If it holds numbers or dates, "
                "convert it to numbers."
            )
        _check_count(len(distinct), where)
        levels = sorted(map(as_level, distinct.to_list()), key=lambda v: (isinstance(v, str), v))
        if is_text:
            _check_text(list(map(str, levels)), where)
    _check_count(len(levels), where)
    return tuple(map(as_level, levels))


def as_level(value: Any) -> Level:
    """Intervals and the like stand as their text, which can be saved."""
    return value if type(value) in (str, int, float, bool) else str(value)


def _check_count(n_levels: int, where: str) -> None:
    if n_levels > MOST_LEVELS:
        raise ValueError(
            f"{where} has {n_levels:,} levels, and the limit is {MOST_LEVELS:,}. "
            "Group the rare ones, or drop it."
        )


def _check_text(levels: list[str], where: str) -> None:
    declare = "If the values are categories as they stand, give the column a categorical type."
    for pattern, kind in ((_DATE, "dates"), (_NUMBER, "numbers")):
        if (example := _of_most(levels, pattern.fullmatch)) is not None:
            raise ValueError(
                f"{where} is text that looks like {kind}, such as {example!r}. "
                f"Convert it to numbers. {declare}"
            )
    spellings: dict[str, str] = {}
    for level in levels:
        if not level.strip():
            raise ValueError(f"{where} has blank values. Drop those rows, or give them a name.")
        if (first := spellings.setdefault(level.strip().casefold(), level)) != level:
            raise ValueError(
                f"{where} has both {first!r} and {level!r}. Spell them alike. {declare}"
            )


def _of_most(levels: list[str], matches: Callable[[str], Any]) -> str | None:
    """A level that matches, if at least half do."""
    matching = [level for level in levels if matches(level.strip())]
    return matching[0] if matching and 2 * len(matching) >= len(levels) else None
