"""Axes, labels and clouds of points. matplotlib is imported only when something is drawn."""

from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._backends import Floats

Axes: TypeAlias = Any

# Past this, points hide each other, and their density says more.
_MOST_POINTS = 3000
_BINS = 150
_LONGEST_NAME = 32


def new_axes(n_panels: int = 1, height: float = 4.4, stacked: bool = False) -> Axes:
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            'Plots need matplotlib. Run `pip install matplotlib`, or `pip install ".[plot]"` '
            "in a clone of leastwise."
        ) from error
    if stacked:
        return plt.subplots(n_panels, figsize=(8, height), layout="constrained")[1]
    return plt.subplots(1, n_panels, figsize=(1.4 + 5 * n_panels, height), layout="constrained")[1]


def label(ax: Axes, x: str, y: str) -> None:
    """Names are the user's text, so a `$` must not start a formula."""
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)


def use_signed_log(ax: Axes, axis: str, widest: float, typical: float) -> None:
    """If a few values would flatten all the others."""
    if not widest > 30 * typical > 1e-9 * widest:
        return
    first, last = np.floor(np.log10([typical, widest]))
    getattr(ax, f"set_{axis}scale")("symlog", linthresh=10**first)
    decades = 10 ** np.arange(first, last + 1)
    ticks, (low, high) = np.r_[-decades[::-1], 0, decades], getattr(ax, f"get_{axis}lim")()
    getattr(ax, f"set_{axis}ticks")(ticks[(low <= ticks) & (ticks <= high)])


def shorten(name: object) -> str:
    text, half = str(name), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


def pick_target(target: int | None, n_targets: int) -> int:
    if target is None and n_targets == 1:
        return 0
    if not (isinstance(target, Integral) and 0 <= int(target) < n_targets):
        raise ValueError(
            f"The model has {n_targets} target(s): pass target= a number from 0 to {n_targets - 1}."
        )
    return int(target)


def draw_points(ax: Axes, x: Floats, y: Floats) -> None:
    """Every row shows: as a point or, among many, in a cell of a density map."""
    if len(x) <= _MOST_POINTS:
        ax.scatter(x, y, s=np.clip(300 / len(x) ** 0.5, 8, 70), alpha=0.6, linewidths=0)
        return
    from matplotlib.colors import LinearSegmentedColormap, LogNorm

    (columns, x_edges), (rows, y_edges) = _bin(x), _bin(y)
    counts = np.bincount(rows * _BINS + columns, minlength=_BINS**2).reshape(_BINS, _BINS)
    # The palest colour is still plain on white, so that a lone outlier is seen.
    colours = LinearSegmentedColormap.from_list("rows", ["#8fbfe0", "#1f77b4", "#061f47"])
    norm = LogNorm(1, max(counts.max(), 10))
    mesh = ax.pcolormesh(x_edges, y_edges, counts, cmap=colours, norm=norm, rasterized=True)
    mesh.sticky_edges.x[:] = mesh.sticky_edges.y[:] = []  # leave margins, as points do
    ax.autoscale_view()
    ax.figure.colorbar(mesh, ax=ax, label="Rows")


def _bin(values: Floats) -> tuple[NDArray[np.int32], Floats]:
    """Each value's bin, and the bins' edges. `histogram2d` is ten times slower."""
    low, high = values.min(), values.max()
    if low == high:
        low, high = low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2
    bins = ((values - low) * (_BINS / (high - low))).astype(np.int32)
    return np.minimum(bins, _BINS - 1, out=bins), np.linspace(low, high, _BINS + 1)
