"""From blocks of rows to a digest: the same least-squares problem in at most p rows."""

from .accumulate import Accumulator, Runs
from .build import digest_dataset
from .centre import Shares, centred_rows
from .factor import (
    FEW_COLUMNS,
    LEAST_UNEXPLAINED,
    MOST_INFLATION,
    check_factor_fits,
    cholesky,
    column_norms,
    compress,
    factor_fits,
    householder,
)
from .lone_rows import LEAST_ROOM, LoneRows
from .record import Centred, Digest, as_digest, common_layout
from .refine import products_with
from .rounding import (
    OWN_ROUNDING,
    is_whole_number,
    relative_rounding,
    rounding_of_each,
    rounding_of_residuals,
)
from .sources import digest, digest_batches, read_digest, read_runs
from .spread import Spread, read_spread
from .unreduced import SparseRows, UnreadRows, sparse_rows, unread_rows
