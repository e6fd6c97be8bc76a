"""A fit for each group of rows that come in batches or partitions, whose digests by group add."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Generic

import numpy as np

from .._backends import Floats
from .._data import (
    Grouping,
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
from .groups import ByGroup, factors_of, rows_of, sums_of
from .pieces import Factors, Kind, Products, Tree
from .solver import Answers, Settings, Solver


def solve_stream(source: Source, settings: Settings) -> Outcome[ByGroup]:
    """If the rows cannot be read again, no fit may be left in doubt, so all take QR."""
    if source.can_reread:
        return _in_two_reads(source, settings)
    outcome = source.sum(partial(_factors_of_part, None), add_present)
    labels, factors = _total(outcome.value)
    answers = Answers.empty(factors.pairs, len(labels))
    put_carefully(answers, np.arange(len(labels)), factors, factors.n_rows, settings)
    return outcome.holding(ByGroup(labels, answers, factors.n_rows, outcome.value.layout))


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
    rows = rows_of(part)
    if not len(rows.groups.labels):
        return None
    with rows.backend.activate():
        values, anchors, n_rows = map(rows.backend.to_numpy, sums_of(rows, settings)[:3])
    products = Products.of(rows.pairs, values, anchors.T, n_rows)
    return _Batches(((rows.groups.labels, products),), part.data.layout, rows.eps)


def _factors_of_part(wanted: Labels | None, part: Part) -> _Batches[Factors] | None:
    rows = rows_of(part)
    is_wanted = np.ones(len(labels := rows.groups.labels), bool)
    if wanted is None:
        rows.check_values()
    else:
        is_wanted = positions_among(labels, wanted) >= 0
    if not (len(labels) and is_wanted[rows.groups.codes].any()):
        return None
    fits, factors = factors_of(rows, is_wanted)
    return _Batches(((labels[fits], factors),), part.data.layout, rows.eps)
