"""Estimators in the style of scikit-learn. They hold no mathematics."""

from .base import describe
from .diagnostics import RankWarning
from .gradient_descent import GDRegressor
from .linear_regression import LinearRegression
from .on_digest import Seen
from .stochastic import SGDRegressor

__all__ = [
    "GDRegressor",
    "LinearRegression",
    "RankWarning",
    "SGDRegressor",
    "Seen",
    "describe",
]
