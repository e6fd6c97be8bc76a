"""A second read of the fitted rows, which also proves that they are the fitted rows."""

from collections.abc import Callable
from functools import partial
from operator import add
from typing import NamedTuple, TypeVar

import numpy as np

from .._backends import Array, Backend, Floats
from .._data import Dataset, add_up, fold_blocks
from .._digest import centred_reader
from .estimate import Estimate, other_rows

Result = TypeVar("Result")


class Block(NamedTuple):
    """Each row is multiplied by the root of its weight."""

    rows: slice
    X: Array
    """Centred."""
    root: Array
    """A column of the roots of the rows' shares of the weight."""
    errors: Array
    """Residuals times `root`, in `Estimate.unit`."""
    coordinates: Callable[[], Array]
    """Makes u times `root`. A row's sum of squares is its leverage."""


class Totals(NamedTuple):
    """Sums that the digest predicts, in standardised units."""

    n_rows: Floats
    share: Floats
    means: Floats
    error_means: Floats
    error_squares: Floats


def read_residuals(
    estimate: Estimate, data: Dataset, backend: Backend, work: Callable[[Block], Array]
) -> tuple[Totals, Floats]:
    """Call `work` on each block, and add up its results."""
    xp, digest = backend.xp, estimate.digest
    reader, root_weight = (
        centred_reader(data, digest, estimate.fit_intercept, backend),
        digest.weight**0.5,
    )
    whitener = np.pad(estimate.whitener, [(0, 0), (int(estimate.fit_intercept), 0)]) / root_weight
    y_unit = estimate.unit * root_weight
    whitener, coef, y_unit = map(backend.asarray, (whitener, estimate.coef / y_unit, y_unit))

    def coordinates(X: Array, root: Array) -> Array:
        U = backend.multiply(X, whitener)
        if estimate.fit_intercept:
            U[:, :1] = root
        return U

    def sums(rows: slice) -> tuple[Totals, Array]:
        X, Z, n_rows = reader.read(rows)
        root = Z[:, :1] / float(root_weight)
        errors = Z[:, 1:] / y_unit - backend.multiply(X, coef)
        totals = Totals(
            xp.ones_like(root[0, :]) * float(n_rows),
            backend.dots(root, root),
            backend.dots(root, X),
            backend.dots(root, errors),
            backend.dots(errors, errors),
        )
        return totals, work(Block(rows, X, root, errors, partial(coordinates, X, root)))

    def merge(first: tuple[Totals, Array], second: tuple[Totals, Array]) -> tuple[Totals, Array]:
        return add_up(first[0], second[0]), add(first[1], second[1])

    totals, result = fold_blocks(sums, merge, data.n_rows, 16 * data.n_columns, backend)
    totals = Totals(*map(backend.to_numpy, totals))
    if not np.isfinite(np.concat(totals)).all():
        data.check_values()
    return totals._replace(means=totals.means / root_weight), backend.to_numpy(result)


def check_rows(estimate: Estimate, totals: Totals) -> None:
    """Raise unless the count, weight, means and residuals are those of the digest."""
    digest, n_rows = estimate.digest, int(totals.n_rows[0])
    slack = 100 * max(estimate.rounding, 1e-10)
    x_size = digest.x_sd + 1e-6 * np.abs(digest.x_mean)
    x_gap = np.abs(totals.means - (digest.x_mean - estimate.centre))
    # The residuals are known only to within the rounding of the terms that they are made of.
    terms = np.hypot(digest.x_sd, digest.x_mean) @ np.abs(estimate.coef) + np.abs(digest.y_mean)
    noise = (slack * estimate.y_scale + 1e-13 * terms) / estimate.unit
    bias = (digest.intercept(estimate.coef) - estimate.intercept) / estimate.unit
    spread = np.sqrt(totals.error_squares) - estimate.rmse / estimate.unit
    if n_rows != digest.n_rows:
        cause = f"there are {n_rows:,} of positive weight, and it has {digest.n_rows:,}"
    elif not abs(totals.share[0] - 1) < 1e-4:
        cause = "their weights differ, so pass the same sample_weight as to fit"
    elif not np.all(x_gap <= slack * np.hypot(x_size, digest.x_mean - estimate.centre)):
        cause = "their means differ"
    elif not np.all(np.maximum(abs(totals.error_means - bias), abs(spread)) <= noise + 1e-3):
        cause = "their residuals differ"
    else:
        return
    raise other_rows(cause)


def room_left(estimate: Estimate, leverage: Array, backend: Backend) -> Array:
    """1 − leverage, or infinity for a row that the model fits whatever its y."""
    room = 1 - leverage
    return backend.xp.where(room > min(1e3 * estimate.rounding, 1e-3), room, np.inf)
