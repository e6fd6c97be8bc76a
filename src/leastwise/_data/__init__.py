"""From whatever the user passed, to checked blocks of rows."""

from .blocks import add_up, fold_blocks
from .convert import as_table, in_library_of
from .dataset import Dataset, as_dataset, as_features, as_weights, check_finite
from .table import Table, list_columns

__all__ = [
    "Dataset",
    "Table",
    "add_up",
    "as_dataset",
    "as_features",
    "as_table",
    "as_weights",
    "check_finite",
    "fold_blocks",
    "in_library_of",
    "list_columns",
]
