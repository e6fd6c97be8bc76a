"""Formulas, as a thin front on the estimators. formulaic parses them and computes their terms."""

from .ols import ols
