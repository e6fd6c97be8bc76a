"""From blocks of rows to a digest: the same least-squares problem in at most p rows."""

from .build import digest_dataset
from .record import Digest, column_norms, compress

__all__ = ["Digest", "column_norms", "compress", "digest_dataset"]
