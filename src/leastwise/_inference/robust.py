"""The sandwich covariances for errors of unequal variance: White's HC0, and HC1 to HC3.

The meat is `Σ (share · residual)² / (1 − leverage)^power · uuᵀ`. See MacKinnon and White (1985).
"""

from typing import NamedTuple

import numpy as np

from .._backends import Array, Floats
from .._data import Part
from .._digest import LEAST_ROOM, LoneRows
from .covariances import (
    Covariance,
    Freedom,
    Variance,
    blind_parameters,
    refuse_groups,
    root_of,
    tied_products,
    unit_rows,
)
from .deletion import delete_each
from .estimate import Estimate
from .residuals import Residuals, Totals, read_residuals

POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


class _Sums(NamedTuple):
    meat: Array
    tied: Array
    lone: LoneRows | list[int]
    """Rows that are left out of the meat. Within a pass, only their positions."""


class Robust(Covariance[_Sums]):
    def __init__(self, estimate: Estimate, freedom: Freedom, name: str) -> None:
        super().__init__(estimate, freedom)
        self.name, self._power = name, POWERS[name]
        if self._power:
            estimate.refuse_without_leverage(f"cov={name!r}")

    def read(self, part: Part) -> tuple[Totals, _Sums]:
        refuse_groups(part)
        data, backend, xp = part.data, part.backend, part.backend.xp

        def sums(block: Residuals) -> _Sums:
            factors, lone = (block.shares * block.errors) ** 2, []
            if self._power:
                room = 1 - block.leverage
                is_lone = room < LEAST_ROOM[data.X.precision]
                factors = xp.where(is_lone, 0.0, factors / room**self._power)
                lone = (backend.to_numpy(xp.nonzero(is_lone)[0]) + block.rows.start).tolist()
            meat = [block.outer_products(factors[:, j : j + 1]) for j in range(factors.shape[1])]
            return _Sums(xp.stack(meat), tied_products(block), lone)

        n_made = data.X.n_columns * bool(self._power)
        totals, (meat, tied, lone) = read_residuals(
            self.estimate,
            data,
            backend,
            sums,
            new_columns=n_made,
            result_values=data.Y.n_columns * data.X.n_columns**2,
        )
        # A later batch may have a lone row, and by then these rows will have gone.
        if self._power and (lone or not part.is_whole):
            lone = LoneRows.set_apart(data, np.array(lone, np.int64), backend)
        return totals, _Sums(backend.to_numpy(meat), tied, lone)

    def finish(self, sums: _Sums, least: Floats) -> list[Variance]:
        estimate, n_rows, df = self.estimate, self.freedom.n_rows, self.freedom.residual
        # Each lone row's term is kept as a row of the root, since it can dwarf all the others.
        moves = np.zeros((len(least), 0, estimate.coordinates.rank))
        if isinstance(sums.lone, LoneRows) and len(sums.lone):
            room, errors, pulls, _ = delete_each(estimate, sums.lone)
            moves = (errors * room ** (1 - self._power / 2)).T[:, :, None] * pulls
        shown = n_rows * sums.meat + sums.tied
        factor = n_rows / df if self.name == "HC1" else 1
        return [
            Variance(
                np.concat([own, root_of(factor * meat)]),
                df,
                floor / df,
                blind_parameters(estimate, seen + unit_rows(own).T @ unit_rows(own), floor, np.inf),
            )
            for meat, seen, own, floor in zip(sums.meat, shown, moves, least.tolist(), strict=True)
        ]
