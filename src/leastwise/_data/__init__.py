"""From whatever the user passed, to checked blocks of rows."""

from .blocks import add_up, fold_blocks
from .convert import as_table, in_library_of
from .dataset import Dataset, as_dataset, as_features, as_weights, check_finite, check_same_rows
from .frames import index_of
from .progress_bar import progress
from .table import Rows, Table, list_columns

__all__ = [
    "Dataset",
    "Rows",
    "Table",
    "add_up",
    "as_dataset",
    "as_features",
    "as_table",
    "as_weights",
    "check_finite",
    "check_same_rows",
    "fold_blocks",
    "in_library_of",
    "index_of",
    "list_columns",
    "progress",
]
