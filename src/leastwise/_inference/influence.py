"""How much each row pulls on the fit."""

from dataclasses import dataclass

import numpy as np

from .._backends import Array, Backend, Floats
from .._data import Dataset
from .estimate import Estimate
from .residuals import Block, check_rows, read_residuals, room_left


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
        Like `studentized`, NaN for a row of weight 0 or of leverage 1.
    """

    leverage: Floats
    studentized: Floats
    cooks_distance: Floats


def measure_influence(estimate: Estimate, data: Dataset, backend: Backend) -> Influence:
    xp, df, k = backend.xp, estimate.df_resid, data.Y.n_columns
    results = np.empty((1 + 2 * k, data.n_rows))

    def measure(block: Block) -> Array:
        leverage = backend.row_squares(block.coordinates())[:, None]
        room = room_left(estimate, leverage, backend)
        # The errors' squares add up to 1.
        standardised = block.errors * xp.sqrt(df / room)
        standardised = xp.where((block.root > 0) & (room < np.inf), standardised, np.nan)
        others = xp.maximum(df - standardised**2, 0.0)
        studentized = standardised * xp.sqrt((df - 1) / others)
        cooks = standardised**2 * leverage / (estimate.rank * room)
        parts = xp.concat([leverage, studentized, cooks], axis=1)
        results[:, block.rows] = backend.to_numpy(parts).T
        return xp.zeros_like(block.root[0, :])

    check_rows(estimate, read_residuals(estimate, data, backend, measure)[0])
    targets = 0 if data.layout.flat else slice(None)
    return Influence(results[0], results[1 : 1 + k].T[:, targets], results[1 + k :].T[:, targets])
