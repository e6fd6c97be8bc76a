"""The text that is no category at all."""

import re
from collections.abc import Sequence

from .words import listing

_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s*[-+]?[\d.,'\s]*\d\.?(e[-+]?\d+)?\s*[%$€£¥)]?", re.I)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{4}-\d\d-\d\d|\d{8}T|\d{1,4}[/.-]\d\d?[/.-]\d{2,4}\b"
    rf"|(\d\d?[ -]?{_MONTH}[ -]?|{_MONTH} \d\d?,? )\d{{2,4}}\b).*",
    re.I,
)
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"), " ")
_DECLARE = "If the values are categories as they stand, give the column a categorical type."


def check_text(levels: Sequence[object], where: str) -> None:
    """Refuse text that is more likely numbers or dates than a category."""
    texts = list(map(str, levels))
    sample = texts[:: len(texts) // 2000 + 1]
    for pattern, kind in ((_DATE, "dates"), (_NUMBER, "numbers")):
        matching = [text for text in sample if pattern.fullmatch(_spaced(text))]
        if matching and 2 * len(matching) >= len(sample):
            odd = [text for text in texts if not pattern.fullmatch(_spaced(text))]
            raise ValueError(
                f"{where} is text that looks like {kind}, such as {matching[0]!r}"
                + (f", but it also holds the {listing('value', odd)}" if odd else "")
                + f". Convert it to numbers. {_DECLARE}"
            )


def check_not_identifier(levels: Sequence[object], n_rows: int, where: str, is_whole: bool) -> None:
    """In a part of the rows, the values of any category with many levels nearly all differ."""
    if len(levels) > max(0.9 * n_rows, 20 if is_whole else 5000):
        raise ValueError(
            f"{where} is text in which nearly every value differs, such as {levels[0]!r}. "
            f"If it is an identifier, drop it. {_DECLARE}"
        )


def check_spelling(known: Sequence[object], new: Sequence[object], where: str) -> None:
    """Refuse new levels that are blank, or differ from another only in case or spacing."""
    spellings = {_spaced(str(level)).casefold(): str(level) for level in known}
    for level in map(str, new):
        if not (key := _spaced(level).casefold()):
            raise ValueError(
                f"{where} has blank values, such as {level!r}. Drop those rows, or name them."
            )
        if (first := spellings.setdefault(key, level)) != level:
            raise ValueError(
                f"{where} has both {first!r} and {level!r}. Spell them alike. {_DECLARE}"
            )


def _spaced(text: str) -> str:
    """With each run of any kind of space as one plain space, and none at the ends."""
    return " ".join((text if text.isascii() else text.translate(_INVISIBLE)).split())
