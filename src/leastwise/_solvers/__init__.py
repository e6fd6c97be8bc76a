"""Array API functions from a digest, or from blocks of rows, to a `Solution`."""

from .dual import Dual
from .elastic_net import MAX_ITER, TOL, ElasticNetPath, solve_elastic_net
from .gradient_descent import solve_gradient_descent
from .history import History
from .normal_equations import factorise, solve_normal_equations
from .penalty import Penalty
from .positive import solve_positive
from .ridge import RidgePath, Spectrum, solve_ridge
from .solution import Descent, Rank, Solution, Steps
from .standardise import Standardised, standardise
from .stochastic import Settings, StochasticState, continue_stochastic, solve_stochastic

__all__ = [
    "MAX_ITER",
    "TOL",
    "Descent",
    "Dual",
    "ElasticNetPath",
    "History",
    "Penalty",
    "Rank",
    "RidgePath",
    "Settings",
    "Solution",
    "Spectrum",
    "Standardised",
    "Steps",
    "StochasticState",
    "continue_stochastic",
    "factorise",
    "solve_elastic_net",
    "solve_gradient_descent",
    "solve_normal_equations",
    "solve_positive",
    "solve_ridge",
    "solve_stochastic",
    "standardise",
]
