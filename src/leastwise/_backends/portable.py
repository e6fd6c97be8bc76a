"""The definitions of the operations on blocks of rows, in Array API code."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse

from .blocks import Array, Block, Floats, Indices, Iterate, Moments, Pace, Precision, Shifted

if TYPE_CHECKING:
    from .base import Backend


def form(backend: "Backend", block: Block) -> tuple[Array, Array]:
    """The features X and `Z = [1, targets]`, shifted and weighted. X may be the input itself."""
    xp, roots = backend.xp, _roots(backend, block)
    if block.targets:
        Y = _shifted(backend, block.targets, block.precision, roots)
        Z = _side_by_side(backend, [xp.ones_like(Y[:, :1]) if roots is None else roots, Y])
        if not block.features:
            return Z[:, :0], Z
    X = _shifted(backend, block.features, block.precision, roots)
    return X, Z if block.targets else xp.ones_like(X[:, :1]) if roots is None else roots


def moments(backend: "Backend", block: Block) -> Moments:
    xp, (X, Z) = backend.xp, form(backend, block)
    root, Y = Z[:, :1], Z[:, 1:]
    sums, ZX = backend.cross(root, Z), backend.cross(Z, X)
    top = xp.concat([sums[:, :1], ZX[:1, :], sums[:, 1:]], axis=1)
    rest = xp.concat([ZX[:1, :].mT, backend.cross(X, X), ZX[1:, :].mT], axis=1)
    squares = backend.cross(xp.ones_like(root), Y * Y)[0, :]
    n_rows, log_weight = X.shape[0], 0.0
    if block.weights is not None:
        weights = xp.astype(block.weights, xp.float64, copy=False)
        n_rows = xp.sum(xp.astype(weights > 0, xp.float64))
        log_weight = xp.sum(xp.log(xp.where(weights > 0, weights, 1.0)))
    return Moments(xp.concat([top, rest]), squares, n_rows, log_weight)


def project(
    backend: "Backend", columns: Sequence[Shifted], matrix: Floats, precision: Precision
) -> Array:
    factors = backend.asarray(matrix.astype(precision, copy=False))
    result = (factors[1:, :].mT @ _shifted(backend, columns, precision, None).mT).mT
    result += factors[0, :]
    return result


def group_sums(
    backend: "Backend",
    columns: Sequence[Shifted],
    factors: Array | None,
    codes: Indices,
    n_groups: int,
) -> Array:
    """The standard cannot add at indices, so this is a product with the groups' indicators."""
    xp, values = backend.xp, _shifted(backend, columns, np.float64, None)
    rows = xp.concat([xp.ones_like(values[:, :1]), values], axis=1)
    if factors is not None:
        rows *= factors
    entries = (np.ones(len(codes)), codes, np.arange(len(codes) + 1))
    return backend.sparse(scipy.sparse.csc_array(entries, (n_groups, len(codes)))).times(rows)


def descend(backend: "Backend", X: Array, Y: Array, pace: Pace, start: Iterate) -> Iterate:
    n_rows, (coef, total, stiffness) = X.shape[0], start
    squares = backend.row_dots(X, X) if hasattr(X, "dtype") else X.row_squares()
    firsts = np.arange(0, n_rows, pace.batch_size)
    longest_rows = np.maximum.reduceat(backend.to_numpy(squares), firsts)
    for first, longest in zip(firsts.tolist(), longest_rows.tolist(), strict=True):
        stiffness = max(stiffness, pace.curvature + longest)
        rows = slice(first, min(first + pace.batch_size, n_rows))
        batch, rate = X[rows, :], pace.rate or pace.easing / stiffness
        coef = coef - batch.mT @ (batch @ coef - Y[rows, :]) * rate
        total = total + coef
    return Iterate(coef, total, stiffness)


def _roots(backend: "Backend", block: Block) -> Array | None:
    if block.weights is None:
        return None
    xp = backend.xp
    roots = xp.sqrt(_in_working_type(backend, block.weights, block.precision))
    if block.root_scale != 1:
        roots *= block.root_scale
    return xp.astype(roots, backend.dtype(block.precision), copy=False)


def _shifted(
    backend: "Backend", columns: Sequence[Shifted], precision: Precision, roots: Array | None
) -> Array:
    """Columns that need no change are not copied."""
    xp, results = backend.xp, []
    for parts, centre, scale in columns:
        values = _side_by_side(backend, [_in_working_type(backend, it, precision) for it in parts])
        if centre.any() or scale is not None or roots is not None:
            values = values - xp.astype(backend.asarray(centre), values.dtype, copy=False)
        values = xp.astype(values, backend.dtype(precision), copy=False)
        if roots is not None:
            if scale is not None:  # where x − centre overflows, 0 · inf would be NaN
                values = xp.where(roots > 0, values, 0.0)
            values *= roots
        if scale is not None:
            values *= backend.asarray(scale)
        results.append(values)
    return _side_by_side(backend, results)


def _in_working_type(backend: "Backend", values: Array, precision: Precision) -> Array:
    """A value is rounded to float32 only after it has been shifted."""
    xp = backend.xp
    is_single = precision is np.float32 and values.dtype == xp.float32
    return values if is_single else xp.astype(values, xp.float64, copy=False)


def _side_by_side(backend: "Backend", parts: Sequence[Array]) -> Array:
    """Narrow parts are joined with each column contiguous, which is the quick way to copy them."""
    if len(parts) == 1:
        return parts[0]
    if max(part.shape[1] for part in parts) > 8:
        return backend.xp.concat(parts, axis=1)
    return backend.xp.concat([part.mT for part in parts]).mT
