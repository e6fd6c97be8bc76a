"""How an iterative solver got to its answer."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._backends import Floats
from .._models import SGDRegressor
from ._canvas import Axes, label, new_axes, pick_target, shorten

# The usual cycle, with a dark green for its grey, which is for the unnamed weights.
_COLOURS = ["C0", "C1", "C2", "C3", "C4", "C5", "C6", "darkgreen", "C8", "C9"]
_MOST_STEPS = 500


def history(model: Any, *, target: int | None = None, ax: Any = None) -> Any:
    """The loss, and each weight, against the step.

    Parameters
    ----------
    model : fitted GDRegressor or SGDRegressor, or a pipeline that ends in one
    target : int, optional
        Whose weights to show, if there are several targets. The loss is their mean.
    ax : pair of Axes, optional
        For the loss and for the weights. A single Axes gets the loss alone.

    Returns
    -------
    The pair of Axes, or the single one.
    """
    estimator = model[-1] if isinstance(model, Pipeline) else model
    if (path := getattr(estimator, "history_", None)) is None:
        raise ValueError(
            f"This {type(estimator).__name__} has no history_. "
            "Pass a fitted GDRegressor or SGDRegressor."
        )
    weights = np.concat([path.coef, path.intercept[..., None]], axis=-1)
    weights = weights.reshape(len(weights), -1, weights.shape[-1])
    weights = weights[:, pick_target(target, weights.shape[1])]
    ax = new_axes(2) if ax is None else ax
    panels = np.ravel(ax)
    step = "Epoch" if isinstance(estimator, SGDRegressor) else "Step"

    # Most of the change is early, so the rows that are drawn lie closer there.
    rows = np.unique(np.linspace(0, 1, _MOST_STEPS) ** 2 * (len(weights) - 1) // 1).astype(int)
    _draw_loss(panels[0], path.iteration[rows], path.loss[rows])
    label(panels[0], step, "Mean squared error")
    if len(panels) > 1:
        names = _feature_names(model, estimator)
        _draw_weights(
            panels[1], path.iteration[rows], weights[rows], names, estimator.fit_intercept
        )
        label(panels[1], step, "Weight")
    for panel in panels[:2]:
        panel.locator_params(axis="x", integer=True)
    return ax


def _feature_names(model: Any, estimator: Any) -> list[str]:
    numbered = [f"x{j}" for j in range(estimator.coef_.shape[-1])]
    names = getattr(estimator, "coef_names_", numbered)
    if isinstance(model, Pipeline) and len(model) > 1:
        with suppress(AttributeError):  # a step that cannot name its output
            names = model[:-1].get_feature_names_out()
    # Shortened names may look alike, so those get their column's number.
    return [
        name if shorten(name) == name else f"{j}: {shorten(name)}" for j, name in enumerate(names)
    ]


def _draw_loss(ax: Axes, steps: Any, loss: Floats) -> None:
    ax.plot(steps, loss, marker="o" if len(steps) < 20 else None)
    if loss.max() > 30 * loss.min() > 0:
        ax.set_yscale("log")


def _draw_weights(ax: Axes, steps: Any, weights: Floats, names: list[str], intercept: bool) -> None:
    """The largest weights get a colour and a name, and the others are grey."""
    sizes = np.abs(weights[-1])
    largest_first = np.argsort(-sizes[:-1], kind="stable")
    named, others = np.sort(largest_first[: len(_COLOURS)]), largest_first[len(_COLOURS) :]
    lines = [
        ax.plot(steps, weights[:, j], color=c)[0] for j, c in zip(named, _COLOURS, strict=False)
    ]
    entries = [names[j] for j in named]
    if intercept:
        lines += ax.plot(steps, weights[:, -1], "k--")
        entries.append("intercept")
    if len(others):
        # One line, broken by NaN, draws far faster than one for each weight.
        broken = np.pad(weights[:, others], [(0, 1), (0, 0)], constant_values=np.nan)
        along = np.tile(np.r_[steps, np.nan], len(others))
        lines += ax.plot(along, broken.T.ravel(), color="0.75", linewidth=0.6, zorder=1)
        entries.append(f"{len(others)} smaller")
    widest, typical = np.abs(weights).max(), np.median(sizes[:-1])
    if widest > 30 * typical > 1e-9 * widest:
        first, last = np.floor(np.log10([typical, widest]))
        ax.set_yscale("symlog", linthresh=10**first)
        decades = 10 ** np.arange(first, last + 1)
        ticks, (low, high) = np.r_[-decades[::-1], 0, decades], ax.get_ylim()
        ax.set_yticks(ticks[(low <= ticks) & (ticks <= high)])
    legend = ax.legend(lines, entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
