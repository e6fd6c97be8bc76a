"""The sandwich covariance for errors that are correlated over time: Newey and West (1987).

The meat is `Σ k(|s − t|) · score_s · score_tᵀ`, with Bartlett's `k(lag) = 1 − lag / (L + 1)`. That
is the Gram matrix of the sums of every L + 1 consecutive scores, over L + 1. Driscoll and Kraay
(1998) take the same of each period's total score.
"""

import re
from dataclasses import dataclass

import numpy as np

from .._backends import Array, Backend, Floats, check_memory, get_backend
from .._data import Grouping, GroupSums, Labels, Part, as_groupings
from .clusters import Clustered
from .covariances import Covariance, Freedom, Variance, blind_parameters, root_of, tied_products
from .estimate import Estimate
from .residuals import Residuals, Totals, read_residuals


@dataclass(frozen=True, eq=False)
class Stretch:
    """The meat of consecutive scores, with the first and last L, which the neighbours' need."""

    meat: Floats
    head: Floats
    """Of shape (k, at most L, rank)."""
    tail: Floats
    lags: int

    @classmethod
    def of(cls, scores: Array, lags: int, backend: Backend) -> "Stretch":
        """`scores` has shape (k, rows, rank)."""
        xp, (k, n_rows, rank) = backend.xp, scores.shape
        padding = xp.zeros((k, lags, rank), dtype=xp.float64, device=backend.device)
        padded = xp.concat([padding, scores, padding], axis=1)
        running = xp.cumulative_sum(padded, axis=1, include_initial=True)
        windows = running[:, lags + 1 :, :] - running[:, : n_rows + lags, :] if n_rows else scores
        meat, kept = backend.to_numpy(windows.mT @ windows) / (lags + 1), min(lags, n_rows)
        head, tail = (
            backend.to_numpy(it).copy()
            for it in (scores[:, :kept, :], scores[:, n_rows - kept :, :])
        )
        return cls(meat, head, tail, lags)

    def __add__(self, later: "Stretch") -> "Stretch":
        lags, distances = (
            self.lags,
            np.arange(self.tail.shape[1], 0, -1)[:, None] + np.arange(later.head.shape[1]),
        )
        across = self.tail.mT @ np.maximum(1 - distances / (lags + 1), 0) @ later.head
        head, tail = (
            np.concat(pair, axis=1) for pair in ((self.head, later.head), (self.tail, later.tail))
        )
        return Stretch(
            self.meat + later.meat + across + across.mT,
            head[:, :lags],
            tail[:, max(tail.shape[1] - lags, 0) :],
            lags,
        )


def usual_lags(n_periods: int) -> int:
    """Newey and West's (1994) rule of thumb."""
    return int(4 * (n_periods / 100) ** (2 / 9))


def _check_lags(lags: int, n_periods: int, noun: str) -> int:
    if lags >= n_periods:
        raise ValueError(f"lags must be under the number of {noun}, {n_periods:,}, not {lags:,}.")
    check_memory(40 * lags**2, f"weights for {lags:,} × {lags:,} lags", "Use fewer lags")
    return lags


class NeweyWest(Covariance[tuple[Stretch, Array]]):
    """The rows that have weight are consecutive periods."""

    name = "HAC"

    def __init__(self, estimate: Estimate, freedom: Freedom, lags: int | None) -> None:
        super().__init__(estimate, freedom)
        n_rows = freedom.n_rows
        self._lags = _check_lags(usual_lags(n_rows) if lags is None else lags, n_rows, "rows")

    def read(self, part: Part) -> tuple[Totals, tuple[Stretch, Array]]:
        if part.groups:
            raise TypeError(
                "For Driscoll-Kraay errors on a stream, pass frames and name the time in groups."
            )

        def sums(block: Residuals) -> tuple[Stretch, Array]:
            xp = block.backend.xp
            scores = (block.shares * block.errors).mT[:, :, None] * block.u
            if block.block.weights is not None:
                scores = xp.take(scores, xp.nonzero(block.shares[:, 0] > 0)[0], axis=1)
            return Stretch.of(scores, self._lags, block.backend), tied_products(block)

        size = self.estimate.coordinates.rank * part.data.Y.n_columns
        return read_residuals(
            self.estimate,
            part.data,
            part.backend,
            sums,
            new_columns=5 * size,
            result_values=size * self._lags,
        )

    def finish(self, sums: tuple[Stretch, Array], least: Floats) -> list[Variance]:
        (stretch, tied), n_rows, df = sums, self.freedom.n_rows, self.freedom.residual
        return [
            Variance(
                root_of(n_rows / df * meat),
                df,
                floor / df,
                blind_parameters(self.estimate, shown, floor, np.inf),
                lags=self._lags,
            )
            for meat, shown, floor in zip(
                stretch.meat, n_rows * stretch.meat + tied, least.tolist(), strict=True
            )
        ]


class DriscollKraay(Clustered):
    """The distinct times, in their order, are consecutive periods."""

    name = "HAC"

    def __init__(self, estimate: Estimate, freedom: Freedom, lags: int | None) -> None:
        super().__init__(estimate, freedom)
        self._lags = lags

    def _groupings(self, part: Part) -> list[Grouping]:
        if len(groupings := as_groupings(part.groups, part.data)) != 1:
            raise ValueError("cov='HAC' takes one label a row in groups: its time.")
        return groupings

    def _meat(self, scores: GroupSums) -> "Clustered.Meat":
        times, sums = scores.total()
        times, sums = times[sums[:, 0] > 0], sums[sums[:, 0] > 0, 1:]
        lags = min(usual_lags(len(times)), len(times) - 1) if self._lags is None else self._lags
        in_u = sums[_order_of(times)].reshape(len(sums), len(self.estimate.rmse), -1).swapaxes(0, 1)
        stretch = Stretch.of(
            in_u @ self.estimate.to_u,
            _check_lags(lags, len(times), "periods"),
            get_backend("numpy"),
        )
        return self.Meat(len(times), stretch.meat, lags)


def _order_of(times: Labels) -> Array:
    """Text sorts as time only if it all has one form that starts with the year."""
    if texts := [it for it in times.tolist() if isinstance(it, str)]:
        forms = {re.sub(r"\d", "0", text) for text in texts}
        if len(texts) < len(times) or len(forms) > 1 or not forms.pop().startswith("0000"):
            raise ValueError(
                f"The times in groups are text such as {texts[0]!r}, whose order is not known. "
                "Convert them to numbers or dates."
            )
    return np.argsort(times, kind="stable")
