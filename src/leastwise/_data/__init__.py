"""From whatever the user passed, to checked blocks of rows."""

from .batches import Roles, is_empty, naming
from .blocks import add_up, fold_blocks
from .convert import as_table, in_library_of
from .dask_input import is_dask, partitions, row_counts
from .dataset import (
    Dataset,
    NoWeightError,
    as_dataset,
    as_features,
    as_weights,
    check_finite,
    check_same_rows,
)
from .difference import Difference
from .frames import index_of
from .group_sums import GroupSums
from .groups import Grouping, as_groupings
from .layout import Column, Layout, feature_names, list_columns
from .progress_bar import progress
from .rows import RowReader, Shift
from .sources import (
    InMemory,
    Outcome,
    Part,
    Reduction,
    Source,
    Stream,
    add_present,
    as_source,
    rows_or_batches,
)
from .sparse import SparseTable, row_view
from .table import Rows, Table
from .warn import warn_caller

__all__ = [
    "Column",
    "Dataset",
    "Difference",
    "GroupSums",
    "Grouping",
    "InMemory",
    "Layout",
    "NoWeightError",
    "Outcome",
    "Part",
    "Reduction",
    "Roles",
    "RowReader",
    "Rows",
    "Shift",
    "Source",
    "SparseTable",
    "Stream",
    "Table",
    "add_present",
    "add_up",
    "as_dataset",
    "as_features",
    "as_groupings",
    "as_source",
    "as_table",
    "as_weights",
    "check_finite",
    "check_same_rows",
    "feature_names",
    "fold_blocks",
    "in_library_of",
    "index_of",
    "is_dask",
    "is_empty",
    "list_columns",
    "naming",
    "partitions",
    "progress",
    "row_counts",
    "row_view",
    "rows_or_batches",
    "warn_caller",
]
