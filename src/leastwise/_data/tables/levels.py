"""The levels of text and categorical columns, and the text that is no category at all."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from ..._backends import Indices
from ..layout import Level, listing
from .table import UserData

_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s*[-+]?[\d.,'\s]*\d\.?(e[-+]?\d+)?\s*[%$€£¥)]?", re.I)
_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d{8}T|\d{1,4}[/.-]\d\d?[/.-]\d{2,4}\b).*")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"), " ")
_DECLARE = "If the values are categories as they stand, give the column a categorical type."


class Encoded(NamedTuple):
    codes: Indices
    """Each row's position in `values`, or −1 where it is missing. Of any integer type."""
    values: list[Level]
    is_declared: bool
    """Whether the column's type lists the values, in an order of its own."""


def encode(series: "nw.Series[UserData]") -> Encoded:
    """Each library does this far more quickly than any common route."""
    native, library = series.to_native(), series.implementation
    if library.is_polars():
        declared = series.dtype == nw.Enum
        is_text = declared or series.dtype in (nw.String, nw.Categorical)
        values = native.dtype.categories if declared else native.drop_nulls().unique()
        if is_text:
            polars = library.to_native_namespace()
            codes = native.cast(polars.Enum(values.cast(polars.String))).to_physical()
        else:
            codes = native.replace_strict(
                values, range(len(values)), default=None, return_dtype=int
            )
        codes = codes.cast(int).fill_null(-1) if codes.null_count() else codes
        return _encoded(codes.to_numpy(), values.to_list(), declared)
    if library.is_pyarrow():
        declared = series.dtype == nw.Categorical
        array = (native if declared else native.dictionary_encode()).combine_chunks()
        codes = array.indices.cast("int64").fill_null(-1) if array.null_count else array.indices
        return _encoded(codes.to_numpy(), array.dictionary.to_pylist(), declared)
    if declared := series.dtype in (nw.Categorical, nw.Enum):
        codes, values = native.cat.codes, native.cat.categories
    else:
        codes, values = native.factorize()
    if library.is_cudf():  # which has no `tolist`, and marks a missing code with a null
        codes = codes.astype("int64").fillna(-1).to_numpy() if declared else codes.get()
        return _encoded(codes, values.to_arrow().to_pylist(), declared)
    return _encoded(np.asarray(codes), values.tolist(), declared)


def _encoded(codes: Indices, values: list[Level], is_declared: bool) -> Encoded:
    """Intervals and the like stand as their text, which can be saved."""
    if not set(map(type, values)) <= {str, int, float, bool}:
        values = [it if type(it) in (str, int, float, bool) else str(it) for it in values]
    return Encoded(codes, values, is_declared)


def check_text(levels: Sequence[Level], n_rows: int, where: str) -> None:
    """Refuse text that is more likely numbers, dates or identifiers than a category."""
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
    if len(texts) > max(0.9 * n_rows, 20):
        raise ValueError(
            f"{where} is text in which nearly every value differs, such as {texts[0]!r}. "
            f"If it is an identifier, drop it. {_DECLARE}"
        )


def check_spelling(known: Sequence[Level], new: Sequence[Level], where: str) -> None:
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
