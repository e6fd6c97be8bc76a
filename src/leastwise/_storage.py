"""Models and digests as `.npz` files, with no pickle inside."""

import dataclasses
import json
import os
import uuid
import zipfile
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from ._backends import get_backend
from ._data import Column, Layout
from ._digest import Accumulator, Digest, Spread
from ._models import (
    ElasticNet,
    ElasticNetCV,
    GDRegressor,
    Lasso,
    LassoCV,
    LinearRegression,
    Ridge,
    RidgeCV,
    Seen,
    SGDRegressor,
    check_numbers,
    describe,
    factors_by_name,
)
from ._solvers import History, StochasticState

FORMAT_VERSION = 1

# The names of these classes and of their fields are the format. To change one, add a migration.
_MODELS = {
    kind.__name__: kind
    for kinds in (
        (LinearRegression, GDRegressor, SGDRegressor),
        (Ridge, Lasso, ElasticNet, RidgeCV, LassoCV, ElasticNetCV),
    )
    for kind in kinds
}
_RECORDS: dict[str, Any] = {
    kind.__name__: kind for kind in (Digest, Layout, Column, History, StochasticState, Spread)
}
_FITTED: tuple[str, ...] = ("coef_", "intercept_", "rank_", "n_iter_", "history_", "_state_")
_FITTED += ("alpha_", "l1_ratio_", "best_score_", "alphas_", "mse_path_", "coef_path_")


def save(item: Any, path: str | os.PathLike[str], *, keep_digest: bool = False) -> None:
    """Write a fitted model or a `Digest` to `path`. An earlier file stays until the new is whole.

    A digest says much about the data, so a model's is left out unless `keep_digest`. Without
    it, the loaded model cannot go on with `partial_fit`.
    """
    arrays: dict[str, Any] = {}
    content = _encode(item if isinstance(item, Digest) else _take_apart(item, keep_digest), arrays)
    header = json.dumps({"version": FORMAT_VERSION, "content": content})
    target = Path(path).resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            np.savez(file, leastwise=np.frombuffer(header.encode(), np.uint8), **arrays)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model or a `Digest` that `save` wrote. No code in the file is run."""
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(archive["leastwise"].tobytes())
                if (version := header["version"]) <= FORMAT_VERSION:
                    content = _decode(header["content"], archive)
                    return content if isinstance(content, Digest) else _put_together(**content)
        except (zipfile.BadZipFile, EOFError, LookupError, OSError, TypeError, ValueError) as error:
            raise ValueError(
                f"{path} was not written by leastwise.save, or is cut off or damaged ({error})."
            ) from error
    raise ValueError(
        f"{path} has format version {version}, and this leastwise reads up to {FORMAT_VERSION}. "
        "Upgrade leastwise."
    )


def _take_apart(model: Any, keep_digest: bool) -> dict[str, Any]:
    if type(model) not in _MODELS.values():
        raise TypeError(
            f"save takes one of leastwise's models or a Digest, not a {type(model).__name__}. "
            "For a pipeline or a subclass, use pickle."
        )
    check_is_fitted(model)
    parameters = {name: _plain(name, value, model) for name, value in model.get_params().items()}
    fitted = {"coef_": model.coef_} | {n: getattr(model, n) for n in _FITTED if hasattr(model, n)}
    seen = getattr(model, "_seen_", None) if keep_digest else None
    return {
        "model": type(model).__name__,
        "parameters": parameters,
        "layout": model._layout_,
        "backend": model.backend_,
        "fitted": fitted,
        "digest": seen and seen.rows.total(get_backend("numpy")),
    }


def _plain(name: str, value: Any, model: Any) -> Any:
    """A parameter as plain data. Generators and splitters are code, which a file does not hold."""
    if value is None or isinstance(value, str | Real | np.generic):
        return value
    if name == "random_state":
        return None
    if name == "cv":
        return max(model.mse_path_.shape[-1], 2)
    named = factors_by_name(value)
    return check_numbers(name, value) if named is None else named


def _put_together(
    model: str,
    parameters: dict[str, Any],
    layout: Layout,
    backend: str,
    fitted: dict[str, Any],
    digest: Digest | None,
) -> Any:
    estimator: Any = _MODELS[model](**parameters)
    vars(estimator).update(
        describe(layout, backend), **{n: fitted[n] for n in _FITTED if n in fitted}
    )
    if digest is not None:
        vars(estimator)["_seen_"] = Seen(Accumulator(layout, (digest,)))
    return estimator


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray | np.float64):
        arrays[name := str(len(arrays))] = value
        return {"array": name}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple):
        return [_encode(part, arrays) for part in value]
    if isinstance(value, dict):
        return {"fields": {name: _encode(part, arrays) for name, part in value.items()}}
    if type(value) in _RECORDS.values():
        parts = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"record": type(value).__name__} | _encode(parts, arrays)
    return value


def _decode(value: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    if isinstance(value, list):
        return tuple(_decode(part, arrays) for part in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]][()]
    fields = {name: _decode(part, arrays) for name, part in value["fields"].items()}
    return _RECORDS[value["record"]](**fields) if "record" in value else fields
