"""Many coefficients, each as a named line."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._backends import Floats
from ._canvas import Axes, shorten, use_signed_log

# The usual cycle, with a dark green for its grey, which is for the unnamed weights.
_COLOURS = ["C0", "C1", "C2", "C3", "C4", "C5", "C6", "darkgreen", "C8", "C9"]
_MOST_GREY_LINES = 2000


def final_estimator(model: Any) -> Any:
    return model[-1] if isinstance(model, Pipeline) else model


def feature_names(model: Any, estimator: Any) -> list[str]:
    numbered = [f"x{j}" for j in range(estimator.coef_.shape[-1])]
    names = getattr(estimator, "coef_names_", numbered)
    if isinstance(model, Pipeline) and len(model) > 1:
        with suppress(AttributeError):  # a step that cannot name its output
            names = model[:-1].get_feature_names_out()
    # Shortened names may look alike, so those get their column's number.
    return [
        name if shorten(name) == name else f"{j}: {shorten(name)}" for j, name in enumerate(names)
    ]


def draw_weights(ax: Axes, steps: Any, weights: Floats, names: list[str], intercept: bool) -> None:
    """The largest at the end get a colour and a name, and the rest grey. An intercept is last."""
    sizes = np.abs(weights[-1, : len(names)])
    largest_first = np.argsort(-sizes, kind="stable")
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
        drawn = others[:_MOST_GREY_LINES]
        broken = np.pad(weights[:, drawn], [(0, 1), (0, 0)], constant_values=np.nan)
        along = np.tile(np.r_[steps, np.nan], len(drawn))
        lines += ax.plot(along, broken.T.ravel(), color="0.75", linewidth=0.6, zorder=1)
        entries.append(f"{len(others)} smaller")
    use_signed_log(ax, "y", np.abs(weights).max(), np.median(sizes))
    legend = ax.legend(lines, entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
