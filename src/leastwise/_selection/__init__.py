"""Folds, and the choice of a penalty by how well it predicts rows that were left out."""

from .folds import Splitting, as_splits, complementary_folds, read_folds, splits_of
from .lasso_search import LassoSearch
from .ridge_search import RidgeSearch
from .scorers import Scorer, weights_of
from .search import Choice, Search
