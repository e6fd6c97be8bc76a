"""Predictions, and how good they are."""

from .metrics import mean_squared_error, r2_score
from .prediction import Predictor, UnseenLevelWarning
