"""Warnings that point at the user's own line."""

import inspect
import warnings


def warn_caller(warning: Warning) -> None:
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("leastwise."):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)
