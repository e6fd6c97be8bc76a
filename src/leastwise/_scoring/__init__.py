"""Predictions, and how good they are."""

from .metrics import mean_squared_error, r2_score
from .prediction import predict_rows

__all__ = ["mean_squared_error", "predict_rows", "r2_score"]
