"""What a covariance of the coefficients is, and the classical one.

Each works in the coordinates u, in which the bread of the sandwich is the identity matrix.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._backends import Array, Floats, check_memory
from .._data import Part, Source, add_up
from .._digest import column_norms
from .estimate import Estimate
from .residuals import Residuals, Totals, check_rows, least_variance, read_residuals

Sums = TypeVar("Sums", bound=tuple[Array, ...])


class Freedom(NamedTuple):
    """What the small-sample corrections count."""

    n_rows: int
    n_parameters: int

    @property
    def residual(self) -> int:
        return self.n_rows - self.n_parameters


@dataclass(frozen=True, eq=False)
class Variance:
    """One target's covariance of the coefficients of u, in `Estimate.unit`."""

    root: Floats
    """The covariance is `rootᵀ · root`."""
    df: int
    """For tests."""
    least: float = 0.0
    """A variance under this is only rounding."""
    is_blind: NDArray[np.bool] | None = None
    """The parameters that depend on a single row or cluster, which cannot show its variance."""
    n_groups: tuple[int, ...] = ()
    repaired: bool = False
    lags: int | None = None


class Covariance(ABC, Generic[Sums]):
    """An estimator of the covariance: sums over the fitted rows, and what to make of them."""

    name: str
    squares_held = 8
    """About how many p × p matrices it holds for each target."""

    def __init__(self, estimate: Estimate, freedom: Freedom) -> None:
        self.estimate, self.freedom = estimate, freedom

    @abstractmethod
    def read(self, part: Part) -> tuple[Totals, Sums]:
        """The sums of one batch or partition, on the host. Each of them adds with `+`."""

    @abstractmethod
    def finish(self, sums: Sums, least: Floats) -> list[Variance]:
        """One for each target. `least` is as from `least_variance`."""

    def without_rows(self) -> list[Variance]:
        raise ValueError(f"cov={self.name!r} has to read the fitted rows again: pass X and y.")

    def variances(self, source: Source | None) -> list[Variance]:
        p, k = self.estimate.coef.shape
        what = f"a {p:,} × {p:,} covariance for each of {k:,} target(s)"
        needed = 8 * p * p * (4 + k * self.squares_held) + 2500 * k
        check_memory(needed, what, "Fit fewer targets or features at a time")
        if source is None:
            return self.without_rows()
        totals, sums = source.sum(self._read_within, _merge).value
        check_rows(self.estimate, totals)
        with np.errstate(all="ignore"):
            return self.finish(sums, least_variance(self.estimate, totals))

    def _read_within(self, part: Part) -> tuple[Totals, Sums]:
        return self.read(part._replace(data=part.data.within(self.estimate.digest.layout)))


def _merge(first: tuple[Totals, Sums], second: tuple[Totals, Sums]) -> tuple[Totals, Sums]:
    return add_up(first[0], second[0]), add_up(first[1], second[1])


class Classical(Covariance[tuple[()]]):
    name, squares_held = "classical", 1

    def read(self, part: Part) -> tuple[Totals, tuple[()]]:
        refuse_groups(part)
        return read_residuals(self.estimate, part.data, part.backend, lambda _: ())

    def finish(self, sums: tuple[()], least: Floats) -> list[Variance]:
        return self.without_rows()

    def without_rows(self) -> list[Variance]:
        df = self.freedom.residual
        return [Variance(np.eye(self.estimate.coordinates.rank) / df**0.5, df)] * len(
            self.estimate.rmse
        )


def refuse_groups(part: Part) -> None:
    if part.groups:
        raise ValueError("groups is used only with cov='cluster' or cov='HAC'.")


def root_of(matrix: Floats) -> Floats:
    """Of a symmetric matrix, with any negative eigenvalues taken as 0."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(np.sqrt(np.maximum(values, 0))[:, None] * vectors.T)


def tied_products(block: Residuals) -> Array:
    """For each target, `Σ share · uuᵀ` over the rows whose residual is 0 though it need not be.

    These show a variance of 0, as where an outcome never occurs. A row of leverage 1 shows none.
    """
    xp = block.backend.xp
    is_inexact = block.backend.asarray(~block.estimate.is_exact)
    is_tied = (xp.abs(block.errors) < 1e-9) & (block.shares > 0) & is_inexact
    if not xp.any(is_tied):
        return 0.0
    shares = xp.where(is_tied & (block.leverage < 0.999), block.shares, 0.0)
    products = [block.outer_products(shares[:, j : j + 1]) for j in range(shares.shape[1])]
    return block.backend.to_numpy(xp.stack(products))


def blind_parameters(
    estimate: Estimate, shown: Floats, least: float, most_rank: float
) -> NDArray[np.bool]:
    """Those that depend on a direction which only one row or cluster takes.

    The residuals there add up to 0, so the direction is in the null space of `shown`, which is the
    meat over the classical variance. If that has the `most_rank` that its clusters allow, its null
    space means nothing, and only single columns can be judged.
    """
    coordinates = estimate.coordinates
    values, vectors = np.linalg.eigh(shown)
    is_null, to_parameters = values < least, unit_rows(coordinates.to_parameters())
    if not is_null.any():
        return np.zeros(len(to_parameters), bool)
    if np.count_nonzero(~is_null) < most_rank:
        return np.asarray(np.sum((to_parameters @ vectors[:, is_null]) ** 2, axis=1) > 1e3 * least)
    # A column that is constant outside one cluster has scores in proportion to the constant's.
    columns = unit_rows(coordinates.from_parameters(np.eye(len(to_parameters))).T)
    if coordinates.fit_intercept and shown[0, 0] >= least and most_rank > 1:
        shown = shown - np.outer(shown[0], shown[0]) / shown[0, 0]
        columns[0] = np.nan
    return np.asarray(np.sum(columns @ shown * columns, axis=1) < least)


def unit_rows(matrix: Floats) -> Floats:
    norms = column_norms(matrix.T)
    return np.asarray(matrix / np.where(norms > 0, norms, 1)[:, None])
