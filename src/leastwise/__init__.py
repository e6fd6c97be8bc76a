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
from ._inference import Influence, Summary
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
    cv_scores,
)
from ._scoring import UnseenLevelWarning, mean_squared_error, r2_score
from ._solvers import History
from ._storage import load, save

__version__ = "0.1.0"

__all__ = [
    "Backend",
    "BackendFallbackWarning",
    "BackendUnavailableError",
    "CVScores",
    "Digest",
    "ElasticNet",
    "ElasticNetCV",
    "GDRegressor",
    "History",
    "Influence",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "RankWarning",
    "Ridge",
    "RidgeCV",
    "SGDRegressor",
    "Summary",
    "UnseenLevelWarning",
    "available_backends",
    "cv_scores",
    "digest",
    "digest_batches",
    "get_backend",
    "load",
    "mean_squared_error",
    "plot",
    "r2_score",
    "register_backend",
    "save",
]
