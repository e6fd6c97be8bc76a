"""The operations on blocks that hold codes or sparse matrices, which are never made dense.

The dense columns go through the backend's own operation. A category's products with them are sums
by level, at a cost that does not depend on the number of levels.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy.sparse

from .blocks import (
    Array,
    Block,
    Codes,
    Floats,
    Indices,
    Moments,
    Precision,
    Shifted,
    Sparse,
    SparseMatrix,
    width_of,
)

if TYPE_CHECKING:
    from .base import Backend


class _Split(NamedTuple):
    dense: list[Shifted]
    places: Indices
    """Where the dense columns stand among all."""
    others: list[tuple[slice, Codes | Sparse]]

    @classmethod
    def of(cls, columns: Sequence[Shifted], start: int) -> "_Split":
        dense, places, others = [], [np.empty(0, np.int64)], []
        for shifted in columns:
            arrays, is_dense, first = [], np.ones(len(shifted.centre), bool), 0
            for part in shifted.parts:
                last = first + part.shape[1]
                if isinstance(part, Codes | Sparse):
                    others.append((slice(start + first, start + last), part))
                    is_dense[first:last] = False
                else:
                    arrays.append(part)
                first = last
            if is_dense.any():
                scale = None if shifted.scale is None else shifted.scale[is_dense]
                dense.append(Shifted(arrays, shifted.centre[is_dense], scale, shifted.has_gaps))
                places.append(start + np.flatnonzero(is_dense))
            start += first
        return cls(dense, np.concat(places), others)


def as_matrix(part: Codes | Sparse, values: Floats | None = None) -> SparseMatrix:
    """With each row multiplied by its value."""
    if isinstance(part, Sparse):
        matrix = part.matrix.astype(np.float64, copy=False)
        return matrix if values is None else scipy.sparse.diags_array(values) @ matrix
    starts = np.arange(len(part.codes) + 1)
    entries = np.ones(len(part.codes)) if values is None else values
    return scipy.sparse.csr_array((entries, part.codes, starts), part.shape)


def moments(backend: "Backend", block: Block) -> Moments:
    xp, size = backend.xp, 1 + width_of(block.features)
    features, targets = _Split.of(block.features, 1), _Split.of(block.targets, size)
    dense = block._replace(features=features.dense, targets=targets.dense, precision=np.float64)
    if not (features.dense or targets.dense):  # a column of zeros carries the number of rows
        n_rows = [*features.others, *targets.others][0][1].shape[0]
        dense = dense._replace(targets=[Shifted.as_is(backend.asarray(np.zeros((n_rows, 1))))])
    found = backend.moments_to_numpy(backend.moments(dense))
    leading = np.concat([[0], features.places])
    places = np.concat([leading, targets.places])
    products = np.zeros((size, size + width_of(block.targets)))
    squares = np.zeros(width_of(block.targets))
    products[leading[:, None], places] = found.products[:, : len(places)]
    squares[targets.places - size] = found.squares[: len(targets.places)]

    weights = block.weights
    if weights is not None:  # the roots make NaN of a negative weight, as they do for dense rows
        weights = (xp.sqrt(xp.astype(weights, xp.float64)) * block.root_scale) ** 2
    others = [*features.others, *targets.others]
    for number, (own, part) in enumerate(others):
        is_feature = number < len(features.others)
        columns = [*features.dense, *targets.dense] if is_feature else features.dense
        sums = backend.to_numpy(_transposed_times(backend, part, columns, weights))
        products[leading, own] = sums[:, : len(leading)].T
        if not is_feature:
            squares[own.start - size : own.stop - size] = _squares(backend, part, sums, weights)
            continue
        products[own, places] = sums
        for later, other in others[number:]:
            if other is part and isinstance(part, Codes):
                np.fill_diagonal(products[own, own], sums[:, 0])
                continue
            products[own, later] = pair = _cross(backend, part, other, weights)
            if later.start < size:
                products[later, own] = pair.T
    return Moments(backend.asarray(products), backend.asarray(squares), *found[2:])


def project(
    backend: "Backend", columns: Sequence[Shifted], matrix: Floats, precision: Precision
) -> Array:
    split, constant = _Split.of(columns, 1), matrix[:1]
    result = None
    if split.dense:
        own = np.concat([constant, matrix[split.places]])
        result = backend.project(split.dense, own, precision)
        constant = 0 * constant
    for place, part in split.others:
        if isinstance(part, Codes):
            effects = backend.asarray((matrix[place] + constant).astype(precision, copy=False))
            term = backend.take_rows(effects, part.codes)
        else:
            products = backend.sparse(part.matrix.astype(precision, copy=False))
            term = products.times(backend.asarray(matrix[place].astype(precision, copy=False)))
            term += backend.asarray(constant.astype(precision))
        if result is not None:
            term += result
        result, constant = term, 0 * constant
    return result


def group_sums(
    backend: "Backend", columns: Sequence[Shifted], factors: Array | None, groups: Codes
) -> Array:
    split = _Split.of(columns, 1)
    sums = np.empty((groups.n_levels, 1 + width_of(columns)))
    dense = _transposed_times(backend, groups, split.dense, factors)
    sums[:, np.concat([[0], split.places])] = backend.to_numpy(dense)
    for place, part in split.others:
        sums[:, place] = _cross(backend, groups, part, factors)
    return backend.asarray(sums)


def _transposed_times(
    backend: "Backend", part: Codes | Sparse, dense: Sequence[Shifted], factors: Array | None
) -> Array:
    """`partᵀ · (factors · [1, dense])`."""
    if not dense:
        ones = backend.asarray(np.ones((part.shape[0], 1))) if factors is None else factors
        return _transposed_times(backend, part, [Shifted.as_is(ones)], None)[:, 1:]
    if isinstance(part, Codes):
        return backend.group_sums(dense, factors, part)
    return backend.sparse(as_matrix(part)).transposed_times(backend.rows_times(dense, factors))


def _cross(
    backend: "Backend", left: Codes | Sparse, right: Codes | Sparse, factors: Array | None
) -> Floats:
    """`leftᵀ · diag(factors) · right`."""
    values = None if factors is None else backend.to_numpy(factors)[:, 0]
    if isinstance(left, Codes) and isinstance(right, Codes):
        pairs = left.codes.astype(np.int64) * right.n_levels + right.codes
        counts = np.bincount(pairs, values, left.n_levels * right.n_levels)
        return counts.reshape(left.n_levels, right.n_levels).astype(np.float64, copy=False)
    return np.asarray((as_matrix(left).T @ as_matrix(right, values)).toarray())


def _squares(backend: "Backend", part: Codes | Sparse, sums: Floats, weights: Array) -> Floats:
    if isinstance(part, Codes):
        return sums[:, 0]
    squared = Sparse(as_matrix(part).power(2))
    return np.asarray(backend.to_numpy(_transposed_times(backend, squared, [], weights))[:, 0])
