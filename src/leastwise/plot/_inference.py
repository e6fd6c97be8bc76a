"""How far a least-squares fit can be trusted."""

from collections import Counter
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.pipeline import Pipeline

from .._backends import Floats, Indices
from .._reports import Summary
from ._canvas import Axes, draw_points, label, new_axes, pick_target, shorten, use_signed_log
from ._predictions import LINE, predict_column
from ._weights import feature_names, final_estimator

_MOST_COEFFICIENTS = 30
_QUANTILES = 500


def coefficients(model: Any, *, target: int | None = None, ax: Axes = None) -> Axes:
    """Each coefficient but the intercept, with its confidence interval. Past 30, the largest by t.

    The levels of a category take turns with the other columns, so they cannot crowd them out.
    `model` is a fitted `LinearRegression`, a pipeline that ends in one, or a `Summary`, which
    can have any covariance and level.
    """
    found = model if isinstance(model, Summary | list) else _least_squares(model).summary()
    summaries = found if isinstance(found, list) else [found]
    summary = summaries[pick_target(target, len(summaries))]
    first = int(summary.has_intercept)
    names = [shorten(name) for name in summary.names[first:]]
    if isinstance(model, Pipeline):
        names = feature_names(model, model[-1])
    columns = [name.partition("=")[0] for name in summary.names[first:]]
    shown = _strongest(summary.t[first:], columns)
    coef, ends = summary.coef[first + shown], summary.conf_int[first + shown]
    known = summary.identified[first + shown]
    ax = new_axes(height=max(1.2 + 0.2 * len(shown), 3)) if ax is None else ax
    places = np.arange(len(shown))
    ax.hlines(places[known], *ends[known].T)
    ax.plot(coef[known], places[known], "o", markersize=4)
    ax.axvline(0, color="0.5", linewidth=0.8, zorder=1)
    marks = [summary.no_stderr[j] and f" ({summary.no_stderr[j]})" for j in first + shown]
    ax.set_yticks(
        places, [names[j] + mark for j, mark in zip(shown, marks, strict=True)], parse_math=False
    )
    ax.set_ylim(len(shown) - 0.5, -0.5)
    if known.any():
        use_signed_log(ax, "x", np.abs(coef[known]).max(), np.quantile(np.abs(coef[known]), 0.25))
    label(ax, f"Coefficient, with {100 * summary.level:g}% interval ({summary.cov})", "")
    if len(shown) < len(names):
        left_out = Counter(np.delete(columns, shown).tolist())
        counts = [f"{n:,} of {shorten(name)}" for name, n in left_out.most_common(3) if n > 1]
        title = f"The {len(shown)} of {len(names):,} with the largest |t|"
        ax.set_title(
            f"{title}\nLeft out: {', '.join(counts)}" if counts else title, parse_math=False
        )
    return ax


def _strongest(t: Floats, columns: list[str]) -> Indices:
    """Each column's strongest coefficient comes before any column's second, and so on."""
    seen, order = Counter[str](), np.argsort(-np.abs(t), kind="stable")
    turns = []
    for j in order:
        turns.append(seen[columns[j]])
        seen[columns[j]] += 1
    return np.sort(order[np.argsort(turns, kind="stable")[:_MOST_COEFFICIENTS]])


def diagnostics(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    target: int | None = None,
    ax: Any = None,
) -> Any:
    """Studentised residuals against the predictions, normal quantiles and leverage, on three axes.

    `model` is a `LinearRegression`, or a pipeline that ends in one, fitted to these rows.
    """
    rows = model[:-1].transform(X) if isinstance(model, Pipeline) and len(model) > 1 else X
    estimator = _least_squares(model)
    influence = estimator.influence(rows, y, sample_weight)
    studentized = influence.studentized.reshape(len(influence.leverage), -1)
    column = pick_target(target, studentized.shape[1])
    if not (shown := np.isfinite(studentized[:, column])).any():
        raise ValueError("The model fits these rows exactly, so there are no residuals to draw.")
    residuals = studentized[shown, column]
    ax = new_axes(3) if ax is None else ax
    if len(panels := np.ravel(ax)) != 3:
        raise ValueError(f"diagnostics draws on three axes, but ax has {len(panels)}.")
    for panel, x, name in (
        (panels[0], predict_column(estimator, rows, column), "Predicted"),
        (panels[2], influence.leverage, "Leverage"),
    ):
        draw_points(panel, x[shown], residuals)
        panel.axhline(0, linestyle="--", **LINE)
        label(panel, name, "Studentised residual")
    _draw_quantiles(panels[1], np.sort(residuals))
    return ax


def _draw_quantiles(ax: Axes, ordered: Any) -> None:
    """Of many rows, all in the tails and ever fewer towards the middle."""
    n_rows = len(ordered)
    ranks = np.geomspace(1, n_rows / 2 + 1, _QUANTILES).astype(int) - 1
    ranks = np.arange(n_rows) if n_rows <= 2 * _QUANTILES else np.union1d(ranks, n_rows - 1 - ranks)
    normal = ndtri((ranks + 0.5) / n_rows)
    draw_points(ax, normal, ordered[ranks])
    ax.plot(normal[[0, -1]], normal[[0, -1]], "--", **LINE)
    label(ax, "Normal quantile", "Studentised residual")


def _least_squares(model: Any) -> Any:
    if not hasattr(estimator := final_estimator(model), "summary"):
        raise ValueError(
            f"This {type(estimator).__name__} has no standard errors. "
            "Pass a LinearRegression without positive=True."
        )
    return estimator
