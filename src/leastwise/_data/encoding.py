"""Which features a model shows coefficients for, and what it predicts for the others."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import ClassVar

import numpy as np

from .._backends import Flags, Floats
from .layout import Column, Columns, Layout, positions, spans


@dataclass(frozen=True, eq=False)
class Encoding:
    """A level with no weight has no coefficient, and is predicted like one that was never seen.

    A reference level has none either: its effect is in the intercept.
    """

    layout: Layout
    shares: Floats
    """Each level's share of the weight, and 1 for a number."""
    is_shown: Flags

    REFERENCE: ClassVar[int] = -1
    UNSEEN: ClassVar[int] = -2

    @classmethod
    def of(
        cls, layout: Layout, means: Floats, *, has_references: bool, fit_intercept: bool
    ) -> "Encoding":
        """Without an intercept, the first category keeps every level and stands in for it."""
        shares = np.where(layout.is_level, means, 1.0)
        is_shown = shares > 0
        for levels in layout.categories[int(not fit_intercept) :] if has_references else ():
            is_shown[levels.start + is_shown[levels].argmax()] = False
        return cls(layout, shares, is_shown)

    @cached_property
    def is_reference(self) -> Flags:
        return (self.shares > 0) & ~self.is_shown

    @cached_property
    def seen_columns(self) -> Columns:
        """With only the levels that have weight."""
        columns = self.layout.columns or ()
        if self.shares.all():
            return columns
        pairs = zip(columns, spans(columns), strict=True)
        return tuple(
            Column(it.name, it.levels and tuple(compress(it.levels, self.shares[own])))
            for it, own in pairs
        )

    @cached_property
    def lookup(self) -> list[tuple[Column, int, list[int] | None]] | None:
        """Where each column's coefficient is: for a category by code, and last for code −1."""
        if (columns := self.layout.columns) is None:
            return None
        hidden = np.where(self.shares > 0, self.REFERENCE, self.UNSEEN)
        places = np.where(self.is_shown, np.cumsum(self.is_shown) - 1, hidden).tolist()
        pairs = zip(columns, spans(columns), strict=True)
        return [
            (it, places[own.start], [*places[own], self.UNSEEN] if it.levels else None)
            for it, own in pairs
        ]

    def average_effect(self, shown: Floats, column: Column) -> Floats:
        columns = self.layout.columns or ()
        levels = spans(columns)[columns.index(column)]
        first = np.count_nonzero(self.is_shown[: levels.start])
        shares = self.shares[levels]
        weights = shares[self.is_shown[levels]] / shares.sum()
        return np.asarray(weights @ shown[first : first + len(weights)])

    @property
    def names(self) -> list[str] | None:
        return self._named(self.is_shown)

    @property
    def reference_names(self) -> list[str]:
        return self._named(self.is_reference) or []

    def shown(self, coef: Floats, intercept: Floats, fit_intercept: bool) -> tuple[Floats, Floats]:
        """The same model, from coefficients of shape (..., p, k) for all the features."""
        if self.is_shown.all():
            return coef, intercept
        coef, moved = coef.copy(), np.zeros_like(intercept)
        for levels in self.layout.categories:
            effect = coef[..., levels, :][..., self.is_reference[levels], :].sum(axis=-2)
            coef[..., levels, :] -= effect[..., None, :]
            moved += effect
        if not fit_intercept:
            coef[..., self.layout.categories[0], :] += moved[..., None, :]
        return coef[..., self.is_shown, :], intercept + moved * fit_intercept

    def whole(self, shown: Floats, layout: Layout | None = None) -> Floats:
        """Coefficients for all the features of a `layout` that may have further levels."""
        if not self.layout.categories and len(shown) == len(self.shares):
            return shown
        coef = np.zeros((len(self.shares), shown.shape[1]))
        shares = self.shares
        coef[self.is_shown] = shown
        if layout is not None and layout.n_features > len(shares):
            places = positions(layout.columns or (), self.layout.columns or (), "the model")
            coef = coef[places]
            shares = np.where(places < 0, 0.0, shares[places])
        return with_unseen_levels(coef, shares, layout or self.layout)

    def _named(self, marks: Flags) -> list[str] | None:
        names = self.layout.feature_names
        return None if names is None else [names[j] for j in np.flatnonzero(marks).tolist()]


def with_unseen_levels(coef: Floats, shares: Floats, layout: Layout) -> Floats:
    """Each level of no share gets its column's average effect. `coef` has shape (..., p, k)."""
    for levels in layout.categories:
        if not (own := shares[levels]).all():
            coef = coef.copy()
            average = own @ coef[..., levels, :] / own.sum()
            coef[..., levels.start + np.flatnonzero(own == 0), :] = average[..., None, :]
    return coef
