"""Checks on an estimator's parameters."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be an integer of at least 1, not {value!r}.")
    return int(value)


def check_tolerance(value: Any) -> float:
    if not (_is_number(value) and value >= 0):
        raise ValueError(f"tol must be a number of at least 0, not {value!r}.")
    return float(value)


def check_rate(value: Any) -> float | None:
    """None stands for 'auto'."""
    if is_auto(value):
        return None
    if not (_is_number(value) and value > 0):
        raise ValueError(f"learning_rate must be 'auto' or a positive number, not {value!r}.")
    return float(value)


def check_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return int(check_random_state(random_state).randint(2**31 - 1))


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
