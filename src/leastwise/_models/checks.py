"""Checks on an estimator's parameters."""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral, Real
from typing import TypeGuard

import numpy as np
from sklearn.utils import check_random_state

from .._backends import Floats
from .._data import UserData, as_scalar, as_table, on_host
from .._solvers import Penalty, Start


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_count(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be an integer of at least 1, not {value!r}.")
    return int(value)


def check_jobs(n_jobs: object) -> int:
    """A number of threads. As in scikit-learn, −1 is one for each core, and −2 is one fewer."""
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or not n_jobs:
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")
    count = int(n_jobs)
    return count if count > 0 else max((os.cpu_count() or 1) + 1 + count, 1)


def check_lags(lags: object) -> int | None:
    if lags is not None and (
        isinstance(lags, bool) or not isinstance(lags, Integral) or int(lags) < 0
    ):
        raise ValueError(f"lags must be an integer of at least 0, not {lags!r}.")
    return None if lags is None else int(lags)


def check_number(name: str, value: object) -> float:
    if not (_is_number(value := as_scalar(value)) and value >= 0):
        raise ValueError(f"{name} must be a number of at least 0, not {value!r}.")
    return float(value)


def check_ratio(value: object) -> float:
    if not (_is_number(value := as_scalar(value)) and 0 <= value <= 1):
        raise ValueError(f"l1_ratio must be a number from 0 to 1, not {value!r}.")
    return float(value)


def check_numbers(name: str, value: object) -> Floats:
    """One number or several, each finite and at least 0."""
    if _is_number(as_scalar(value)):
        return np.array([check_number(name, value)])
    try:
        table = as_table(value, name)
        numbers = table.host_rows(slice(0, table.n_rows)).copy()
    except (TypeError, ValueError):
        numbers = np.empty((0, 1))
    if numbers.shape[1] != 1 or not (len(numbers) and np.all((numbers >= 0) & (numbers < np.inf))):
        raise ValueError(f"{name} must be one or more finite numbers of at least 0, not {value!r}.")
    return numbers[:, 0]


def check_grid(alphas: UserData) -> Floats:
    """In falling order."""
    return np.sort(check_numbers("alphas", alphas))[::-1]


def check_penalty(factors: UserData, standardize: UserData, positive: UserData = False) -> Penalty:
    if (named := factors_by_name(factors)) is not None:
        factors = {name: check_number("penalty_factor", value) for name, value in named.items()}
    elif factors is not None:
        factors = check_numbers("penalty_factor", factors)
    return Penalty(
        factors, check_flag("standardize", standardize), check_flag("positive", positive)
    )


def factors_by_name(factors: UserData) -> dict[str, UserData] | None:
    """Of a mapping, or of a pandas series that is labelled with names."""
    pairs = list(factors.items()) if hasattr(factors, "items") else []
    if isinstance(factors, Mapping) or any(isinstance(name, str) for name, _ in pairs):
        return {str(name): value for name, value in pairs}
    return None


def check_rate(value: object) -> float | None:
    """None stands for 'auto'."""
    if is_auto(value):
        return None
    if not (_is_number(value := as_scalar(value)) and value > 0):
        raise ValueError(f"learning_rate must be 'auto' or a positive number, not {value!r}.")
    return float(value)


def check_start(coef: UserData, intercept: UserData) -> Start:
    """Their shapes can be checked only against the data."""
    return Start(_finite_array("coef_init", coef), _finite_array("intercept_init", intercept))


def _finite_array(name: str, value: UserData) -> Floats | None:
    if value is None:
        return None
    with suppress(TypeError, ValueError):
        if np.isfinite(numbers := np.asarray(on_host(value), np.float64)).all():
            return numbers
    raise ValueError(f"{name} must hold finite numbers, not {value!r}.")


def check_level(level: object) -> float:
    if not (_is_number(level) and 0 < level < 1):
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)


def check_choice(name: str, value: object, *choices: str) -> str:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_seed(random_state: UserData) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return int(check_random_state(random_state).randint(2**31 - 1))


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
