"""Array API code from a digest, or from rows, to a `Solution`. Start with `route`."""

from .conjugate_gradients import conjugate_gradients
from .descent.full_batch import GradientDescent
from .descent.start import Start
from .descent.stochastic import StochasticDescent, StochasticState
from .direct.base import Direct
from .direct.effects import solve_effects
from .direct.inverse import collinear_columns, resolved_directions
from .direct.tall import Spectrum, Tall, factorise
from .direct.wide import Wide
from .history import History
from .lasso.path import MAX_ITER, TOL, LassoPath
from .objectives import (
    ElasticNetSolver,
    LeastSquares,
    RidgeSolver,
    least_squares,
    rank_of_unpenalised,
)
from .operators import root_mean_squared_errors
from .penalty import Penalty
from .problem import Problem
from .route import direct_solver, is_wide, place_for, reduce_rows, solve, stays_sparse, with_retry
from .solution import Convergence, Rank, Solution, Solver
