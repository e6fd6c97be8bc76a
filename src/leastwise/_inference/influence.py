"""How much each row pulls on the fit."""

from dataclasses import dataclass

import numpy as np

from .._backends import Backend, Floats
from .._data import Dataset, Rows
from .._digest import LEAST_ROOM, LoneRows
from .deletion import delete_each
from .estimate import Estimate
from .residuals import Residuals, check_rows, read_residuals


@dataclass(frozen=True, eq=False)
class Influence:
    """What `LinearRegression.influence` returns: NumPy arrays with a value for each row.

    Attributes
    ----------
    leverage : ndarray of shape (n_samples,)
        The diagonal of the hat matrix.
    studentized : ndarray in the shape of y
        Each residual over its standard error, estimated without its own row.
    cooks_distance : ndarray in the shape of y
        Like `studentized`, NaN for a row of weight 0 or of leverage 1, and for an exact fit.
    """

    leverage: Floats
    studentized: Floats
    cooks_distance: Floats


def measure_influence(estimate: Estimate, data: Dataset, backend: Backend) -> Influence:
    estimate.refuse_without_leverage("influence")
    data = data.within(estimate.digest.layout)
    df, k, rank = estimate.df_resid, data.Y.n_columns, estimate.coordinates.rank
    results = np.empty((data.n_rows, 1 + 2 * k), order="F")
    least_room = LEAST_ROOM[data.X.precision]
    unless_exact = np.where(estimate.is_exact, np.nan, 1.0)

    def record(rows: Rows, leverage: Floats, room: Floats, errors: Floats, rss: Floats) -> None:
        """The errors and rss are those of the fit without the row. All residuals' rss is 1."""
        errors = errors * unless_exact
        results[rows, :1] = leverage
        results[rows, 1 : 1 + k] = errors * np.sqrt(room * (df - 1) / np.maximum(rss, 0))
        results[rows, 1 + k :] = errors**2 * leverage * df / rank

    def measure(block: Residuals) -> tuple[list[int]]:
        leverage, shares, errors = map(
            backend.to_numpy, (block.leverage, block.shares, block.errors)
        )
        room = 1 - leverage
        errors = np.where(shares > 0, errors * np.sqrt(shares) / room, np.nan)
        rss = 1 - errors**2 * room
        record(block.rows, leverage, room, errors, rss)
        # The other rows' rss cancels too, for an outlier in y that has nearly all of it.
        is_lone = (room < least_room) | ((rss < least_room) & (df > 1))
        return ((np.flatnonzero(is_lone.any(axis=1)) + block.rows.start).tolist(),)

    totals, (positions,) = read_residuals(estimate, data, backend, measure, new_columns=rank)
    check_rows(estimate, totals)
    if positions:
        lone = LoneRows.set_apart(data, rows := np.array(positions), backend)
        room, errors, _, rss = delete_each(estimate, lone)
        roots = np.sqrt(lone.weights / estimate.digest.weight)[:, None]
        with np.errstate(all="ignore"):
            record(rows, 1 - room, room, np.where(room > 0, errors * roots, np.nan), rss)
    targets = 0 if data.layout.flat else slice(None)
    return Influence(
        results[:, 0], results[:, 1 : 1 + k][:, targets], results[:, 1 + k :][:, targets]
    )
