"""Fitted fixed effects, and what they add to each row's prediction."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._backends import Floats, Indices
from .._data import Grouping, Key, Labels, as_objects, positions_among


@dataclass(frozen=True, eq=False)
class Effects:
    """One absorbed factor's part of a model.

    Attributes
    ----------
    levels : ndarray of shape (n_levels,)
    values : ndarray of shape (n_levels,) or (n_levels, n_targets)
        Their weighted mean over the fitted rows is 0, so that is what an unseen level gets.
    """

    levels: Labels
    values: Floats

    def _of(self, level: object) -> Floats | None:
        place = self._places.get(level, self._places.get(str(level)))
        return None if place is None else self.values[place]

    @cached_property
    def _places(self) -> dict[object, int]:
        return {level: place for place, level in enumerate(as_objects(self.levels))}


class Offsets(NamedTuple):
    """For each factor, the effects of some rows' own labels, and each row's code."""

    values: list[Floats]
    """A further last row is for a missing label."""
    codes: list[Indices]
    unseen: list[tuple[str, list[object], Indices]]
    """A factor's name, the labels that it was not fitted to, and the rows that have them."""

    @classmethod
    def of(cls, effects: Mapping[Key, Effects], factors: Mapping[Key, Grouping]) -> "Offsets":
        found = cls([], [], [])
        for (name, fitted), (codes, labels) in zip(effects.items(), factors.values(), strict=True):
            places = positions_among(labels, fitted.levels)
            own = fitted.values.reshape(len(fitted.levels), -1)[places] * (places >= 0)[:, None]
            found.values.append(np.concat([own, np.full((1, own.shape[1]), np.nan)]))
            found.codes.append(codes)
            if places.min(initial=0) < 0:
                rows = np.flatnonzero(np.append(places, 0)[codes] < 0)
                found.unseen.append((str(name), as_objects(labels[np.unique(codes[rows])]), rows))
        return found

    def total(self) -> Floats:
        return np.asarray(sum(it[codes] for it, codes in zip(self.values, self.codes, strict=True)))
