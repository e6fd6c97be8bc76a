"""Array API functions from a digest to a `Solution`."""

from .gradient_descent import solve_gradient_descent
from .history import History
from .normal_equations import solve_normal_equations
from .solution import Descent, Rank, Solution

__all__ = [
    "Descent",
    "History",
    "Rank",
    "Solution",
    "solve_gradient_descent",
    "solve_normal_equations",
]
