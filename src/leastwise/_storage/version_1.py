"""Upgrade the content of a version 1 file, in which a category's first level had no feature."""

import numpy as np

from .._backends import Flags, Floats
from .._data import Column, spans
from .records import Stored


def upgrade_version_1(content: Stored) -> Stored:
    return _model(content) if "model" in content else _digest(content)


class _Levels:
    """Puts each category's first level back into the arrays of a layout."""

    def __init__(self, layout: Stored) -> None:
        columns = tuple(Column(**column) for column in layout["columns"] or ())
        self.categories = [
            own for it, own in zip(columns, spans(columns), strict=True) if it.levels
        ]
        self.layout = layout | {"n_features": layout["n_features"] + len(self.categories)}
        self.had_feature: Flags = np.ones(self.layout["n_features"], bool)
        self.had_feature[[levels.start for levels in self.categories]] = False
        self.names = [name for column in columns for name in column.feature_names]

    def with_zeros(self, values: Floats) -> Floats:
        """Along the last axis."""
        whole = np.zeros((*values.shape[:-1], len(self.had_feature)))
        whole[..., self.had_feature] = values
        return whole

    def adding_up_to(self, total: float, values: Floats) -> Floats:
        whole = self.with_zeros(values)
        for levels in self.categories:
            whole[..., levels.start] = total - whole[..., levels].sum(axis=-1)
        return whole

    def shares(self, means: Floats) -> Floats:
        """What rounding leaves of a first level that had no rows becomes 0."""
        shares = self.adding_up_to(1, means)
        return np.where(~self.had_feature & (shares < 1e-13), 0.0, shares)


def _digest(old: Stored) -> Stored:
    levels = _Levels(old["layout"])
    centre, offset = levels.with_zeros(old["x_centre"]), levels.with_zeros(old["x_offset"])
    shares = levels.shares(old["x_centre"] + old["x_offset"])
    R = levels.adding_up_to(0, old["R"])
    eps = levels.with_zeros(old["eps"])
    for own in levels.categories:
        centre[own], offset[own], eps[own] = shares[own], 0, 0
        R[:, own] *= (shares[own] > 0) & (np.count_nonzero(shares[own]) > 1)
    new = {"x_centre": centre, "x_offset": offset, "R": R, "eps": eps, "layout": levels.layout}
    return {"log_weight": 0.0, "n_dropped": 0, "y_eps": np.zeros_like(old["rmse"])} | old | new


def _model(old: Stored) -> Stored:
    levels = _Levels(old["layout"])
    fitted = dict(old["fitted"])
    parameters = dict(old["parameters"])
    digest = old["digest"] and _digest(old["digest"])
    state = fitted.pop("_state_", None)
    # Every level was predicted from its own coefficient, so none may count as unseen.
    shares = np.ones(len(levels.had_feature))
    if state is not None:
        fitted["descent"] = state = _descent(state, levels)
    if means := (digest and (digest["x_centre"],)) or (state and (state["spread"]["mean"],)):
        for own in levels.categories:
            shares[own] = np.maximum(means[0][own], 1e-300)
    if levels.categories and isinstance(factors := parameters.get("penalty_factor"), np.ndarray):
        parameters["penalty_factor"] = dict(
            zip(
                np.compress(levels.had_feature, levels.names).tolist(),
                factors.tolist(),
                strict=True,
            )
        )
    fitted["how"] = {
        "fit_intercept": parameters["fit_intercept"],
        "backend": old["backend"],
        "n_rows": 0,
    }
    encoding = {"layout": levels.layout, "shares": shares, "shown": levels.had_feature}
    return old | {
        "parameters": parameters,
        "encoding": encoding,
        "fitted": fitted | {"n_dropped_": 0},
        "digest": digest,
    }


def _descent(old: Stored, levels: _Levels) -> Stored:
    spread, p = old["spread"], len(old["spread"]["eps"])
    mean, sd = levels.shares(spread["mean"][:p]), levels.with_zeros(spread["sd"][:p])
    sd[~levels.had_feature] = np.sqrt(np.abs(mean * (1 - mean)))[~levels.had_feature]
    both = {"mean": np.concat([mean, spread["mean"][p:]]), "sd": np.concat([sd, spread["sd"][p:]])}
    return old | {
        "spread": spread
        | both
        | {"n_rows": old["n_rows"], "eps": levels.with_zeros(spread["eps"])},
        "iterate": levels.with_zeros(old["iterate"].T).T,
        "average": levels.with_zeros(old["average"].T).T,
        "history": old["history"] | {"coef": levels.with_zeros(old["history"]["coef"])},
    }
