"""Numbers and names as a report prints them."""

import math
from collections.abc import Sequence


def number(value: float, digits: int = 4) -> str:
    """To this many significant digits. Only the very large and very small get an exponent."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else f"{value}"
    if value == 0:
        return "0"
    exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])
    if not -6 <= exponent < 12:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(digits - 1 - exponent, 0)}f}"


def fixed(value: float, decimals: int) -> str:
    return f"{value:,.{decimals}f}" if abs(value) < 1e9 else number(value)


def p_value(p: float) -> str:
    return "" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def p_equals(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def aligned(cells: Sequence[str], space: str = " ") -> list[str]:
    """Padded on the right, so that aligning them right aligns their decimal points."""
    tails = [len(cell) - _point(cell) for cell in cells]
    return [
        cell and cell + space * (max(tails) - tail) for cell, tail in zip(cells, tails, strict=True)
    ]


def _point(cell: str) -> int:
    return cell.index(".") if "." in cell else len(cell.rstrip("*)"))


def printable(name: object) -> str:
    """A line break or a terminal's escape code in a name must not act."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(name))
