"""From blocks of rows to a digest: the same least-squares problem in at most p rows."""

from .accumulate import Accumulator
from .build import digest_dataset
from .factor import cholesky
from .few_rows import centred_rows, positive_shares
from .limits import check_factor_fits, check_memory
from .lone_rows import LEAST_ROOM, LoneRows
from .matrices import column_norms, compress
from .pool import Pool
from .record import Digest
from .refine import products_with
from .rounding import OWN_ROUNDING, relative_rounding
from .sources import digest, digest_batches, read, read_dealt, summarise
from .sparse import SparseRows
from .sparse_route import can_factor, sparse_rows, suits_iterating
from .spread import Spread, read_spread

__all__ = [
    "LEAST_ROOM",
    "OWN_ROUNDING",
    "Accumulator",
    "Digest",
    "LoneRows",
    "Pool",
    "SparseRows",
    "Spread",
    "can_factor",
    "centred_rows",
    "check_factor_fits",
    "check_memory",
    "cholesky",
    "column_norms",
    "compress",
    "digest",
    "digest_batches",
    "digest_dataset",
    "positive_shares",
    "products_with",
    "read",
    "read_dealt",
    "read_spread",
    "relative_rounding",
    "sparse_rows",
    "suits_iterating",
    "summarise",
]
