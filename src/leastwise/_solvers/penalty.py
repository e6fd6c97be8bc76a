"""How much each coefficient is penalised."""

from dataclasses import dataclass

import numpy as np

from .._backends import Floats
from .._data import Layout
from .standardise import Standardised

# A penalty this heavy leaves nothing of a coefficient, and its square does not overflow.
HEAVIEST = 1e100


@dataclass(frozen=True, eq=False)
class Penalty:
    """All of a penalty but its strength."""

    factors: Floats | dict[str, float] | None = None
    """For each feature, or by the names of columns and features."""
    standardize: bool = False
    positive: bool = False

    def l1(self, problem: Standardised) -> Floats:
        """The weights in `Σ l1·|W|`, for standardised W."""
        return self._factors(problem) * self._units(problem)

    def l2_roots(self, problem: Standardised) -> Floats:
        """The weights in `Σ (root·W)²`."""
        return np.sqrt(self._factors(problem)) * self._units(problem)

    def _units(self, problem: Standardised) -> Floats:
        return problem.usable.astype(np.float64) if self.standardize else problem.to_coef

    def _factors(self, problem: Standardised) -> Floats:
        if self.factors is None:
            return np.ones(1)
        if isinstance(self.factors, dict):
            return _by_name(self.factors, problem.digest.layout)
        if len(self.factors) != len(problem.scale):
            raise ValueError(
                f"penalty_factor has {len(self.factors)} values, but the model has "
                f"{len(problem.scale)} coefficients. A categorical column has one for each level "
                "but the first."
            )
        return self.factors


def _by_name(factors: dict[str, float], layout: Layout) -> Floats:
    pairs = [(it.name, name) for it in layout.columns or () for name in it.feature_names]
    known = {name for pair in pairs for name in pair} | {it.name for it in layout.columns or ()}
    if unknown := [name for name in factors if name not in known]:
        raise ValueError(f"penalty_factor names {unknown[0]!r}, but X has no column of that name.")
    by_name = [factors.get(name, factors.get(column, 1.0)) for column, name in pairs]
    return np.array(by_name or [1.0])
