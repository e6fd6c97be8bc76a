"""The second read, which recovers what squaring the data lost.

The normal equations know a direction v only to within rounding of the largest ones. Where
`‖Av‖` is small, we form `B = AV` from the rows, in float64, and take its products in place
of theirs. The residual E of a first fit is treated in the same way.
"""

from typing import NamedTuple

import numpy as np

from .._backends import Array, Backend
from .._data import add_up
from .factor import Factor, unit_equations
from .moments import Moments
from .shift import ShiftedBlock, ShiftedReader

# Directions up to this much weaker than the weak ones still give a first fit a few digits.
_ROUGHLY_KNOWN = 1e-4


class _Sums(NamedTuple):
    """Products of `D = [B, E]`."""

    ones: Array
    X: Array
    B: Array
    squares: Array


def refined_factor(moments: Moments, reader: ShiftedReader, weak_below: float) -> Factor:
    """Factor `moments`, reading the directions with an eigenvalue under `weak_below` again."""
    backend, xp = reader.backend, reader.backend.xp
    unit = unit_equations(moments, backend)
    to_unit = unit.inverse_norms[:, None]
    values, vectors = xp.linalg.eigh(unit.gram)
    q = int(xp.count_nonzero(values < weak_below))
    weak, strong, roots = vectors[:, :q], vectors[:, q:], xp.sqrt(values[q:])[:, None]
    gains = xp.where(values > _ROUGHLY_KNOWN * weak_below, 1 / values, 0.0)[:, None]
    first_fit = vectors @ (gains * (vectors.mT @ unit.cross))

    sums = _read_products(reader, weak * to_unit, first_fit * to_unit)
    # Block Cholesky in the basis [strong, weak]. The strong block is diagonal already.
    coupling = strong.mT @ (xp.concat([sums.ones[None, :], sums.X.mT]) * to_unit) / roots
    schur = sums.B - coupling[:, :q].mT @ coupling
    weak_R, weak_C = _semidefinite_factor(schur[:, :q], schur[:, q:], sums.squares[:q], backend)

    R = xp.concat([roots * strong.mT + coupling[:, :q] @ weak.mT, weak_R @ weak.mT])
    C = xp.concat([coupling[:, q:], weak_C])
    rss = sums.squares[q:] - xp.sum(C * C, axis=0)
    return Factor(R * unit.norms, C + R @ first_fit, xp.where(rss > 0, rss, 0.0))


def _read_products(reader: ShiftedReader, weak: Array, first_fit: Array) -> _Sums:
    backend, xp = reader.backend, reader.backend.xp
    q = weak.shape[1]
    directions = xp.concat([weak, -first_fit], axis=1)

    def sums(block: ShiftedBlock) -> _Sums:
        root = block.Z[:, :1]
        D = backend.multiply(block.X, directions[1:, :])
        D += (directions[:1, :].mT * root.mT).mT
        D[:, q:] += block.Z[:, 1:]
        return _Sums(
            ones=backend.dots(root, D),
            X=backend.cross(D, block.X),
            B=backend.cross(D[:, :q], D),
            squares=backend.dots(D, D),
        )

    return reader.fold(sums, add_up)


def _semidefinite_factor(
    gram: Array, cross: Array, sizes: Array, backend: Backend
) -> tuple[Array, Array]:
    """R and C with `RᵀR = gram` and `RᵀC = cross`. The rounding in gram is relative to `sizes`."""
    xp = backend.xp
    if not gram.shape[0]:
        return gram, cross
    norms = xp.where(sizes > 0, xp.sqrt(sizes), 1.0)
    values, vectors = xp.linalg.eigh(gram / norms / norms[:, None])
    resolved = (values > gram.shape[0] * float(np.finfo(np.float64).eps))[:, None]
    roots = xp.sqrt(values)[:, None]
    R = xp.where(resolved, roots * vectors.mT * norms, 0.0)
    C = xp.where(resolved, vectors.mT @ (cross / norms[:, None]) / roots, 0.0)
    return R, C
