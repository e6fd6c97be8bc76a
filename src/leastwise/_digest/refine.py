"""The second read, which recovers what squaring the data lost.

The normal equations know a direction v only to within rounding of the largest ones. Where
`‖Av‖` is small, we form `B = AV` from the rows, in float64, and take its products in place
of theirs. The residual E of a first fit is treated in the same way.
"""

from typing import NamedTuple

import numpy as np

from .._backends import (
    Array,
    Backend,
    Block,
    Floats,
    Indices,
    Moments,
    Precision,
    Shifted,
    solving_place,
    width_of,
)
from .._data import RowReader, add_up
from .factor import MOST_INFLATION, Factor, UnitEquations

# Directions up to this much weaker than the weak ones still give a first fit a few digits.
_ROUGHLY_KNOWN = 1e-4
_EPS = float(np.finfo(np.float64).eps)


class Products(NamedTuple):
    """Weighted sums of `A = [1, X]` and of further columns `D = [B, E]`."""

    A: Array
    """AᵀD."""
    B: Array
    """BᵀD."""
    squares: Array
    """The diagonal of DᵀD."""
    means: Array
    """The first row of AᵀA."""
    n_rows: Array


def refined_factor(
    moments: Moments,
    precision: Precision,
    reader: RowReader,
    kept: Indices | None,
    weak_below: float,
) -> Factor:
    """Factor `moments`, reading the directions with an eigenvalue under `weak_below` again.

    They are of the `kept` features, and were taken in `precision`. The reader's is float64.
    """
    backend = solving_place(reader.backend, len(moments.products) - 1)
    unit = UnitEquations.of(moments)
    to_unit = unit.inverse_norms[:, None]
    values, vectors = _eigh(unit.gram, backend)
    q = int(np.count_nonzero(values < weak_below))
    weak, strong, roots = vectors[:, :q], vectors[:, q:], np.sqrt(values[q:])[:, None]
    gains = np.where(values > _ROUGHLY_KNOWN * weak_below, 1 / values, 0.0)[:, None]
    first_fit = vectors @ (gains * (vectors.T @ unit.cross))

    sums = _read_products(reader, kept, weak * to_unit, first_fit * to_unit)
    # Block Cholesky in the basis [strong, weak]. The strong block is diagonal already.
    coupling = strong.T @ (sums.A * to_unit) / roots
    schur = sums.B - coupling[:, :q].T @ coupling
    # What is subtracted through the strong block has the first read's relative error.
    doubt = coupling * np.sqrt(5 * np.finfo(precision).eps * MOST_INFLATION[precision])
    weak_R, weak_C = _semidefinite_factor(schur, sums.squares[:q], doubt[:, :q], backend)

    R = np.concat([roots * strong.T + coupling[:, :q] @ weak.T, weak_R @ weak.T])
    C = np.concat([coupling[:, q:], weak_C])
    rss = sums.squares[q:] - np.sum(C * C, axis=0)
    is_real = rss > np.sum(doubt[:, q:] ** 2, axis=0)
    return Factor(R * unit.norms, C + R @ first_fit, np.where(is_real, rss, 0.0))


def products_with(block: Block, D: Array, q: int, backend: Backend) -> Products:
    """Of a block's features and D, whose first `q` columns are B."""
    xp, size = backend.xp, 1 + width_of(block.features)
    # Features are multiplied by each other and targets are not, so the fewer go first.
    if D.shape[1] - q < size:
        found = backend.moments(block._replace(features=[Shifted.as_is(D)], targets=block.features))
        gram = found.gram
        with_a = xp.concat([found.gram[:, :1], found.cross], axis=1)
        squares = xp.linalg.diagonal(gram)[1:]
        return Products(with_a[1:, :].mT, gram[1 : 1 + q, 1:], squares, with_a[0, :], found.n_rows)
    features = [*block.features, Shifted.as_is(D[:, :q])] if q else block.features
    found = backend.moments(block._replace(features=features, targets=[Shifted.as_is(D[:, q:])]))
    A = found.products[:size, size:]
    B = found.products[:, size:][size:, :] if q else D[:0, :]
    squares = xp.concat([xp.linalg.diagonal(found.gram)[size - 1 :][1:], found.squares])
    return Products(A, B, squares, found.products[0, :size], found.n_rows)


def _read_products(
    reader: RowReader, kept: Indices | None, weak: Floats, first_fit: Floats
) -> Products:
    backend, xp, q = reader.backend, reader.backend.xp, weak.shape[1]
    used = slice(None) if kept is None else np.concat([[0], 1 + kept])
    directions = np.zeros((1 + reader.data.X.n_columns, q + first_fit.shape[1]))
    directions[used] = np.concat([weak, -first_fit], axis=1)

    def products(rows: slice) -> Products:
        block = reader.block(rows)
        D = backend.project(block.features, directions)
        D[:, q:] += backend.form(Block(block.targets, []))[0]
        if block.weights is not None:  # a row of no weight may have overflowed
            D = xp.where(block.weights > 0, D, 0.0)
        return products_with(block, D, q, backend)

    total = reader.reduce(
        products, add_up, new_columns=directions.shape[1], result_values=directions.size
    )
    A, B, squares = map(backend.to_numpy, total[:3])
    return total._replace(A=A[used], B=B, squares=squares)


def _semidefinite_factor(
    products: Floats, sizes: Floats, doubt: Floats, backend: Backend
) -> tuple[Floats, Floats]:
    """R and C with `Rᵀ[R, C] = products`, leaving out directions that are only rounding.

    That is relative to the squares `sizes`, and in a direction v there is `‖doubt · v‖²` more.
    """
    if not (q := len(products)):
        return products[:, :0], products
    norms = np.where(sizes > 0, np.sqrt(sizes), 1.0)
    values, vectors = _eigh(products[:, :q] / norms / norms[:, None], backend)
    resolved = (values > q * _EPS + np.sum((doubt / norms @ vectors) ** 2, axis=0))[:, None]
    roots = np.sqrt(values)[:, None]
    R = np.where(resolved, roots * vectors.T * norms, 0.0)
    C = np.where(resolved, vectors.T @ (products[:, q:] / norms[:, None]) / roots, 0.0)
    return R, C


def _eigh(matrix: Floats, backend: Backend) -> tuple[Floats, Floats]:
    values, vectors = backend.xp.linalg.eigh(backend.asarray(matrix))
    return backend.to_numpy(values), backend.to_numpy(vectors)
