"""The definitions of the operations on blocks of rows, in Array API code."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from . import sparse_parts
from .blocks import Array, Block, Codes, Floats, Iterate, Moments, Pace, Precision, Shifted, Sparse

if TYPE_CHECKING:
    from .base import Backend


def form(backend: "Backend", block: Block) -> tuple[Array, Array]:
    """The features X and `Z = [1, targets]`, shifted and weighted. X may be the input itself."""
    roots = _roots(backend, block)
    if block.targets:
        Y = _shifted(backend, block.targets, block.precision, roots)
        Z = _side_by_side(backend, [_ones_beside(Y, backend) if roots is None else roots, Y])
        if not block.features:
            return Z[:, :0], Z
    X = _shifted(backend, block.features, block.precision, roots)
    return X, Z if block.targets else _ones_beside(X, backend) if roots is None else roots


def moments(backend: "Backend", block: Block) -> Moments:
    if not all(columns.is_dense for columns in (*block.features, *block.targets)):
        return sparse_parts.moments(backend, block)
    xp = backend.xp
    if block.drops_gaps:
        parts = [part for it in (*block.features, *block.targets) for part in it.parts]
        is_whole = xp.all(xp.stack([xp.all(it == it, axis=1) for it in parts]), axis=0)
        block = block._replace(weights=xp.astype(is_whole[:, None], xp.float64))
    X, Z = form(backend, block)
    size, k = 1 + X.shape[1], Z.shape[1] - 1
    if k < size:
        ZZ = backend.cross(Z, Z)
        sums = ZZ[0, :]
        squares = xp.linalg.diagonal(ZZ)[1:] if k else ZZ[0, :0]
    else:
        sums = backend.cross(Z[:, :1], Z)[0, :]
        squares = xp.sum(Z * Z, axis=0, dtype=xp.float64)[1:]
    ZX = backend.cross(Z, X)
    top = xp.concat([sums[None, :1], ZX[:1, :], sums[None, 1:]], axis=1)
    rest = xp.concat([ZX[:1, :].mT, backend.cross(X, X), ZX.mT[:, 1:]], axis=1)
    n_rows, log_weight = X.shape[0], 0.0
    if block.weights is not None:
        weights = xp.astype(block.weights, xp.float64, copy=False)
        n_rows = xp.sum(xp.astype(weights > 0, xp.float64))
        log_weight = xp.sum(xp.log(xp.where(weights > 0, weights, 1.0)))
    return Moments(xp.concat([top, rest]), squares, n_rows, log_weight)


def project(
    backend: "Backend", columns: Sequence[Shifted], matrix: Floats, precision: Precision
) -> Array:
    if not all(shifted.is_dense for shifted in columns):
        return sparse_parts.project(backend, columns, matrix, precision)
    factors = backend.asarray(matrix.astype(precision, copy=False))
    result = (factors.mT[:, 1:] @ _shifted(backend, columns, precision, None).mT).mT
    result += factors[0, :]
    return result


def rows_times(backend: "Backend", columns: Sequence[Shifted], factors: Array | None) -> Array:
    """`factors · [1, columns]`, in float64."""
    values = _shifted(backend, columns, np.float64, factors)
    ones = _ones_beside(values, backend)
    return backend.xp.concat([ones if factors is None else ones * factors, values], axis=1)


def group_sums(
    backend: "Backend", columns: Sequence[Shifted], factors: Array | None, groups: Codes
) -> Array:
    if not all(shifted.is_dense for shifted in columns):
        return sparse_parts.group_sums(backend, columns, factors, groups)
    return backend.add_by_group(rows_times(backend, columns, factors), groups)


def descend(
    gradient: Callable[[slice, Array], Array], row_squares: Floats, pace: Pace, start: Iterate
) -> Iterate:
    """`gradient(rows, coef)` is that of half the summed squared errors of those rows."""
    n_rows, (coef, total, stiffness) = len(row_squares), start
    firsts = np.arange(0, n_rows, pace.batch_size)
    longest_rows = np.maximum.reduceat(row_squares, firsts)
    for first, longest in zip(firsts.tolist(), longest_rows.tolist(), strict=True):
        stiffness = max(stiffness, pace.curvature + longest)
        rows = slice(first, min(first + pace.batch_size, n_rows))
        coef = coef - gradient(rows, coef) * (pace.rate or pace.easing / stiffness)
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
    backend: "Backend", columns: Sequence[Shifted], precision: Precision, factors: Array | None
) -> Array:
    """With each row multiplied by its factor. Columns that need no change are not copied."""
    xp, results = backend.xp, []
    for parts, centre, scale, has_gaps in columns:
        values = _side_by_side(backend, [_in_working_type(backend, it, precision) for it in parts])
        if scale is not None or factors is not None or centre.any():
            values = values - xp.astype(backend.asarray(centre), values.dtype, copy=False)
        values = xp.astype(values, backend.dtype(precision), copy=False)
        if factors is not None:
            if has_gaps or scale is not None:  # in extreme units, x − centre may be infinite
                values = xp.where(factors != 0, values, 0.0)
            values *= factors
        if scale is not None:
            values *= backend.asarray(scale)
        results.append(values)
    return _side_by_side(backend, results)


def _in_working_type(backend: "Backend", values: Array, precision: Precision) -> Array:
    """A value is rounded to float32 only after it has been shifted."""
    xp = backend.xp
    if isinstance(values, Codes | Sparse):
        return backend.asarray(sparse_parts.as_matrix(values).toarray())
    is_single = precision is np.float32 and values.dtype == xp.float32
    return values if is_single else xp.astype(values, xp.float64, copy=False)


def _ones_beside(values: Array, backend: "Backend") -> Array:
    return backend.xp.ones((values.shape[0], 1), dtype=values.dtype, device=backend.device)


def _side_by_side(backend: "Backend", parts: Sequence[Array]) -> Array:
    """Narrow parts are joined with each column contiguous, which is the quick way to copy them."""
    if len(parts) == 1:
        return parts[0]
    if max(part.shape[1] for part in parts) > 8:
        return backend.xp.concat(parts, axis=1)
    return backend.xp.concat([part.mT for part in parts]).mT
