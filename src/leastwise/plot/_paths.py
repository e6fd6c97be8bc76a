"""How a cross-validated model chose its penalty."""

from typing import Any

import numpy as np

from .._backends import Floats
from ._canvas import Axes, label, new_axes, pick_target
from ._weights import draw_weights, feature_names, final_estimator

_CHOSEN = {"color": "0.3", "linestyle": ":", "linewidth": 1.2}


def path(model: Any, *, target: int | None = None, ax: Axes = None) -> Axes:
    """Each coefficient against alpha, with a line at the alpha that was chosen.

    `model` is a fitted `RidgeCV`, `LassoCV` or `ElasticNetCV`, or a pipeline that ends in one.
    With `standardize=True`, each is times its column's standard deviation.
    """
    estimator = _cross_validated(model)
    if estimator.coef_path_ is None:
        raise ValueError("This model has too many targets to keep a path. Fit the one to draw.")
    coefs = estimator.coef_path_.reshape(-1, *estimator.coef_path_.shape[-2:])
    column = pick_target(target, len(coefs))
    alphas = np.atleast_2d(estimator.alphas_)
    alphas = alphas[_chosen_ratio(estimator) % len(alphas)]
    ax = new_axes() if ax is None else ax
    weights, y_label = coefs[column].T, "Coefficient"
    if estimator.standardize and hasattr(estimator, "_scale_"):
        weights, y_label = weights * estimator._scale_, "Standardised coefficient"
    draw_weights(ax, alphas, weights, feature_names(model, estimator), intercept=False)
    _mark(ax, alphas, np.broadcast_to(estimator.alpha_, len(coefs))[column], y_label)
    return ax


def cv(model: Any, *, target: int | None = None, ax: Axes = None) -> Axes:
    """The mean squared error over the folds against alpha, within a band of one standard error.

    `model` is as for `path`. With `alpha_per_target`, `target` picks one. A dashed line marks
    a lasso's `alpha_1se_`.
    """
    estimator = _cross_validated(model)
    errors, chosen, names = estimator.mse_path_, estimator.alpha_, [None]
    if np.ndim(chosen):
        column = pick_target(target, len(chosen))
        errors, chosen = errors[column], chosen[column]
    elif errors.ndim == 3:
        names = [f"l1_ratio = {ratio:g}" for ratio in estimator.l1_ratio]  # type: ignore[misc]
    curves = errors.reshape(-1, *errors.shape[-2:])
    grids = np.broadcast_to(estimator.alphas_, curves.shape[:2])
    ax = new_axes() if ax is None else ax
    for alphas, folds, name in zip(grids, curves, names, strict=True):
        mean, n_folds = folds.mean(axis=1), folds.shape[1]
        (line,) = ax.plot(alphas, mean, marker="o" if len(alphas) < 30 else None, label=name)
        if n_folds > 1:
            error = folds.std(axis=1, ddof=1) / np.sqrt(n_folds)
            ax.fill_between(alphas, mean - error, mean + error, color=line.get_color(), alpha=0.15)
    if len(names) > 1:
        ax.legend(frameon=False)
    _mark(ax, grids, chosen, "Mean squared error on held-out rows")
    if hasattr(estimator, "alpha_1se_"):
        ax.axvline(estimator.alpha_1se_, **_CHOSEN | {"linestyle": "--"})
        ax.set_title(f"{ax.get_title()}; one-standard-error alpha = {estimator.alpha_1se_:.3g}")
    return ax


def _cross_validated(model: Any) -> Any:
    if not hasattr(estimator := final_estimator(model), "coef_path_"):
        raise ValueError(
            f"This {type(estimator).__name__} has no path. "
            "Pass a fitted RidgeCV, LassoCV or ElasticNetCV."
        )
    return estimator


def _chosen_ratio(estimator: Any) -> int:
    ratios = np.atleast_1d(getattr(estimator, "l1_ratio", 1))
    return int(np.argmax(ratios == getattr(estimator, "l1_ratio_", 1)))


def _mark(ax: Axes, alphas: Floats, chosen: float, y_label: str) -> None:
    if alphas.all():
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=alphas[alphas > 0].min(initial=1))
        ax.set_xlim(left=0)
    ax.axvline(chosen, **_CHOSEN)
    ax.set_title(f"Chosen alpha = {chosen:.3g}")
    label(ax, "alpha", y_label)
