"""A table of text with a title and notes, in each format. Nothing in a cell acts as markup."""

import re
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from .numbers import aligned

# As wide as a digit, and not collapsed as a plain space is.
_FIGURE_SPACE = "\u2007"
_LATEX = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "²": r"\textsuperscript{2}",
}


class Grid(NamedTuple):
    title: str
    head: Sequence[str]
    sections: Sequence[Sequence[Sequence[str]]]
    """Of rows. A row is a name and then numbers."""
    notes: Sequence[str]

    def as_text(self) -> str:
        sections = [[self.head], *self._aligned(" ")]
        columns = zip(*(row for rows in sections for row in rows), strict=True)
        first, *widths = (max(map(len, column)) for column in columns)
        head, *parts = (
            "\n".join(
                "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
                for name, *cells in rows
            )
            for rows in sections
        )
        body = head + "\n" + "\n\n".join(parts)
        return "\n\n".join(filter(None, [self.title, body.rstrip(), "\n".join(self.notes)]))

    def as_html(self) -> str:
        head, bodies = "".join(f"<th>{escape(cell)}</th>" for cell in self.head), ""
        for rows in self._aligned(_FIGURE_SPACE):
            bodies += "<tbody>"
            for name, *cells in rows:
                numbers = "".join(f'<td style="text-align:right">{escape(it)}</td>' for it in cells)
                bodies += f'<tr><th style="text-align:left">{escape(name)}</th>{numbers}</tr>'
            bodies += "</tbody>"
        # These classes keep a notebook from reading a $ in a name as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(self.title)}</p>'
            f"<table><thead><tr>{head}</tr></thead>{bodies}</table>"
            f"<p>{'<br>'.join(map(escape, self.notes))}</p></div>"
        )

    def as_markdown(self) -> str:
        def text(cell: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|$&~#!])", r"\\\1", cell)

        rows = [self.head, *(row for rows in self.sections for row in rows)]
        lines = ["| " + " | ".join(map(text, row)) + " |" for row in rows]
        lines.insert(1, "|:--|" + "--:|" * (len(self.head) - 1))
        return "\n\n".join(
            filter(None, [text(self.title), "\n".join(lines), *map(text, self.notes)])
        )

    def as_latex(self) -> str:
        def text(cell: str) -> str:
            return "".join(_LATEX.get(char, char) for char in cell)

        lines, width = (
            [rf"\begin{{tabular}}{{l{'r' * (len(self.head) - 1)}}}", r"\hline"],
            len(self.head),
        )
        for rows in ([self.head], *self.sections):
            lines += [*(" & ".join(map(text, row)) + r" \\" for row in rows), r"\hline"]
        lines += [
            rf"\multicolumn{{{width}}}{{l}}{{\footnotesize {text(it)}}} \\" for it in self.notes
        ]
        return "\n".join([*lines, r"\end{tabular}"])

    def _aligned(self, space: str) -> list[list[Sequence[str]]]:
        """The first section's columns are aligned on the decimal point."""
        sections = [list(rows) for rows in self.sections]
        if sections[0]:
            names, *columns = zip(*sections[0], strict=True)
            sections[0] = list(zip(names, *(aligned(it, space) for it in columns), strict=True))
        return sections
