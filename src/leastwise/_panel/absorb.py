"""Take fixed effects out of the rows, by the Frisch-Waugh-Lovell theorem.

For `Z = [X, y]` and the dummies D, one read gives DᵀWZ and the levels' codes. With A from
`DᵀWD · A = DᵀWZ`, the slopes are those of the rows `Z − D·A`, which the next read digests. An error
in A enters that digest only squared.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._backends import Array, Flags, Floats, Indices
from .._data import (
    Demeaned,
    Grouping,
    GroupSums,
    Key,
    LabelledSums,
    Labels,
    Layout,
    Masked,
    Outcome,
    Part,
    RowReader,
    Shift,
    Source,
    add_up,
)
from .._digest import Digest, read_digest, relative_rounding
from .._solvers import Convergence, solve_effects
from .counting import Panel, count_parameters, rows_without_singletons
from .effects import Effects

# What each step of conjugate gradients may leave of a column that the effects absorb.
_LEFT_A_STEP = 3e-11


class _Batch(NamedTuple):
    factors: dict[Key, Grouping]
    weights: Floats | None


@dataclass(frozen=True, eq=False)
class _Transform:
    """From a part of the source to its rows of `Z − D·A`. Singletons lose their weight."""

    layout: Layout
    shift: Shift
    labels: list[Labels]
    is_kept: list[Flags] | None
    effects: list[Floats] | None = None
    """A, about the shift. Without it, the rows stay as they are."""
    shares: Floats | None = None
    """These are added back, so that the mean of a category's level is still its share."""

    def __call__(self, part: Part) -> Part:
        data, p = part.data.within(self.layout), self.layout.n_features
        codes = [
            it.matched_to(known)
            for it, known in zip(data.factors.values(), self.labels, strict=True)
        ]
        X, Y, weights = data.X, data.Y, data.weights
        if self.is_kept is not None:
            marks = [is_kept[own] for is_kept, own in zip(self.is_kept, codes, strict=True)]
            weights = Masked.of(weights, np.logical_and.reduce(marks))
        if self.effects is not None:
            x_centre = self.shift.x_centre - (0 if self.shares is None else self.shares)
            X = Demeaned.of(X, x_centre, [it[:, :p] for it in self.effects], codes, part.backend)
            Y = Demeaned.of(
                Y, self.shift.y_centre, [it[:, p:] for it in self.effects], codes, part.backend
            )
        return part._replace(data=replace(data, X=X, Y=Y, weights=weights, layout=self.layout))


@dataclass(frozen=True, eq=False)
class Absorbed:
    source: Source
    """The rows without the effects."""
    digest: Outcome[Digest]
    """Of those."""
    panel: Panel
    convergence: Convergence
    varied: Flags
    """The features that were not constant beforehand."""
    _transform: _Transform
    _level_weights: list[Floats]

    def effects(self, coef: Floats) -> tuple[dict[Key, Effects], Floats]:
        """And the intercept."""
        transform, found = self._transform, {}
        intercept = transform.shift.y_centre - transform.shift.x_centre @ coef
        for name, labels, A, weights in zip(
            self.panel.names,
            transform.labels,
            transform.effects or (),
            self._level_weights,
            strict=True,
        ):
            values = A[:, len(coef) :] - A[:, : len(coef)] @ coef
            mean = weights / weights.sum() @ values
            values, intercept = (values - mean)[weights > 0], intercept + mean
            found[name] = Effects(
                labels[weights > 0], values[:, 0] if transform.layout.flat else values
            )
        return found, intercept


