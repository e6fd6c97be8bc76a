"""`Backend.descend` in one read: each row is shifted once, and used while it is in the cache."""

import numpy as np

from ..blocks import Floats, Indices, Iterate, Pace, Shifted
from .compiler import Kernel
from .language import Code, Memory, Value
from .matrices import Storage
from .vectors import add_multiple, dot

# How many rows ahead a row is fetched into the cache.
_LOOK_AHEAD = 4


def descend(X: Shifted, rows: Indices | None, Z: Floats, pace: Pace, start: Iterate) -> Iterate:
    """Z holds the root of each row's weight, and then its shifted and weighted targets."""
    (part,), Z = X.parts, np.ascontiguousarray(Z)
    if rows is None or not part.flags.c_contiguous:
        part, rows = np.ascontiguousarray(part if rows is None else part[rows]), np.arange(len(Z))
    shift = np.stack([X.centre, np.ones_like(X.centre) if X.scale is None else X.scale])
    coef, total = start.coef.T.copy(), start.total.T.copy()
    numbers = np.array([start.stiffness, pace.rate or 0.0, pace.easing, pace.curvature])
    scratch, sizes = np.zeros((1 + len(coef), part.shape[1])), (len(coef), pace.batch_size)
    _descend(Storage.of(part).dtype)(
        part, rows, len(rows), part.shape[1], shift, Z, *sizes, coef, total, numbers, scratch
    )
    return Iterate(coef.T, total.T, float(numbers[0]))


@Kernel
def _descend(
    code: Code,
    dtype: np.dtype[np.generic],
    *,
    matrix: Value,
    rows: Value,
    n_rows: Value,
    p: Value,
    shift: Value,
    targets: Value,
    k: Value,
    batch_size: Value,
    coefs: Value,
    totals: Value,
    numbers: Value,
    scratch: Value,
) -> None:
    centre, Z, coef, total, state, x = (
        Memory(it, np.float64) for it in (shift, targets, coefs, totals, numbers, scratch)
    )
    scale, gradient, most_lanes = centre + p, x + p, code.lanes(np.float64)

    def values_of(row: Value) -> Memory:
        return Memory(matrix, dtype) + Memory(rows, np.int64)[row] * p

    for first in code.range(0, n_rows, batch_size):
        for row in code.range(first, n_rows.minimum(first + batch_size)):
            source, own = values_of(row), Z + row * (k + 1)
            upcoming = values_of((row + _LOOK_AHEAD).minimum(n_rows - 1))
            with code.when((root := own[0]) > 0):
                for j, lanes in code.strips(p, most_lanes):
                    upcoming.prefetch(j)
                    shifted = source.vector(j, lanes).to(np.float64) - centre.vector(j, lanes)
                    x[j] = shifted * scale.vector(j, lanes) * root
                state[0] = state[0].maximum(state[3] + dot(code, x, x, p))
                for target in code.range(0, k):
                    error = dot(code, x, coef + target * p, p) - own[1 + target]
                    add_multiple(code, gradient + target * p, error, x, p)
        state[0] = state[0].maximum(state[3])
        rate = state[1].where(state[1] > 0, state[2] / state[0])
        add_multiple(code, coef, rate * -1, gradient, k * p)
        add_multiple(code, total, 1, coef, k * p)
        for j in code.range(0, k * p):
            gradient[j] = 0
