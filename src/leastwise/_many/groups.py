"""A fit for each group: sums by group, the batched solver, and a second read of those in doubt."""

from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Generic, NamedTuple

import numpy as np

from .._backends import Array, Codes, Flags, Floats, Indices
from .._data import (
    Grouping,
    InMemory,
    Labels,
    Layout,
    Outcome,
    Part,
    Source,
    add_present,
    factorise,
    is_time_to_merge,
    joined_labels,
    no_weight,
    positions_among,
    reduce_blocks,
)
from .careful import put_carefully
from .pieces import Factors, Kind, Products, Tree
from .rows import GroupedRows, sorted_by
from .solver import Answers, Settings, Solver, Sums

# The sums of this many blocks' worth of groups are held at a time.
_BLOCKS_OF_SUMS = 4
# Rounding grows with the length of a sum, so this many rows and some for each group are a block.
_ROWS_A_BLOCK, _ROWS_A_GROUP = 2**14, 64


class ByGroup(NamedTuple):
    labels: Labels
    answers: Answers
    n_rows: Floats
    layout: Layout


def solve_groups(source: Source, settings: Settings) -> Outcome[ByGroup]:
    with np.errstate(all="ignore"):
        if isinstance(source, InMemory):
            return source.outcome(_in_memory(_rows_of(source.part), settings))
        if source.can_reread:
            return _in_two_reads(source, settings)
        outcome = source.sum(partial(_factors_of_part, None), add_present)
        labels, factors = _total(outcome.value)
        answers = Answers.empty(factors.pairs, len(labels))
        put_carefully(answers, np.arange(len(labels)), factors, factors.n_rows, settings)
        return outcome.holding(ByGroup(labels, answers, factors.n_rows, outcome.value.layout))


