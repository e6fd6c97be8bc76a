"""NumPy's backend operations as machine code, built by llvmlite when they are first needed.

`Backend` holds the definition of each. Importing this package imports LLVM.
"""

from .descent import descend
from .groups import group_sums
from .pairs import group_moments, running_moments
from .products import moments
from .projection import project
from .solves import solve_many
from .subsystems import UpdatedSubsystems

__all__ = [
    "UpdatedSubsystems",
    "descend",
    "group_moments",
    "group_sums",
    "moments",
    "project",
    "running_moments",
    "solve_many",
]
