"""From blocks of rows to a digest: the same least-squares problem in at most p rows."""

from .accumulate import Accumulator
from .build import centred_reader, digest_dataset
from .few_rows import centred_rows, positive_shares
from .limits import check_factor_fits, check_memory
from .matrices import column_norms, compress
from .pool import Pool
from .record import Digest
from .shift import Scales, Shift, ShiftedBlock, ShiftedReader
from .sources import digest, digest_batches, read, read_dealt, summarise
from .sparse import SparseRows
from .sparse_route import can_factor, sparse_rows, suits_iterating
from .spread import Spread, read_spread

__all__ = [
    "Accumulator",
    "Digest",
    "Pool",
    "Scales",
    "Shift",
    "ShiftedBlock",
    "ShiftedReader",
    "SparseRows",
    "Spread",
    "can_factor",
    "centred_reader",
    "centred_rows",
    "check_factor_fits",
    "check_memory",
    "column_norms",
    "compress",
    "digest",
    "digest_batches",
    "digest_dataset",
    "positive_shares",
    "read",
    "read_dealt",
    "read_spread",
    "sparse_rows",
    "suits_iterating",
    "summarise",
]
