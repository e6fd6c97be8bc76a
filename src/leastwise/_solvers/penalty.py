"""How much each coefficient is penalised."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._backends import Floats
from .._data import Layout
from .._digest import Centred
from .problem import Problem

# A penalty this heavy leaves nothing of a coefficient, and its square does not overflow.
HEAVIEST = 1e100


@dataclass(frozen=True, eq=False)
class Penalty:
    """All of a penalty but its strength."""

    factors: Floats | dict[str, float] | None = None
    """For each coefficient, or by the names of columns and features."""
    standardize: bool = False
    positive: bool = False

    def resolved(self, rows: Centred) -> Self:
        """With a factor for each feature of these rows."""
        layout, factors = rows.layout, self.factors
        if factors is None or isinstance(factors, dict):
            return replace(self, factors=_by_name(factors or {}, layout))
        if len(factors) == layout.n_features:
            return self
        has_coef = ~layout.is_level | (rows.x_mean > 0)
        if len(factors) != has_coef.sum():
            raise ValueError(
                f"penalty_factor has {len(factors)} values, but the model has {has_coef.sum()} "
                "coefficients. A categorical column has one for each of its levels."
            )
        everywhere = np.ones(layout.n_features)
        everywhere[has_coef] = factors
        return replace(self, factors=everywhere)

    def problem(self, rows: Centred, fit_intercept: bool) -> Problem:
        """This and the rest are for a resolved penalty."""
        return Problem.of(rows, fit_intercept, self._factors > 0)

    def l1(self, problem: Problem) -> Floats:
        """The weights in `Σ l1·|W|`, for standardised W."""
        return self._factors * self._units(problem)

    def l2_roots(self, problem: Problem) -> Floats:
        """The weights in `Σ (root·W)²`."""
        return np.sqrt(self._factors) * self._units(problem)

    @property
    def _factors(self) -> Floats:
        assert isinstance(self.factors, np.ndarray)
        return self.factors

    def _units(self, problem: Problem) -> Floats:
        return (
            problem.units.usable.astype(np.float64) if self.standardize else problem.units.to_coef
        )


def _by_name(factors: dict[str, float], layout: Layout) -> Floats:
    if not factors:
        return np.ones(layout.n_features)
    pairs = [(it.name, name) for it in layout.columns or () for name in it.feature_names]
    known = {name for pair in pairs for name in pair}
    # A level may be named before any row has it.
    prefixes = tuple(f"{it.name}=" for it in layout.columns or () if it.levels is not None)
    if unknown := [name for name in factors if name not in known and not name.startswith(prefixes)]:
        raise ValueError(f"penalty_factor names {unknown[0]!r}, but X has no column of that name.")
    return np.array([factors.get(name, factors.get(column, 1.0)) for column, name in pairs])
