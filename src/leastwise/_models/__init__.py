"""Estimators in the style of scikit-learn. They hold no mathematics."""

from .base import describe
from .cross_validation import CVScores, cv_scores
from .diagnostics import RankWarning
from .gradient_descent import GDRegressor
from .lasso_cv import ElasticNetCV, LassoCV
from .linear_regression import LinearRegression
from .on_digest import Seen
from .parameters import check_numbers, factors_by_name
from .penalised import ElasticNet, Lasso, Ridge
from .ridge_cv import RidgeCV
from .stochastic import SGDRegressor

__all__ = [
    "CVScores",
    "ElasticNet",
    "ElasticNetCV",
    "GDRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "RankWarning",
    "Ridge",
    "RidgeCV",
    "SGDRegressor",
    "Seen",
    "check_numbers",
    "cv_scores",
    "describe",
    "factors_by_name",
]
