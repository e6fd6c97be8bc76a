"""A summary as text and as HTML."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from .summary import Summary


_FOOTNOTES = {
    "not identified": "* Not identified: constant or collinear, so other values fit equally well.",
    "exact fit": "† No test: the fit is exact, so the residuals are only rounding.",
    "one row": "† No test: it depends on a single row, which cannot show its own variance.",
    "one cluster": "† No test: it depends on a single cluster, which cannot show its own variance.",
    "rounding": "‡ No test: its robust variance is 0 to within rounding.",
}


def as_text(summary: "Summary") -> str:
    rows = _cells(summary)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for name, *cells in rows
    ]
    return "\n".join([_title(summary), "", *lines, "", *_notes(summary)])


def as_html(summary: "Summary") -> str:
    head, *body = ([escape(cell) for cell in row] for row in _cells(summary))
    header = "".join(f"<th>{cell}</th>" for cell in head)
    rows = "".join(
        f'<tr><th style="text-align:left">{name}</th><td>{"</td><td>".join(cells)}</td></tr>'
        for name, *cells in body
    )
    # These classes keep a notebook from reading a $ in a name as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(_title(summary))}</p>'
        f"<table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>"
        f"<p>{'<br>'.join(map(escape, _notes(summary)))}</p></div>"
    )


def _printable(name: str) -> str:
    """A line break or a terminal's escape code in a name must not act."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in name)


def _title(summary: "Summary") -> str:
    groups = " and ".join(f"{count:,}" for count in summary.n_groups)
    errors = {
        "classical": "classical standard errors",
        "cluster": f"standard errors clustered on {groups} groups",
    }.get(summary.cov, f"robust standard errors ({summary.cov})")
    target = "" if summary.target is None else f" for {_printable(summary.target)}"
    return f"Least squares{target} on {summary.n_rows:,} rows, with {errors}"


def _cells(s: "Summary") -> list[list[str]]:
    tail = 50 * (1 - s.level)
    rows = [["", "coef", "stderr", "t", "p", f"{tail:.4g}%", f"{100 - tail:.6g}%", "VIF"]]
    for j, name in enumerate(s.names):
        numbers = (s.coef[j], s.stderr[j], s.t[j], s.p[j], *s.conf_int[j], s.vif[j])
        styles = (".6g", ".4g", ".4g", ".3g", ".5g", ".5g", ".3g")
        cells = ["" if np.isnan(n) else format(n, f) for n, f in zip(numbers, styles, strict=True)]
        mark = _FOOTNOTES.get(s.no_stderr[j], "")[:1]
        rows.append([f"{_printable(name)} {mark}" if mark else _printable(name), *cells])
    return rows


def _notes(s: "Summary") -> list[str]:
    about = "" if s.centred else "Uncentred "
    f_test = f"{about}F({s.df_model}, {s.df_tests:,})"
    f_test += " is not defined" if np.isnan(s.f) else f" = {s.f:.5g}, p = {s.f_p:.3g}"
    notes = [
        f"{about}R² = {s.r2:.6g}, adjusted {s.adj_r2:.6g}. {f_test}.",
        f"Residual standard deviation {s.residual_sd:.6g}, on {s.df_resid:,} degrees of freedom.",
        f"Log-likelihood {s.log_likelihood:.2f}, AIC {s.aic:.2f}, BIC {s.bic:.2f}.",
    ]
    if s.n_dropped:
        notes.append(f"{s.n_dropped:,} row(s) with a missing value were left out.")
    if s.references:
        notes.append(f"Reference levels: {', '.join(map(_printable, s.references))}.")
    notes += [note for reason, note in _FOOTNOTES.items() if reason in s.no_stderr]
    if s.repaired:
        notes.append("The two-way covariance had negative eigenvalues, which were raised to 0.")
    return notes
