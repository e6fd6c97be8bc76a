"""From whatever the user passed, to checked blocks of rows."""

from .dataset import (
    Dataset,
    Intake,
    NoWeightError,
    as_dataset,
    as_weights,
    check_finite,
    check_same_rows,
    drops_missing,
    features_and_factors,
    no_weight,
)
from .encoding import Encoding, with_unseen_levels
from .factors import Key, as_keys, check_position
from .groups import (
    GroupSums,
    LabelledSums,
    as_groupings,
    group_arguments,
    group_names,
    is_time_to_merge,
)
from .labels import (
    Grouping,
    Labels,
    as_objects,
    encode_labels,
    factorise,
    joined_labels,
    positions_among,
)
from .layout import (
    Column,
    Columns,
    Layout,
    Level,
    check_has_columns,
    positions,
    spans,
)
from .progress_bar import progress
from .rows import RowReader, Shift
from .sources.dask import check_order_is_stable, is_dask, partitions
from .sources.lazy import LazyBatches, column_names, is_lazy
from .sources.roles import Arguments, Roles, are_names, is_empty, naming
from .sources.source import (
    InMemory,
    Outcome,
    Part,
    Reduction,
    Source,
    Stream,
    add_present,
    as_source,
    is_table,
    rows_or_batches,
    stream_source,
)
from .tables.computed import Demeaned, Masked
from .tables.convert import as_scalar, as_table, in_library_of, on_host
from .tables.frames import Wanted, index_of, wrap
from .tables.sparse import SparseTable, row_view
from .tables.table import Rows, Table, UserData
from .walk import add_up, reduce_blocks
from .warn import warn_caller
from .words import list_columns, listing, type_name
