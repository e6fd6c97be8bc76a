"""Several fits side by side."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import narwhals.stable.v2 as nw

from .._data import UserData
from .grid import Grid
from .numbers import number, printable
from .summary import Summary
from .tables import describe_errors

_STARS = (0.05, 0.01, 0.001)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `table` returns. It prints as text, and shows as HTML in a notebook."""

    _grid: Grid

    def to_html(self) -> str:
        """A `div` that holds the table."""
        return self._grid.as_html()

    def to_markdown(self) -> str:
        """A pipe table, and then its notes."""
        return self._grid.as_markdown()

    def to_latex(self) -> str:
        """A `tabular` that needs no package."""
        return self._grid.as_latex()

    def to_frame(self, library: UserData = "pandas") -> UserData:
        """The cells as text, in "pandas" (indexed by name), "polars" or "pyarrow"."""
        cells = zip(*(row for rows in self._grid.sections for row in rows), strict=True)
        key, titles = "name", self._grid.head[1:]
        while key in titles:
            key += "_"
        columns = dict(zip([key, *titles], map(list, cells), strict=True))
        return nw.maybe_set_index(nw.from_dict(columns, backend=library), key).to_native()

    def __repr__(self) -> str:
        return self._grid.as_text()

    _repr_html_ = to_html


def table(summaries: Sequence[Summary] | Mapping[str, Summary]) -> Comparison:
    """Fits side by side, with standard errors in brackets. A mapping gives each column's title.

    Examples
    --------
    >>> import leastwise as lw
    >>> model = lw.LinearRegression().fit([[0], [1], [2], [3]], [1, 3, 3, 5])
    >>> lw.table({"Line": model.summary()}).to_frame().loc["x0", "Line"]
    '1.200'
    """
    if isinstance(summaries, Summary):
        summaries = [summaries]
    if not isinstance(summaries, Mapping):
        summaries = {f"({number})": it for number, it in enumerate(summaries, 1)}
    fits = list(summaries.values())
    if not fits or not all(isinstance(fit, Summary) for fit in fits):
        raise TypeError("table takes one or more summaries, as `ols` and `model.summary()` give.")
    titles, errors = list(map(printable, summaries)), dict[str, list[str]]()
    for title, fit in zip(titles, fits, strict=True):
        errors.setdefault(describe_errors(fit), []).append(title)
    notes = [f"{', '.join(own)}: {printable(kind)}." for kind, own in errors.items()]
    notes.append(", ".join(f"{'*' * n} p < {level}" for n, level in enumerate(_STARS, 1)) + ".")
    return Comparison(
        Grid("", ["", *titles], [list(_estimates(fits)), list(_statistics(fits))], notes)
    )


def _estimates(fits: list[Summary]) -> Iterator[list[str]]:
    # A column may be named "intercept" too.
    places = [
        {(name, fit.has_intercept and not j): j for j, name in enumerate(fit.names)} for fit in fits
    ]
    for key in dict.fromkeys(key for own in places for key in own):
        cells = [
            _estimate(fit, own[key]) if key in own else ("", "")
            for fit, own in zip(fits, places, strict=True)
        ]
        yield [printable(key[0]), *(coef for coef, _ in cells)]
        yield ["", *(stderr for _, stderr in cells)]


def _estimate(fit: Summary, j: int) -> tuple[str, str]:
    if not fit.identified[j]:
        return "not identified", ""
    stars = "*" * sum(bool(fit.p[j] < level) for level in _STARS)
    return number(fit.coef[j]) + stars, f"({number(fit.stderr[j]) or 'no test'})"


def _statistics(fits: list[Summary]) -> Iterator[list[str]]:
    def ratio(value: float) -> str:
        return "" if math.isnan(value) else f"{value:.3f}"

    rows: dict[str, Callable[[Summary], str]] = {"Target": lambda fit: printable(fit.target or "")}
    for name in dict.fromkeys(name for fit in fits for name in fit.effects):
        rows[printable(f"Effects: {name}")] = lambda fit, name=name: (
            "yes" if name in fit.effects else "no"
        )  # type: ignore[misc]
    rows["Rows"] = lambda fit: f"{fit.n_rows:,}"
    rows["R²"] = lambda fit: ratio(fit.r2)
    rows["Within R²"] = lambda fit: ratio(fit.r2_within)
    rows["First-stage F"] = lambda fit: ", ".join(map(number, fit.first_stage_f.values()))
    for name, cell in rows.items():
        if any(cells := list(map(cell, fits))):
            yield [name, *cells]
