"""The sizes at which one way of working gives way to another. None of them changes an answer."""

from dataclasses import dataclass


@dataclass
class Tuning:
    few_values: int = 2**14
    """Up to this many, a QR factorisation of the rows is quicker than setting up a pass."""
    least_compiled_values: int = 2**16
    """A smaller pass is quick enough without importing the compiler."""
    cpu_block_bytes: int = 3 * 2**20
    """A block should stay in the cache while it is worked on."""
    gpu_block_bytes: int = 240 * 2**20
    """Enough to hide the cost of launches, and just under a power of two, as pinned memory is."""
    least_gpu_order: int = 512
    """With fewer features, solving on a GPU is mostly the cost of launching its kernels."""
    upload_copy_bytes: int = 2**24
    """What a thread copies to pinned memory at a time."""
    waiting_values: int = 2**14
    """Short batches wait until they hold this many, because a digest has a fixed cost."""
    always_factored_features: int = 512
    """A sparse matrix of up to this many columns is factored, whatever its rows."""
    always_factored_work: float = 2e9
    """So is one that takes no more multiplications than this, or than iterating would."""
    work_of_iterating: float = 5000
    """Multiplications for each stored value."""
    most_factored_levels: int = 5000
    """A frame with more levels in a column is iterated on."""
    sparse_piece_values: int = 2**17
    """A thread's share of a sparse matrix is at least this many values."""
    most_iterations: int = 5000
    """Of conjugate gradients."""
    most_gram_columns: int = 1000
    """The lasso forms the Gram matrix of up to this many sparse columns."""
    most_sgd_digest_features: int = 512
    """Up to here a digest is smaller than a block of rows, and tells SGD its excess loss."""
    history_bytes: int = 16 * 2**20
    progress_delay_seconds: float = 2.0


TUNING = Tuning()
