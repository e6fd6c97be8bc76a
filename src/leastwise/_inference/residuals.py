"""A second read of the fitted rows, which also proves that they are the fitted rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from .._backends import Array, Backend, Block, Floats, Shifted
from .._data import Dataset, RowReader, add_up
from .._digest import products_with
from .estimate import Estimate, other_rows

Sums = TypeVar("Sums", bound=tuple[Array, ...])


@dataclass(frozen=True, eq=False)
class Residuals:
    """A block of the fitted rows."""

    estimate: Estimate
    backend: Backend
    rows: slice
    block: Block
    shares: Array
    """A column of each row's share of all the weight."""
    errors: Array
    """The residuals, in `Estimate.unit`. They are 0 for a row of no weight."""

    @cached_property
    def u(self) -> Array:
        u = self.backend.project(self.block.features, self.estimate.to_u)
        return u if self.block.weights is None else self.backend.xp.where(self.shares > 0, u, 0.0)

    @cached_property
    def leverage(self) -> Array:
        return self.shares * self.backend.row_dots(self.u, self.u)[:, None]

    def outer_products(self, factors: Array) -> Array:
        """`Σ factor · uuᵀ`, for a column of factors that are not negative."""
        backend = self.backend
        if "u" in vars(self) or not _can_whiten_last(self.estimate):
            return backend.moments(Block([Shifted.as_is(self.u)], [], factors)).gram[1:, 1:]
        to_u = backend.asarray(self.estimate.to_u)
        return to_u.mT @ backend.moments(Block(self.block.features, [], factors)).gram @ to_u


class Totals(NamedTuple):
    """Sums that the digest predicts. Each row counts by its share of the weight."""

    n_rows: Array
    means: Array
    """Of `[1, x − centre]`."""
    scores: Array
    """Of those times each target's residual."""
    squares: Array
    """Of the residuals."""


def read_residuals(
    estimate: Estimate,
    data: Dataset,
    backend: Backend,
    work: Callable[[Residuals], Sums],
    *,
    new_columns: int = 0,
    result_values: int = 0,
) -> tuple[Totals, Sums]:
    """Call `work` on each block, and add up its results. The rest is as for `RowReader.reduce`."""
    digest, coordinates, xp = estimate.digest, estimate.coordinates, backend.xp
    reader = RowReader(data, coordinates.shift, backend)
    backend = reader.backend
    bias = coordinates.y_gap - coordinates.x_gap @ estimate.coef
    matrix = -np.vstack([bias, estimate.coef]) / estimate.unit
    unit = backend.asarray(estimate.unit)

    def sums(rows: slice) -> tuple[Totals, Sums]:
        block = reader.block(rows)
        errors = backend.project(block.features, matrix)
        errors += backend.form(Block(block.targets, []))[0] / unit
        if block.weights is None:
            shares = xp.full_like(errors[:, :1], 1 / digest.weight)
        else:
            shares = xp.astype(block.weights, xp.float64, copy=False) / digest.weight
            errors = xp.where(shares > 0, errors, 0.0)
        found = products_with(block._replace(weights=shares), errors, 0, backend)
        totals = Totals(found.n_rows, found.means, found.A, found.squares)
        return totals, work(Residuals(estimate, backend, rows, block, shares, errors))

    def merge(first: tuple[Totals, Sums], second: tuple[Totals, Sums]) -> tuple[Totals, Sums]:
        return add_up(first[0], second[0]), add_up(first[1], second[1])

    new_columns += 4 * data.Y.n_columns
    totals, result = reader.reduce(
        sums, merge, new_columns=new_columns, result_values=result_values
    )
    totals = Totals(float(totals.n_rows), *map(backend.to_numpy, totals[1:]))
    if not np.isfinite(np.concat(totals[1:], axis=None)).all():
        data.check_values()
    return totals, result


def check_rows(estimate: Estimate, totals: Totals) -> None:
    """Raise unless the count, weight, means and residuals are those of the digest."""
    digest, coordinates, n_rows = estimate.digest, estimate.coordinates, int(totals.n_rows)
    slack = max(100 * coordinates.rounding, 1e-5)  # the digest may have been summed in float32
    offsets = digest.x_mean - coordinates.centre
    x_size = np.hypot(digest.x_sd + 1e-6 * np.abs(digest.x_mean), offsets)
    noise = (
        slack * coordinates.problem.units.y_scale + 100 * estimate.rounding
    ) / estimate.unit + 1e-3
    bias = (digest.intercept(estimate.coef) - estimate.intercept) / estimate.unit
    spread = np.sqrt(totals.squares) - estimate.rmse / estimate.unit
    if n_rows != digest.n_rows:
        cause = f"there are {n_rows:,} of positive weight, and it has {digest.n_rows:,}"
    elif not abs(totals.means[0] - 1) < 1e-4:
        cause = "their weights differ, so pass the same sample_weight as to fit"
    elif not np.all(np.abs(totals.means[1:] - offsets) <= slack * x_size):
        cause = "their means differ"
    elif not np.all(np.maximum(abs(totals.scores[0] - bias), abs(spread)) <= noise):
        cause = "their residuals differ"
    else:
        return
    raise other_rows(cause)


def least_variance(estimate: Estimate, totals: Totals) -> Floats:
    """For each target, the share of the classical variance under which a robust one is rounding.

    The scores would add up to 0 but for the error in the coefficients, so their sum measures it.
    """
    drift = np.sum((estimate.to_u.T @ totals.scores) ** 2, axis=0)
    return np.asarray(1e-11 + 100 * estimate.digest.n_rows * drift)


def _can_whiten_last(estimate: Estimate) -> bool:
    """That spares a product for each row, and magnifies rounding by the variance inflation."""
    coordinates, digest = estimate.coordinates, estimate.digest
    largest = max(np.abs(estimate.to_u).max(initial=0), np.abs(digest.x_mean).max(initial=0))
    return bool(
        estimate.stages is None
        and coordinates.inflation[coordinates.is_shown].max(initial=0) < 1e4
        and max(largest, digest.x_sd.max(initial=0)) < 1e50
    )
