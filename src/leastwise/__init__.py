"""Accurate, fast linear regression on NumPy and CuPy."""

from . import plot
from ._backends import (
    Backend,
    BackendFallbackWarning,
    BackendUnavailableError,
    available_backends,
    get_backend,
    register_backend,
)
from ._digest import Digest, digest, digest_batches
from ._formulas import ols
from ._inference import Influence
from ._many import Fits, GroupFits, RollingFits, fit_groups, fit_rolling
from ._models import (
    CVScores,
    ElasticNet,
    ElasticNetCV,
    GDRegressor,
    Lasso,
    LassoCV,
    LinearRegression,
    RankWarning,
    Ridge,
    RidgeCV,
    SGDRegressor,
    TwoStageLeastSquares,
    cv_scores,
)
from ._panel import Effects
from ._reports import Comparison, Hypothesis, Summary, table
from ._scoring import UnseenLevelWarning, mean_squared_error, r2_score
from ._solvers import History
from ._storage import load, save

__version__ = "0.2.0"

__all__ = [
    "Backend",
    "BackendFallbackWarning",
    "BackendUnavailableError",
    "CVScores",
    "Comparison",
    "Digest",
    "Effects",
    "ElasticNet",
    "ElasticNetCV",
    "Fits",
    "GDRegressor",
    "GroupFits",
    "History",
    "Hypothesis",
    "Influence",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "RankWarning",
    "Ridge",
    "RidgeCV",
    "RollingFits",
    "SGDRegressor",
    "Summary",
    "TwoStageLeastSquares",
    "UnseenLevelWarning",
    "available_backends",
    "cv_scores",
    "digest",
    "digest_batches",
    "fit_groups",
    "fit_rolling",
    "get_backend",
    "load",
    "mean_squared_error",
    "ols",
    "plot",
    "r2_score",
    "register_backend",
    "save",
    "table",
]