def absorb(source: Source) -> Absorbed:
    if not source.can_reread:
        raise TypeError(
            "absorb reads the rows more than once, and these batches can be read only once. Pass a "
            "list of them, an object whose __iter__ starts afresh, or a lazy frame."
        )
    before = read_digest(source)
    raw, shift = before.value, before.value.centring(True)
    batches, *by_factor = source.sum(partial(_read_sums, raw.layout, shift), add_up).value
    labels, sums = map(list, zip(*(it.total() for it in by_factor), strict=True))
    codes, weights = _rows_with_weight(batches, labels)
    # In these units each column has a norm of 1.
    sd = np.concat([raw.x_sd, raw.y_sd])
    norms = raw.weight * np.concat([[1], np.where(sd > 0, sd, 1)])
    shares = np.full(len(codes[0]), 1 / raw.weight) if weights is None else weights / raw.weight
    solved = solve_effects(codes, shares, [it / norms for it in sums])
    effects = [values * (norms[1:] / raw.weight) for values in solved.values]

    counts = rows_without_singletons(codes, list(map(len, labels)))
    is_kept, n_singletons = [it > 0 for it in counts], raw.n_rows - int(counts[0].sum())
    if n_singletons == raw.n_rows:
        raise ValueError(
            "The effects fit every row exactly, so nothing is left to fit the slopes to."
        )
    transform = _Transform(raw.layout, shift, labels, is_kept if n_singletons else None)
    kept = read_digest(source.mapped(transform)).value if n_singletons else raw
    transform = replace(transform, effects=effects, shares=kept.x_mean * raw.layout.is_level)
    within = read_digest(demeaned := source.mapped(transform)).value
    names, n_levels = tuple(batches[0].factors), tuple(int(it.sum()) for it in is_kept)
    panel = Panel(
        names, n_levels, count_parameters(is_kept, solved.components), n_singletons, kept.y_sd
    )
    digest = _with_earlier_rounding(within, raw, _LEFT_A_STEP * solved.n_steps)
    return Absorbed(
        source=demeaned,
        digest=before.holding(digest),
        panel=panel,
        convergence=Convergence(max(solved.n_steps, 1), not solved.converged, np.nan),
        varied=raw.x_sd > 0,
        _transform=transform,
        _level_weights=[it[:, 0] for it in sums],
    )


def _read_sums(layout: Layout, shift: Shift, part: Part) -> tuple[Array, ...]:
    """The batch, and for each factor its levels' sums of `weight · [1, Z]`."""
    data = part.data.within(layout)
    reader = RowReader(data, shift, part.backend)
    backend = reader.backend
    factors = {
        name: it._replace(codes=np.maximum(it.codes, 0)) if data.X.has_gaps else it
        for name, it in data.factors.items()
    }
    groupings = [
        it if len(it.labels) else it._replace(labels=np.zeros(1)) for it in factors.values()
    ]

    def sums(rows: slice) -> tuple[Array, ...]:
        block = reader.block(rows)
        columns = [*block.features, *block.targets]
        weights = (
            None if block.weights is None else backend.xp.astype(block.weights, backend.xp.float64)
        )
        return tuple(backend.group_sums(columns, weights, it.of(rows)) for it in groupings)

    size = sum(len(it.labels) for it in groupings) * data.n_columns
    found = reader.reduce(sums, add_up, result_values=size)
    totals = map(backend.to_numpy, found)
    weights = None if data.weights is None else data.weights.host_rows(slice(0, data.n_rows))[:, 0]
    pairs = zip(groupings, totals, strict=True)
    return [_Batch(factors, weights)], *(
        GroupSums((LabelledSums(it.labels, own),)) for it, own in pairs
    )


def _rows_with_weight(
    batches: list[_Batch], labels: list[Labels]
) -> tuple[list[Indices], Floats | None]:
    """Each factor's codes, and the weights."""
    codes = []
    for name, known in zip(batches[0].factors, labels, strict=True):
        pieces = [batch.factors[name].matched_to(known) for batch in batches]
        codes.append(pieces[0] if len(pieces) == 1 else np.concat(pieces))
    if all(batch.weights is None for batch in batches):
        return codes, None
    lengths = [len(next(iter(batch.factors.values())).codes) for batch in batches]
    weights = np.concat(
        [
            np.ones(n) if it.weights is None else it.weights
            for it, n in zip(batches, lengths, strict=True)
        ]
    )
    return (
        (codes, weights)
        if weights.all()
        else ([it[weights > 0] for it in codes], weights[weights > 0])
    )


def _with_earlier_rounding(within: Digest, raw: Digest, left: float) -> Digest:
    """A column was rounded in proportion to its size beforehand, however little is left of it."""

    def eps(given: Floats, sd: Floats, mean: Floats, sd_now: Floats, mean_now: Floats) -> Floats:
        unit = np.where(sd > 0, sd, 1)
        moved = (relative_rounding(given, np.hypot(sd, mean), unit) + left) * unit
        return np.asarray(moved / np.maximum(2 * np.hypot(sd_now, mean_now), moved * 1e-3))

    return replace(
        within,
        eps=eps(raw.eps, raw.x_sd, raw.x_mean, within.x_sd, within.x_mean),
        y_eps=eps(raw.y_eps, raw.y_sd, raw.y_mean, within.y_sd, within.y_mean),
        n_dropped=raw.n_dropped,
    )
