"""From whatever the user passed, to checked blocks of rows."""

from .batches import Roles, is_empty, naming
from .blocks import add_up, fold_blocks
from .convert import as_table, in_library_of
from .dask_input import fused, is_dask, matching_partitions, partitions, row_counts
from .dataset import (
    Dataset,
    NoWeightError,
    as_dataset,
    as_features,
    as_weights,
    check_finite,
    check_same_rows,
)
from .frames import index_of
from .layout import Column, Layout, feature_names, list_columns
from .progress_bar import progress
from .table import Rows, Table

__all__ = [
    "Column",
    "Dataset",
    "Layout",
    "NoWeightError",
    "Roles",
    "Rows",
    "Table",
    "add_up",
    "as_dataset",
    "as_features",
    "as_table",
    "as_weights",
    "check_finite",
    "check_same_rows",
    "feature_names",
    "fold_blocks",
    "fused",
    "in_library_of",
    "index_of",
    "is_dask",
    "is_empty",
    "list_columns",
    "matching_partitions",
    "naming",
    "partitions",
    "progress",
    "row_counts",
]
