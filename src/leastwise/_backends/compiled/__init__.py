"""NumPy's backend operations as machine code, built by llvmlite when they are first needed.

`Backend` holds the definition of each. Importing this package imports LLVM.
"""

from .descent import descend
from .groups import group_sums
from .products import moments
from .projection import project
from .subsystems import UpdatedSubsystems

__all__ = ["UpdatedSubsystems", "descend", "group_sums", "moments", "project"]
