"""The warnings that a solution calls for."""

from collections.abc import Iterator, Sequence

from sklearn.exceptions import ConvergenceWarning

from .._data import list_columns
from .._solvers import Rank, Solution


class RankWarning(UserWarning):
    """The data does not determine every coefficient."""


def warnings_for(solution: Solution, names: Sequence[str] | None) -> Iterator[Warning]:
    rank, descent = solution.rank, solution.descent
    if rank is not None and (causes := "; and ".join(_rank_causes(rank, names))):
        yield RankWarning(f"X has rank {rank.value} with {len(solution.coef)} columns: {causes}.")
    if solution.steps is not None and solution.stopped_short:
        yield ConvergenceWarning(
            f"Stopped after {solution.steps.n_iter} steps, with an excess loss of up to about "
            f"{solution.steps.excess_loss:.3g} over the best. Raise max_iter if the model has one, "
            "use a stronger penalty, or drop columns that are nearly collinear."
        )
    if descent is not None and descent.stopped_short:
        history = descent.history
        yield ConvergenceWarning(
            f"Stopped at max_iter={history.iteration[-1]} with a mean squared error of "
            f"{history.loss[-1]:.6g}, an excess loss of {descent.excess_loss:.3g} over the best. "
            "Raise max_iter, leave the other parameters at their defaults, or use "
            "LinearRegression for the exact answer."
        )


def _rank_causes(rank: Rank, names: Sequence[str] | None) -> Iterator[str]:
    if rank.collinear:
        few_rows = f", as there must be in only {rank.n_rows} rows"
        yield (
            f"there is collinearity in {list_columns(rank.collinear, names)}"
            f"{few_rows if rank.n_rows <= rank.value + 1 else ''}, "
            "so other coefficients for them would fit equally well"
        )
    if rank.unresolved:
        yield (
            f"the variation in {list_columns(rank.unresolved, names)} is within the rounding of "
            "the values, so it is ignored (subtract an offset before storing, or use float64)"
        )
