"""Array API functions from a digest, or from blocks of rows, to a `Solution`."""

from .gradient_descent import solve_gradient_descent
from .history import History
from .normal_equations import solve_normal_equations
from .solution import Descent, Rank, Solution
from .stochastic import Settings, StochasticState, continue_stochastic, solve_stochastic

__all__ = [
    "Descent",
    "History",
    "Rank",
    "Settings",
    "Solution",
    "StochasticState",
    "continue_stochastic",
    "solve_gradient_descent",
    "solve_normal_equations",
    "solve_stochastic",
]