def _in_memory(rows: GroupedRows, settings: Settings) -> ByGroup:
    assert rows.groups is not None
    (codes, labels), pairs, backend = rows.groups, rows.pairs, rows.backend
    answers, n_rows = Answers.empty(pairs, len(labels)), np.empty(len(labels))
    solver, in_doubt = Solver(pairs, settings, rows.eps, backend), np.empty(len(labels), bool)

    def solve(own: GroupedRows, groups: slice) -> None:
        sums = _sums(own, settings)
        n_rows[groups] = backend.to_numpy(sums.n_rows)
        found, in_doubt[groups] = solver.solve(sums)
        answers.put(groups, found)

    size = max(_BLOCKS_OF_SUMS * backend.block_bytes // (8 * pairs.size), 1)
    if len(labels) <= size:
        with backend.activate():
            solve(rows, slice(None))
    else:
        size = max(size // _BLOCKS_OF_SUMS, 1)
        order = sorted_by(buckets := codes // size)
        edges = np.concat([[0], np.bincount(buckets).cumsum()])

        def solve_bucket(number: int) -> None:
            own, groups = (
                slice(*edges[number : number + 2].tolist()),
                slice(number * size, (number + 1) * size),
            )
            picked = own if order is None else order[own]
            if own.start == own.stop:
                n_rows[groups], in_doubt[groups] = 0, False
            else:
                solve(
                    rows.subset(picked, Grouping(codes[picked] - groups.start, labels[groups])),
                    groups,
                )

        edges = np.pad(edges, (0, (n_buckets := -(-len(labels) // size)) + 1 - len(edges)), "edge")
        backend.each(solve_bucket, n_buckets)
    if (in_doubt := in_doubt & (n_rows >= settings.least_rows(pairs.n_features))).any():
        fits, factors = _factors(rows, in_doubt)
        put_carefully(answers, fits, factors, factors.n_rows, settings)
    return ByGroup(labels, answers, n_rows, rows.data.layout)


def _in_two_reads(source: Source, settings: Settings) -> Outcome[ByGroup]:
    outcome = source.sum(partial(_products_of_part, settings), add_present)
    (labels, products), backend = _total(outcome.value), outcome.backend
    pairs, in_doubt = products.pairs, np.empty(len(labels), bool)
    answers = Answers.empty(pairs, len(labels))
    solver = Solver(pairs, settings, outcome.value.eps, backend.for_size(products.values.size))

    def solve(groups: slice) -> None:
        found, in_doubt[groups] = solver.solve(products[groups].on(backend))
        answers.put(groups, found)

    reduce_blocks(solve, lambda *_: None, len(labels), 8 * pairs.size, backend)
    (fits,) = np.nonzero(in_doubt & (products.n_rows >= settings.least_rows(pairs.n_features)))
    if len(fits):
        again = source.sum(partial(_factors_of_part, labels[fits]), add_present).value
        found, factors = _total(again) if again else (labels[:0], Factors.zeros(pairs, 0))
        places = Grouping(np.arange(len(found)), found).matched_to(labels[fits])
        if len(found) < len(fits) or (factors.n_rows != products.n_rows[fits[places]]).any():
            raise ValueError("The batches held other rows when they were read a second time.")
        put_carefully(answers, fits[places], factors, factors.n_rows, settings)
    return outcome.holding(ByGroup(labels, answers, products.n_rows, outcome.value.layout))


def _rows_of(part: Part) -> GroupedRows:
    if (rows := GroupedRows.of(part)).groups is None:
        raise TypeError(
            "fit_groups needs groups: a label for each row, or a column's name. In a stream of "
            "tuples they come fourth, as in (X, y, None, groups)."
        )
    codes, labels = rows.groups
    if part.is_whole and not len(labels):
        raise no_weight(drops_missing=True)
    if codes.min() >= 0:
        return rows
    # Rows with no label have no weight, so they may join any group.
    return replace(rows, groups=Grouping(np.maximum(codes, 0), labels))


def _sums(rows: GroupedRows, settings: Settings) -> Sums:
    assert rows.groups is not None
    (codes, labels), backend, pairs = rows.groups, rows.backend, rows.pairs
    anchors = np.zeros((len(labels), pairs.width - 1))
    if settings.fit_intercept:
        chosen = _row_of_each(codes, len(labels), rows.weights)
        anchors = np.where(chosen[:, None] < 0, 0.0, rows.values(np.maximum(chosen, 0)))
    anchors = backend.asarray(anchors)

    def read(own: slice) -> Array:
        block = rows.anchored(own, rows.weights_of(own), Codes(codes[own], len(labels)), anchors)
        return backend.group_moments(block, pairs)

    row_bytes, least_rows = 32 * pairs.size, 1
    if backend.works_in_place():
        row_bytes = 8 * pairs.width
        least_rows = _ROWS_A_BLOCK + _ROWS_A_GROUP * len(labels)
        if not all(it.is_read_in_place(backend) for it in (rows.data.X, rows.data.Y)):
            least_rows = min(least_rows, len(labels) * pairs.order)
    products = reduce_blocks(read, add, len(codes), row_bytes, backend, least_rows=least_rows)
    if not backend.xp.isfinite(backend.xp.sum(products[:, : pairs.width])):
        rows.check_values()
    if rows.weights is None:
        return Sums(products, anchors.mT, products[:, 0])
    counts = np.bincount(codes[rows.weights > 0], minlength=len(labels))
    return Sums(products, anchors.mT, backend.asarray(counts.astype(np.float64)))


def _row_of_each(codes: Indices, n_groups: int, weights: Floats | None) -> Indices:
    """A row of each group that has weight, or −1. A sample mostly finds them all."""
    chosen = np.full(n_groups, -1)
    for step in (len(codes) // (16 * n_groups) | 1, 1):
        rows = np.arange(0, len(codes), step)
        rows = rows if weights is None else rows[weights[::step] > 0]
        chosen[codes[rows]] = rows
        if step == 1 or chosen.min() >= 0:
            break
    return chosen


def _factors(rows: GroupedRows, is_wanted: Flags) -> tuple[Indices, Factors]:
    """Of the wanted groups, with their numbers."""
    assert rows.groups is not None
    (picked,) = np.nonzero(is_wanted[codes := rows.groups.codes])
    order = sorted_by(codes[picked])
    picked = picked if order is None else picked[order]
    (fits,), counts = np.nonzero(is_wanted), np.bincount(codes[picked], minlength=len(is_wanted))
    stops = counts[fits].cumsum()
    tree = Tree(lambda numbers: rows.factors(picked[numbers]), len(picked))
    return fits, tree.ranges(stops - counts[fits], stops)


@dataclass(frozen=True, eq=False)
class _Batches(Generic[Kind]):
    """Pieces by label, which add with `+`."""

    batches: tuple[tuple[Labels, Kind], ...]
    layout: Layout
    eps: Floats

    def __add__(self, other: "_Batches[Kind]") -> "_Batches[Kind]":
        eps = np.maximum(self.eps, other.eps)
        both = _Batches((*self.batches, *other.batches), self.layout, eps)
        if is_time_to_merge([len(labels) for labels, _ in both.batches]):
            return replace(both, batches=(_total(both),))
        return both


def _total(found: _Batches[Kind] | None) -> tuple[Labels, Kind]:
    if found is None:  # no row has a label
        raise no_weight(drops_missing=True)
    codes, labels = factorise(joined_labels([labels for labels, _ in found.batches]))
    pieces = found.batches[0][1].joined([pieces for _, pieces in found.batches])
    order, counts = np.argsort(codes, kind="stable"), np.bincount(codes)
    tree, stops = Tree(lambda numbers: pieces[order[numbers]], len(order)), counts.cumsum()
    return labels, tree.ranges(stops - counts, stops)


def _products_of_part(settings: Settings, part: Part) -> _Batches[Products] | None:
    rows = _rows_of(part)
    assert rows.groups is not None
    if not len(rows.groups.labels):
        return None
    with rows.backend.activate():
        values, anchors, n_rows = map(rows.backend.to_numpy, _sums(rows, settings)[:3])
    products = Products.of(rows.pairs, values, anchors.T, n_rows)
    return _Batches(((rows.groups.labels, products),), part.data.layout, rows.eps)


def _factors_of_part(wanted: Labels | None, part: Part) -> _Batches[Factors] | None:
    rows = _rows_of(part)
    assert rows.groups is not None
    is_wanted = np.ones(len(labels := rows.groups.labels), bool)
    if wanted is None:
        rows.check_values()
    else:
        is_wanted = positions_among(labels, wanted) >= 0
    if not (len(labels) and is_wanted[rows.groups.codes].any()):
        return None
    fits, factors = _factors(rows, is_wanted)
    return _Batches(((labels[fits], factors),), part.data.layout, rows.eps)
