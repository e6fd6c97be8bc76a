"""What fixed effects cost in degrees of freedom, counted as R's fixest does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._backends import Flags, Floats, Indices
from .._data import Grouping, Key, Labels, Part, Source, as_groupings, factorise, joined_labels


class Panel(NamedTuple):
    """All counts leave out the singletons: rows that an effect of their own fits exactly."""

    names: tuple[Key, ...]
    n_levels: tuple[int, ...]
    n_parameters: int
    """With the constant."""
    n_singletons: int
    y_sd: Floats
    """Before the effects are taken out."""

    def n_parameters_outside(self, source: Source) -> int:
        """Effects that are nested in the source's clusters cost no degrees of freedom."""
        found = source.sum(_clusters_of_levels, _merge).value
        is_nested = [any(map(_is_nested, by_grouping)) for by_grouping in found]
        if not any(is_nested):
            return self.n_parameters
        return 1 + sum(
            n - 1 for n, nested in zip(self.n_levels, is_nested, strict=True) if not nested
        )


def rows_without_singletons(codes: Sequence[Indices], sizes: Sequence[int]) -> list[Indices]:
    """Each level's rows. Removing one singleton can make another, so that is repeated."""
    counts = [np.bincount(own, minlength=size) for own, size in zip(codes, sizes, strict=True)]
    lone = [np.flatnonzero(it == 1) for it in counts]
    if not any(map(len, lone)):
        return counts
    # Once a level has one row left, the sum of its rows' numbers is that row's.
    numbers, totals = np.arange(len(codes[0])), [np.zeros(size, np.int64) for size in sizes]
    for own, total in zip(codes, totals, strict=True):
        np.add.at(total, own, numbers)
    while len(
        rows := np.unique(np.concat([it[levels] for it, levels in zip(totals, lone, strict=True)]))
    ):
        for number, (own, count, total) in enumerate(zip(codes, counts, totals, strict=True)):
            np.subtract.at(count, levels := own[rows], 1)
            np.subtract.at(total, levels, rows)
            lone[number] = levels[count[levels] == 1]
    return counts


def count_parameters(is_kept: Sequence[Flags], components: Indices | None) -> int:
    """A constant can move between factors: once in each connected group of two factors' levels."""
    n_levels = sum(int(np.count_nonzero(it)) for it in is_kept)
    if components is None:
        return n_levels - (len(is_kept) - 1)
    return n_levels - int(np.count_nonzero(np.bincount(components[is_kept[0]])))


class _Pairs(NamedTuple):
    """Levels, each with its one cluster."""

    levels: Labels
    clusters: Labels


_Found = list[list[list[_Pairs] | None]]
"""For each factor and grouping: the pairs of each batch, or None if it is not nested."""


def _clusters_of_levels(part: Part) -> _Found:
    data = part.data
    rows: slice | Flags = slice(None)
    if data.weights is not None:
        rows = data.weights.host_rows(slice(0, data.n_rows))[:, 0] > 0
    groupings = [it._replace(codes=it.codes[rows]) for it in as_groupings(part.groups, data)]
    factors = [it._replace(codes=it.codes[rows]) for it in data.factors.values()]
    found = [[_pairs(factor, grouping) for grouping in groupings] for factor in factors]
    return [[None if it is None else [it] for it in row] for row in found]


def _pairs(factor: Grouping, clusters: Grouping) -> _Pairs | None:
    of_level = np.full(len(factor.labels), -1)
    of_level[factor.codes] = clusters.codes
    if (of_level[factor.codes] != clusters.codes).any():
        return None
    return _Pairs(factor.labels[of_level >= 0], clusters.labels[of_level[of_level >= 0]])


def _merge(first: _Found, second: _Found) -> _Found:
    return [
        [a and b and a + b for a, b in zip(*rows, strict=True)]
        for rows in zip(first, second, strict=True)
    ]


def _is_nested(batches: list[_Pairs] | None) -> bool:
    if batches is None or len(batches) == 1:
        return batches is not None
    return _pairs(*(factorise(joined_labels(it)) for it in zip(*batches, strict=True))) is not None
