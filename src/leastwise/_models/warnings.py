"""The warnings that a solution calls for."""

import math
from collections.abc import Iterator

from sklearn.exceptions import ConvergenceWarning

from .._data import Encoding, list_columns
from .._solvers import Rank, Solution


class RankWarning(UserWarning):
    """The data does not determine every coefficient."""


def warnings_for(solution: Solution, encoding: Encoding, n_rows: int) -> Iterator[Warning]:
    rank, convergence = solution.rank, solution.convergence
    if causes := "; and ".join(_rank_causes(rank, encoding, n_rows)):
        subject = "The unpenalised columns of X are not of full rank"
        if rank.value is not None:
            subject = f"X has rank {rank.value} with {encoding.is_shown.sum()} columns"
        elif not rank.collinear:
            subject = "X is not of full rank"
        yield RankWarning(f"{subject}: {causes}.")
    if (
        convergence.stopped_short
        and math.isnan(convergence.excess_loss)
        and not convergence.history
    ):
        yield ConvergenceWarning(
            f"The effects had not converged after {convergence.n_iter:,} steps, so the slopes may "
            "be inexact. Absorb fewer factors, or make the one with the fewest levels a category."
        )
    elif convergence.stopped_short and convergence.history is None:
        yield ConvergenceWarning(
            f"Stopped after {convergence.n_iter} steps, with an excess loss of up to about "
            f"{convergence.excess_loss:.3g} over the best. Raise max_iter if the model has one, "
            "use a stronger penalty, or drop columns that are nearly collinear."
        )
    elif convergence.stopped_short and convergence.history is not None:
        yield ConvergenceWarning(
            f"Stopped at max_iter={convergence.n_iter} with a mean squared error of "
            f"{convergence.history.loss[-1]:.6g}, an excess loss of {convergence.excess_loss:.3g} "
            "over the best. Raise max_iter, leave the other parameters at their defaults, or use "
            "LinearRegression for the exact answer."
        )


def _rank_causes(rank: Rank, encoding: Encoding, n_rows: int) -> Iterator[str]:
    if rank.collinear:
        is_short = rank.value is not None and n_rows <= rank.value + 1
        columns = list_columns(rank.collinear, encoding.layout.feature_names)
        yield (
            f"there is collinearity in {columns}"
            f"{f', as there must be in only {n_rows} rows' if is_short else ''}, "
            "so other coefficients for them would fit equally well"
        )
    if rank.absorbed:
        columns = list_columns(rank.absorbed, encoding.layout.feature_names)
        yield f"the effects absorb {columns}, so no coefficient can be told from them"
    if rank.unresolved:
        yield (
            f"the variation in {list_columns(rank.unresolved, encoding.layout.feature_names)} is "
            "within the rounding of the values, so it is ignored (subtract an offset before "
            "storing, or use float64)"
        )
