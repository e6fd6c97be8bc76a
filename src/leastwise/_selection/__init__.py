"""Folds, and the choice of a penalty by how well it predicts rows that were left out."""

from .folds import (
    Fold,
    Folds,
    Splitting,
    check_n_folds,
    pooled_folds,
    read_folds,
    row_splits,
    splits_of,
)
from .lasso_search import search_elastic_net
from .ridge_search import RidgeSettings, leave_one_out, search_ridge
from .search import Choice

__all__ = [
    "Choice",
    "Fold",
    "Folds",
    "RidgeSettings",
    "Splitting",
    "check_n_folds",
    "leave_one_out",
    "pooled_folds",
    "read_folds",
    "row_splits",
    "search_elastic_net",
    "search_ridge",
    "splits_of",
]
