"""From blocks of rows to a digest: the same least-squares problem in at most p rows."""

from .build import digest_dataset
from .record import Digest, column_norms, compress
from .shift import Scales, Shift, ShiftedBlock, ShiftedReader
from .spread import Spread, read_spread

__all__ = [
    "Digest",
    "Scales",
    "Shift",
    "ShiftedBlock",
    "ShiftedReader",
    "Spread",
    "column_norms",
    "compress",
    "digest_dataset",
    "read_spread",
]
