"""Two-stage least squares, from one digest of the regressors and the instruments.

With an orthonormal basis Q of the exogenous columns and the instruments in the factor R, the first
stage's fitted values are `QQᵀR`. The second stage is least squares on those.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from .._backends import Backend, Flags, Floats
from .._data import Encoding, Layout
from .._digest import Digest, column_norms
from .coordinates import Coordinates


class Instruments(NamedTuple):
    """The role of each feature of a layout that has the instruments too."""

    layout: Layout
    is_endogenous: Flags
    is_instrument: Flags
    positions: tuple[int, ...]
    """Of the instruments in an array X."""

    @property
    def regressors(self) -> Layout:
        layout, columns = self.layout, self.layout.columns
        if columns is None:
            return replace(layout, n_features=int(np.count_nonzero(~self.is_instrument)))
        starts = np.cumsum([0, *(column.width for column in columns)])
        return layout.with_columns(
            tuple(it for it, j in zip(columns, starts, strict=False) if not self.is_instrument[j])
        )


class TwoStages:
    def __init__(
        self,
        digest: Digest,
        roles: Instruments,
        encoding: Encoding,
        fit_intercept: bool,
        backend: Backend,
    ) -> None:
        """The `encoding` is of the regressors alone."""
        is_shown, shares = np.zeros_like(roles.is_instrument), np.ones(len(roles.is_instrument))
        is_shown[~roles.is_instrument], shares[~roles.is_instrument] = (
            encoding.is_shown,
            encoding.shares,
        )

        def coordinates(rows: Digest, is_used: Flags) -> Coordinates:
            return Coordinates(
                rows, Encoding(digest.layout, shares, is_used), fit_intercept, backend
            )

        self.roles, self.endogenous = roles, np.flatnonzero(is_shown & roles.is_endogenous)
        self.exogenous = coordinates(digest, is_shown & ~roles.is_endogenous)
        self.first = first = coordinates(
            digest, (is_shown & ~roles.is_endogenous) | roles.is_instrument
        )
        if (n_useful := first.rank - self.exogenous.rank) < len(self.endogenous):
            raise ValueError(
                f"There are {len(self.endogenous)} endogenous feature(s), but only {n_useful} "
                "instrument(s) vary apart from the exogenous features and any effects."
            )
        self._R = digest.R if fit_intercept else np.vstack([digest.x_mean, digest.R])
        columns, fitted = roles.is_endogenous, self._R.copy()
        fitted[:, columns] = first.basis @ (loads := first.basis.T @ self._R[:, columns])
        projected = replace(digest, R=fitted[int(not fit_intercept) :])
        if not fit_intercept:
            projected = replace(projected, x_centre=fitted[0], x_offset=np.zeros(len(columns)))
        self.second = second = coordinates(projected, is_shown)
        # A row's fitted values are linear in the row, and so are its coordinates.
        whitener = (
            second.whitener * ~columns[:, None] + first.whitener @ loads @ second.whitener[columns]
        )
        self.to_u = second.to_u.copy()
        self.to_u[:, int(fit_intercept) :] = np.vstack([-second.x_gap @ whitener, whitener])

    def first_stage_f(self, df: int) -> Floats:
        """For each endogenous feature, the classical F of the instruments."""
        columns = self._R[:, self.endogenous]
        full, without = (it.basis @ (it.basis.T @ columns) for it in (self.first, self.exogenous))
        ratios = column_norms(full - without) / column_norms(columns - full)
        return np.asarray(ratios**2 * df / (self.first.rank - self.exogenous.rank))

    def sargan(self, coef: Floats, rmse: Floats) -> tuple[Floats, Floats]:
        """For each target, n·R² of the residuals on all the exogenous columns, and its p."""
        if not (df := self.first.rank - self.second.rank):
            return np.full(len(rmse), np.nan), np.full(len(rmse), np.nan)
        explained = column_norms(self.first.basis.T @ (self.first.problem.C - self._R @ coef))
        statistic = self.first.digest.n_rows * (explained / rmse) ** 2
        return statistic, chdtrc(df, statistic)
