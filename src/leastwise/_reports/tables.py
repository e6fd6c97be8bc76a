"""One summary as a table."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .grid import Grid
from .numbers import fixed, number, p_equals, p_value, printable

if TYPE_CHECKING:
    from .summary import Summary

FOOTNOTES = {
    "not identified": "* Not identified: constant or collinear, so other values fit equally well.",
    "exact fit": "† No test: the fit is exact, so the residuals are only rounding.",
    "one row": "† No test: it depends on a single row, which cannot show its own variance.",
    "one cluster": "† No test: it depends on a single cluster, which cannot show its own variance.",
    "rounding": "‡ No test: its robust variance is 0 to within rounding.",
}


def summary_grid(s: "Summary") -> Grid:
    method = "Two-stage least squares" if s.instruments else "Least squares"
    target = "" if s.target is None else f" for {s.target}"
    title = f"{method}{target} on {s.n_rows:,} rows, with {describe_errors(s)}"
    tail, rows = 50 * (1 - s.level), []
    head = ["", "coef", "stderr", "t", "p", f"{tail:.4g}%", f"{100 - tail:.6g}%", "VIF"]
    for j, name in enumerate(s.names):
        mark = FOOTNOTES.get(s.no_stderr[j], "")[:1]
        tests = [number(s.coef[j], 5), number(s.stderr[j]), fixed(s.t[j], 2), p_value(s.p[j])]
        rows.append(
            [
                printable(f"{name} {mark}" if mark else name),
                *tests,
                *map(number, s.conf_int[j]),
                fixed(s.vif[j], 1),
            ]
        )
    return Grid(printable(title), head, [rows], list(map(printable, _notes(s))))


def describe_errors(s: "Summary") -> str:
    names = [*s.group_names, None, None]
    if s.cov == "cluster":
        groups = [
            f"{name} ({n:,} groups)" if name else f"{n:,} groups"
            for n, name in zip(s.n_groups, names, strict=False)
        ]
        return f"standard errors clustered on {' and '.join(groups)}"
    if s.cov == "HAC" and s.n_groups:
        counts = f"{s.n_groups[0]:,} periods, {s.lags} lags"
        return f"Driscoll-Kraay standard errors over {names[0] or 'time'} ({counts})"
    if s.cov == "HAC":
        return f"Newey-West standard errors ({s.lags} lags)"
    return (
        "classical standard errors" if s.cov == "classical" else f"robust standard errors ({s.cov})"
    )


def _notes(s: "Summary") -> Iterator[str]:
    about = "" if s.centred else "Uncentred "
    within = f", within {s.r2_within:.4f}" if s.effects else ""
    f_test = f"{about}F({s.df_model}, {s.df_tests:,})"
    f_test += " is not defined" if math.isnan(s.f) else f" = {number(s.f)}, {p_equals(s.f_p)}"
    yield f"{about}R² = {s.r2:.4f}, adjusted {s.adj_r2:.4f}{within}. {f_test}."
    spread = number(s.residual_sd)
    yield f"Residual standard deviation {spread}, on {s.df_resid:,} degrees of freedom."
    if s.instruments:
        yield f"Instruments: {', '.join(s.instruments)}."
        stages = [f"{name} {number(f)}" for name, f in s.first_stage_f.items()]
        yield f"First-stage F (classical): {', '.join(stages)}."
        if not math.isnan(s.sargan):
            yield f"Sargan's statistic {number(s.sargan)}, {p_equals(s.sargan_p)}."
    else:
        yield f"Log-likelihood {s.log_likelihood:,.2f}, AIC {s.aic:,.2f}, BIC {s.bic:,.2f}."
    if s.effects:
        yield f"Effects: {', '.join(f'{name} ({n:,} levels)' for name, n in s.effects.items())}."
    if s.n_singletons:
        yield f"{s.n_singletons:,} singleton row(s), which their own effects fit, were left out."
    if s.n_dropped:
        yield f"{s.n_dropped:,} row(s) with a missing value were left out."
    if s.references:
        yield f"Reference levels: {', '.join(s.references)}."
    yield from (note for reason, note in FOOTNOTES.items() if reason in s.no_stderr)
    if s.repaired:
        yield "The two-way covariance had negative eigenvalues, which were raised to 0."
