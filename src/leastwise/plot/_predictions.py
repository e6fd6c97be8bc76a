"""A model's predictions beside the data."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._backends import Floats
from .._data import Table, as_table, check_finite, check_same_rows, index_of
from .._scoring import mean_squared_error, r2_score
from ._canvas import Axes, draw_points, label, new_axes, pick_target, shorten

LINE = {"color": "C3", "linewidth": 1.8}


class _Target(NamedTuple):
    values: Floats
    column: int
    name: str


def actual_vs_predicted(
    model: Any, X: Any, y: Any, *, target: int | None = None, ax: Axes = None
) -> Axes:
    """Predictions against the truth, with the diagonal, R² and the mean squared error.

    `model` is any fitted regressor or pipeline. If it has several targets, `target` picks one.
    """
    actual = _read_target(X, y, target)
    predicted = predict_column(model, X, actual.column)
    ax = new_axes() if ax is None else ax
    draw_points(ax, actual.values, predicted)
    ends = [min(actual.values.min(), predicted.min()), max(actual.values.max(), predicted.max())]
    ax.plot(ends, ends, "--", **LINE)
    r2, mse = (score(actual.values, predicted) for score in (r2_score, mean_squared_error))
    ax.set_title(f"R² = {r2:.4f}    MSE = {mse:.4g}")
    label(ax, f"Actual {actual.name}", f"Predicted {actual.name}")
    return ax


def residuals(model: Any, X: Any, y: Any, *, target: int | None = None, ax: Axes = None) -> Axes:
    """Actual minus predicted, against predicted. The arguments are `actual_vs_predicted`'s."""
    actual = _read_target(X, y, target)
    predicted = predict_column(model, X, actual.column)
    ax = new_axes() if ax is None else ax
    draw_points(ax, predicted, actual.values - predicted)
    ax.axhline(0, linestyle="--", **LINE)
    label(ax, f"Predicted {actual.name}", "Actual − predicted")
    return ax


def fit_line(model: Any, X: Any, y: Any, *, target: int | None = None, ax: Axes = None) -> Axes:
    """The points of a one-column X, and the line or curve that `model` fits to them.

    For a curve, pass a pipeline that expands the column, such as one with `PolynomialFeatures`.
    """
    actual, feature = _read_target(X, y, target), as_table(X, "X")
    if feature.flat or feature.n_columns != 1:
        found = "one dimension" if feature.flat else f"{feature.n_columns} columns"
        raise ValueError(
            f"fit_line needs an X of shape (rows, 1), but X has {found}. "
            "For several features, use actual_vs_predicted."
        )
    check_finite(feature)
    x = _column(feature, 0)
    grid = np.linspace(x.min(), x.max(), 300)
    curve = predict_column(model, _like(X, feature, grid), actual.column)
    ax = new_axes() if ax is None else ax
    draw_points(ax, x, actual.values)
    ax.plot(grid, curve, **LINE)
    label(ax, shorten(feature.names[0]) if feature.names else "x", actual.name)
    return ax


def _read_target(X: Any, y: Any, target: int | None) -> _Target:
    """X may hold text for a pipeline to encode, so only its rows are looked at."""
    table = as_table(y, "y")
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    check_same_rows([("X", n_rows, index_of(X)), ("y", table.n_rows, table.index)])
    check_finite(table)
    column = pick_target(target, table.n_columns)
    name = table.names[column] if table.names else getattr(y, "name", None)
    return _Target(_column(table, column), column, shorten(name or "y"))


def predict_column(model: Any, X: Any, column: int) -> Floats:
    return _column(as_table(model.predict(X), "The predictions"), column)


def _column(table: Table, column: int) -> Floats:
    return table.host_rows(slice(0, table.n_rows))[:, column]


def _like(X: Any, feature: Table, values: Floats) -> Any:
    """`values` as the one column of a frame or array like X, which is what a pipeline expects."""
    if feature.names is None:
        return feature.home.asarray(values[:, None])
    library = nw.get_native_namespace(nw.from_native(X))
    return nw.from_dict({feature.names[0]: values}, backend=library).to_native()
