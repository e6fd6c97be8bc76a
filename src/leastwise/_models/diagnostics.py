"""The warnings that a solution calls for."""

from collections.abc import Iterator, Sequence

from sklearn.exceptions import ConvergenceWarning

from .._data import list_columns
from .._solvers import Solution


class RankWarning(UserWarning):
    """The data does not determine every coefficient."""


def warnings_for(solution: Solution, n_rows: int, names: Sequence[str] | None) -> Iterator[Warning]:
    rank, n_features = solution.rank, len(solution.coef)
    causes = []
    if rank.collinear:
        few_rows = f", as they must be in only {n_rows} rows" if n_rows <= rank.value + 1 else ""
        causes.append(
            f"there is collinearity in {list_columns(rank.collinear, names)}{few_rows}, so other "
            "coefficients for them would fit equally well"
        )
    if rank.unresolved:
        causes.append(
            f"the variation in {list_columns(rank.unresolved, names)} is within the rounding of "
            "the values, so it is ignored (subtract an offset before storing, or use float64)"
        )
    if causes:
        yield RankWarning(
            f"X has rank {rank.value} with {n_features} columns: {'; and '.join(causes)}."
        )

    if (descent := solution.descent) is not None and descent.stopped_short:
        history = descent.history
        yield ConvergenceWarning(
            f"Stopped after {history.iteration[-1]} steps with a mean squared error of "
            f"{history.loss[-1]:.6g}, an excess loss of {descent.excess_loss:.3g} over the best. "
            "Raise max_iter, keep the default learning_rate, accelerate and standardize, or use "
            "LinearRegression for the exact answer."
        )
