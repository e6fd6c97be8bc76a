"""Estimators in the style of scikit-learn. They hold no mathematics."""

from .base import Fitted, LinearModel, describe, describe_encoding
from .checks import check_level, check_numbers, factors_by_name
from .cross_validated import ElasticNetCV, LassoCV, RidgeCV
from .descent import GDRegressor, SGDRegressor
from .least_squares import LinearRegression
from .on_digest import Kept
from .penalised import ElasticNet, Lasso, Ridge
from .scores import CVScores, cv_scores
from .two_stages import TwoStageLeastSquares
from .warnings import RankWarning
