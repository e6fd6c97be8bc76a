"""The format: what is stored of each record, and under which name.

Changing a key here changes the format, and takes a new version with an upgrade from the last.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._backends import get_backend
from .._data import Column, Encoding, Labels, Layout, UserData, as_keys
from .._digest import Accumulator, Digest, Spread
from .._inference import Instruments
from .._models import (
    ElasticNet,
    ElasticNetCV,
    Fitted,
    GDRegressor,
    Kept,
    Lasso,
    LassoCV,
    LinearModel,
    LinearRegression,
    Ridge,
    RidgeCV,
    SGDRegressor,
    TwoStageLeastSquares,
    check_numbers,
    describe,
    describe_encoding,
    factors_by_name,
)
from .._panel import Effects, Panel
from .._solvers import History, StochasticState

Stored: TypeAlias = Any
"""Numbers, text and arrays, in tuples and in dictionaries with keys of text."""

_MODELS: dict[str, type[LinearModel]] = {
    "LinearRegression": LinearRegression,
    "GDRegressor": GDRegressor,
    "SGDRegressor": SGDRegressor,
    "Ridge": Ridge,
    "Lasso": Lasso,
    "ElasticNet": ElasticNet,
    "RidgeCV": RidgeCV,
    "LassoCV": LassoCV,
    "ElasticNetCV": ElasticNetCV,
    "TwoStageLeastSquares": TwoStageLeastSquares,
}


class _Record(NamedTuple):
    """Each key is its attribute's name too, unless `renamed` gives the attribute another."""

    make: Callable[..., object]
    keys: tuple[str, ...]
    nested: "dict[str, _Record]" = {}  # noqa: RUF012
    renamed: dict[str, str] = {}  # noqa: RUF012

    def write(self, item: UserData) -> Stored:
        if item is None or type(item) is tuple:
            return item and tuple(map(self.write, item))
        values = {key: getattr(item, self.renamed.get(key, key)) for key in self.keys}
        return values | {key: record.write(values[key]) for key, record in self.nested.items()}

    def read(self, stored: Stored) -> UserData:
        if stored is None or type(stored) is tuple:
            return stored and tuple(map(self.read, stored))
        values = stored | {key: record.read(stored[key]) for key, record in self.nested.items()}
        return self.make(
            **{self.renamed.get(key, key): values[key] for key in self.keys if key in values}
        )


_COLUMN = _Record(Column, ("name", "levels"))
_LAYOUT = _Record(
    Layout,
    ("n_features", "n_targets", "flat", "columns", "targets", "target_name"),
    {"columns": _COLUMN, "targets": _COLUMN},
)
_MEANS = ("x_centre", "x_offset", "y_centre", "y_offset")
_DIGEST = _Record(
    Digest,
    (
        "n_rows",
        "n_dropped",
        "weight",
        "log_weight",
        *_MEANS,
        "R",
        "C",
        "rmse",
        "eps",
        "y_eps",
        "layout",
    ),
    {"layout": _LAYOUT},
)
_ENCODING = _Record(
    Encoding, ("layout", "shares", "shown"), {"layout": _LAYOUT}, {"shown": "is_shown"}
)
_FITTED = _Record(
    Fitted, ("fit_intercept", "backend", "n_rows"), renamed={"backend": "backend_key"}
)
_HISTORY = _Record(History, ("iteration", "loss", "coef", "intercept"))
_SPREAD = _Record(Spread, ("n_rows", "weight", "mean", "sd", "eps"))
_DESCENT = _Record(
    StochasticState,
    ("spread", "seed", "stiffness", "iterate", "average", "history"),
    {"spread": _SPREAD, "history": _HISTORY},
)

_PANEL = _Record(Panel, ("names", "n_levels", "n_parameters", "n_singletons", "y_sd"))
_INSTRUMENTS = _Record(
    Instruments, ("layout", "is_endogenous", "is_instrument", "positions"), {"layout": _LAYOUT}
)

# A model's attributes by their keys, where it has them.
_PUBLIC = (
    "coef_",
    "intercept_",
    "rank_",
    "n_iter_",
    "n_dropped_",
    "alpha_",
    "alpha_1se_",
    "l1_ratio_",
    "best_score_",
    "alphas_",
    "mse_path_",
    "coef_path_",
    "cv_results_",
)
_PLAIN = {name: name for name in _PUBLIC} | {"scale": "_scale_"}
_NESTED = {
    "history_": ("history_", _HISTORY),
    "descent": ("_descent_", _DESCENT),
    "how": ("_fitted_", _FITTED),
    "panel": ("_panel_", _PANEL),
    "instruments": ("_instruments_", _INSTRUMENTS),
}


def to_stored(item: UserData, keep_digest: bool) -> Stored:
    if isinstance(item, Digest):
        return _DIGEST.write(item)
    if (name := next((it for it, kind in _MODELS.items() if type(item) is kind), None)) is None:
        raise TypeError(
            f"save takes one of leastwise's models or a Digest, not a {type(item).__name__}. "
            "For a pipeline or a subclass, use pickle."
        )
    check_is_fitted(item)
    state = item._state()
    fitted = {key: state[own] for key, own in _PLAIN.items() if own in state}
    fitted |= {key: it.write(state[own]) for key, (own, it) in _NESTED.items() if own in state}
    if "effects_" in state:
        fitted["effects"] = tuple(
            (_plain_labels(it.levels), it.values) for it in state["effects_"].values()
        )
    kept = state.get("_kept_") if keep_digest else None
    return {
        "model": name,
        "parameters": {key: _plain(key, value, item) for key, value in item.get_params().items()},
        "encoding": _ENCODING.write(state["_encoding_"]),
        "backend": state["backend_"],
        "fitted": fitted,
        "digest": kept and _DIGEST.write(kept.rows.total(get_backend("numpy"))),
    }


def from_stored(stored: Stored) -> UserData:
    if "model" not in stored:
        return _DIGEST.read(stored)
    model = _MODELS[stored["model"]](**stored["parameters"])
    fitted = stored["fitted"]
    encoding = _ENCODING.read(stored["encoding"])
    state = describe_encoding(encoding)
    state |= {own: fitted[key] for key, own in _PLAIN.items() if key in fitted}
    state |= {own: it.read(fitted[key]) for key, (own, it) in _NESTED.items() if key in fitted}
    names, roles = state["_panel_"].names if "panel" in fitted else (), state.get("_instruments_")
    state |= describe(roles.layout if roles else encoding.layout, stored["backend"], names)
    if names:
        state["effects_"] = {
            name: Effects(np.fromiter(levels, object) if type(levels) is tuple else levels, values)
            for name, (levels, values) in zip(names, fitted["effects"], strict=True)
        }
    if digest := _DIGEST.read(stored["digest"]):
        state["_kept_"] = Kept(Accumulator(digest.layout, (digest,)))
    return model._commit(state)


def _plain_labels(labels: Labels) -> Stored:
    """Other objects stand as their text, by which they are matched too."""
    if not labels.dtype.hasobject:
        return labels
    return tuple(it if isinstance(it, str | int | float | np.number) else str(it) for it in labels)


def _plain(name: str, value: UserData, model: UserData) -> Stored:
    """A parameter as plain data. A file holds no code, and no Gram matrix of the rows."""
    if value is None or isinstance(value, str | Real | np.generic):
        return value
    if name in ("absorb", "endogenous", "instruments"):
        return as_keys(name, value)
    if name in ("random_state", "scoring", "handle", "precompute"):
        return None
    if name == "cv":
        return max(model.mse_path_.shape[-1], 2)
    named = factors_by_name(value)
    return check_numbers(name, value) if named is None else named
