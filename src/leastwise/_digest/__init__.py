"""From blocks of rows to a digest: the same least-squares problem in at most p rows."""

from .accumulate import Accumulator
from .build import digest_dataset
from .matrices import column_norms, compress
from .record import Digest
from .shift import Scales, Shift, ShiftedBlock, ShiftedReader
from .sources import Reading, digest, digest_batches, read, read_batches
from .spread import Spread, read_spread

__all__ = [
    "Accumulator",
    "Digest",
    "Reading",
    "Scales",
    "Shift",
    "ShiftedBlock",
    "ShiftedReader",
    "Spread",
    "column_norms",
    "compress",
    "digest",
    "digest_batches",
    "digest_dataset",
    "read",
    "read_batches",
    "read_spread",
]
