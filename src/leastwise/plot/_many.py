"""The coefficients of many fits."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from .._backends import Floats, Indices
from .._data import Labels, as_objects, check_has_columns
from .._many import Fits, RollingFits
from .._models.checks import check_level
from ._canvas import Axes, label, new_axes, pick_target, shorten

_MOST_PANELS, _MOST_NAMED_GROUPS, _MOST_LINES = 8, 30, 6
# A longer line keeps only the extremes of this many stretches, which looks the same.
_MOST_STRETCHES = 1500


def fits(
    fits: Fits,
    *,
    features: Sequence[str] | None = None,
    groups: Sequence[object] | None = None,
    level: float = 0.95,
    target: int | None = None,
    ax: Axes = None,
) -> Axes:
    """Each coefficient with its interval, on axes of its own: over the windows, or across groups.

    `features` are among `fits.names` and "intercept", and by default the first 8 features.
    Windows that restart in groups get a line for each of `groups`, by default the first 6.
    """
    if not isinstance(fits, Fits):
        raise TypeError(f"Pass what fit_groups or fit_rolling gave, not a {type(fits).__name__}.")
    names, level = ["intercept", *fits.names], check_level(level)
    if features is None:
        shown = fits.names[:_MOST_PANELS] or names
    else:
        shown = [features] if isinstance(features, str) else list(features)
    check_has_columns("The record", names, shown)
    n_fits, k = len(fits), fits.r2.size // len(fits)
    target, (lines, n_lines) = pick_target(target, k), _lines(fits, groups)
    degrees, places = np.unique(np.round(fits.df_resid, 2), return_inverse=True)
    quantiles = -stdtrit(degrees, (1 - level) / 2)[places]

    ax = new_axes(len(shown), height=1 + 2 * len(shown), stacked=True) if ax is None else ax
    if len(panels := np.ravel(ax)) != len(shown):
        raise ValueError(f"This draws on {len(shown)} axes, but ax has {len(panels)}.")
    for panel, name in zip(panels, shown, strict=True):
        if name in fits.names:
            pair = fits.coef[..., fits.names.index(name)], fits.stderr[..., fits.names.index(name)]
        else:
            pair = fits.intercept, fits.intercept_stderr
        coef, stderr = (it.reshape(n_fits, k)[:, target] for it in pair)
        for rows in lines.values():
            if isinstance(fits, RollingFits):
                _draw_windows(panel, fits.labels, rows, coef, quantiles * stderr)
            else:
                _draw_groups(panel, fits.labels[rows], coef[rows], (quantiles * stderr)[rows])
        panel.axhline(0, color="0.5", linewidth=0.8, zorder=1)
        label(panel, "", shorten(name))
    notes = [f"Coefficients, with {100 * level:g}% intervals"]
    if features is None and len(shown) < len(fits.names):
        notes.append(f"the first {len(shown)} of {len(fits.names):,} features")
    if groups is None and len(lines) < n_lines:
        notes.append(f"the first {len(lines)} of {n_lines:,} groups")
    panels[0].set_title(";\n".join(notes))
    is_rolling = isinstance(fits, RollingFits)
    panels[-1].set_xlabel("End of the window" if is_rolling else "Groups, by their coefficient")
    if is_rolling and list(lines) != [None]:
        legend = panels[0].legend(panels[0].lines[: len(lines)], list(map(shorten, lines)))
        for text in legend.get_texts():
            text.set_parse_math(False)
    return ax


def _lines(fits: Fits, wanted: Sequence[object] | None) -> tuple[dict[object, Indices], int]:
    """The fits of each line that is drawn, and how many lines there are to choose from."""
    grouping = fits._groups if isinstance(fits, RollingFits) else None
    if grouping is None and wanted is None:
        return {None: np.arange(len(fits))}, 1
    if grouping is None and isinstance(fits, RollingFits):
        raise ValueError("These windows were not fitted by group.")
    labels = as_objects(fits.labels if grouping is None else grouping.labels)
    codes = {it: code for code, it in enumerate(labels)}
    wanted = [wanted] if isinstance(wanted, str) else wanted
    if unknown := [it for it in wanted or () if it not in codes]:
        raise ValueError(f"There is no group {unknown[0]!r}.")
    chosen = wanted or labels[:_MOST_LINES]
    if grouping is None:
        return {None: np.array([codes[it] for it in chosen])}, 1
    return {it: np.flatnonzero(grouping.codes == codes[it]) for it in chosen}, len(labels)


def _draw_windows(ax: Axes, labels: Labels, rows: Indices, coef: Floats, margin: Floats) -> None:
    x = labels[rows] if labels.dtype.kind in "iufM" else rows
    x, coef, low, high = _thinned(x, coef[rows], margin[rows])
    (line,) = ax.plot(x, coef, linewidth=1)
    ax.fill_between(x, low, high, color=line.get_color(), alpha=0.25, linewidth=0)


def _draw_groups(ax: Axes, labels: Labels, coef: Floats, margin: Floats) -> None:
    order = np.argsort(coef)[: np.count_nonzero(np.isfinite(coef))]
    x, coef, low, high = _thinned(np.arange(len(order)), coef[order], margin[order])
    are_few = len(order) <= _MOST_NAMED_GROUPS
    ax.vlines(x, low, high, alpha=1 if are_few else 0.25)
    ax.plot(x, coef, "o", markersize=4 if are_few else 1)
    if are_few:
        names = [shorten(it) for it in as_objects(labels[order])]
        ax.set_xticks(x, names, rotation=90 * (sum(map(len, names)) > 50), parse_math=False)


def _thinned(x: Labels, coef: Floats, margin: Floats) -> tuple[Labels, Floats, Floats, Floats]:
    """The coefficients and the ends of their intervals."""
    if len(x) <= 2 * _MOST_STRETCHES:
        return x, coef, coef - margin, coef + margin
    starts = np.arange(_MOST_STRETCHES) * len(x) // _MOST_STRETCHES
    extremes = np.column_stack([np.fmin.reduceat(coef, starts), np.fmax.reduceat(coef, starts)])
    low, high = np.fmin.reduceat(coef - margin, starts), np.fmax.reduceat(coef + margin, starts)
    return x[starts].repeat(2), extremes.ravel(), low.repeat(2), high.repeat(2)
