"""How an iterative solver got to its answer."""

from typing import Any

import numpy as np

from .._backends import Floats
from .._models import SGDRegressor
from ._canvas import Axes, label, new_axes, pick_target
from ._weights import draw_weights, feature_names, final_estimator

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
    estimator = final_estimator(model)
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
        names = feature_names(model, estimator)
        draw_weights(panels[1], path.iteration[rows], weights[rows], names, estimator.fit_intercept)
        label(panels[1], step, "Weight")
    for panel in panels[:2]:
        panel.locator_params(axis="x", integer=True)
    return ax


def _draw_loss(ax: Axes, steps: Any, loss: Floats) -> None:
    ax.plot(steps, loss, marker="o" if len(steps) < 20 else None)
    if loss.max() > 30 * loss.min() > 0:
        ax.set_yscale("log")
