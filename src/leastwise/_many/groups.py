"""A fit for each group: sums by group, the batched solver, and a second read of those in doubt."""

from collections.abc import Callable
from dataclasses import replace
from operator import add
from typing import NamedTuple

import numpy as np

from .._backends import Array, Codes, Flags, Floats, Indices
from .._data import (
    Grouping,
    Labels,
    Layout,
    Part,
    no_weight,
    reduce_blocks,
)
from .careful import put_carefully
from .pieces import Factors, Tree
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


def solve_groups(rows: GroupedRows, settings: Settings) -> ByGroup:
    labels, pairs, backend = rows.groups.labels, rows.pairs, rows.backend
    answers, solver = Answers.empty(pairs, len(labels)), Solver(pairs, settings, rows.eps, backend)
    n_rows, in_doubt = np.zeros(len(labels)), np.zeros(len(labels), bool)

    def solve(own: GroupedRows, groups: slice) -> None:
        sums = sums_of(own, settings)
        n_rows[groups] = backend.to_numpy(sums.n_rows)
        found, in_doubt[groups] = solver.solve(sums)
        answers.put(groups, found)

    _for_some_at_a_time(solve, rows)
    if (in_doubt := in_doubt & (n_rows >= settings.least_rows(pairs.n_features))).any():
        fits, factors = factors_of(rows, in_doubt)
        put_carefully(answers, fits, factors, factors.n_rows, settings)
    return ByGroup(labels, answers, n_rows, rows.data.layout)


def _for_some_at_a_time(work: Callable[[GroupedRows, slice], None], rows: GroupedRows) -> None:
    """Give `work` the rows of as many consecutive groups as have sums that fit a block."""
    (codes, labels), backend = rows.groups, rows.backend
    size = max(backend.block_bytes // (8 * rows.pairs.size), 1)
    if len(labels) <= _BLOCKS_OF_SUMS * size:
        with backend.activate():
            return work(rows, slice(None))
    order = sorted_by(buckets := codes // size)
    edges = [0, *np.bincount(buckets).cumsum().tolist()]

    def on_bucket(number: int) -> None:
        own, groups = slice(*edges[number : number + 2]), slice(number * size, (number + 1) * size)
        if own.start < own.stop:
            picked = own if order is None else order[own]
            work(
                rows.subset(picked, Grouping(codes[picked] - groups.start, labels[groups])), groups
            )

    backend.each(on_bucket, len(edges) - 1)
    return None


def rows_of(part: Part) -> GroupedRows:
    if not (part.groups or part.data.factors):
        raise TypeError(
            "fit_groups needs groups: a label for each row, or a column's name. In a stream of "
            "tuples they come fourth, as in (X, y, None, groups)."
        )
    codes, labels = (rows := GroupedRows.of(part)).groups
    if part.is_whole and not len(labels):
        raise no_weight(drops_missing=True)
    if codes.min() >= 0:
        return rows
    # Rows with no label have no weight, so they may join any group.
    return replace(rows, groups=Grouping(np.maximum(codes, 0), labels))


def sums_of(rows: GroupedRows, settings: Settings) -> Sums:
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
    if backend.compiles:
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


def factors_of(rows: GroupedRows, is_wanted: Flags) -> tuple[Indices, Factors]:
    """Of the wanted groups, with their numbers."""
    (picked,) = np.nonzero(is_wanted[codes := rows.groups.codes])
    order = sorted_by(codes[picked])
    picked = picked if order is None else picked[order]
    (fits,), counts = np.nonzero(is_wanted), np.bincount(codes[picked], minlength=len(is_wanted))
    stops = counts[fits].cumsum()
    tree = Tree(lambda numbers: rows.factors(picked[numbers]), len(picked))
    return fits, tree.ranges(stops - counts[fits], stops)
