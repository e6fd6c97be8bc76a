"""`Backend.solve_many`, with a fit in each lane of the vectors."""

import numpy as np

from ..blocks import Floats
from ..many import Pairs, Solved
from .compiler import Kernel
from .language import Code, Memory, Operand, Value
from .matrices import Matrix, Storage

# Several registers of fits, and several columns, are taken together, so that no sum has to wait.
_LANES, _COLUMNS = 8, 4


def solve_many(sums: Floats, anchors: Floats, pairs: Pairs, has_constant: bool) -> Solved:
    (n_fits, size), order, k = sums.shape, pairs.order, pairs.n_targets
    shapes = ((k, order), (k,), (order,), (), (pairs.width,))
    solved = Solved(*(np.empty((*shape, n_fits)) for shape in shapes))
    scratch = np.empty(order * (pairs.width + order + _COLUMNS) * _LANES + 8)
    aligned = (scratch.ctypes.data + 63) & -64
    sums, anchors = np.ascontiguousarray(sums), np.ascontiguousarray(anchors)
    _solve()(n_fits, size, order, k, int(has_constant), sums, anchors, aligned, *solved)
    return solved


@Kernel
def _solve(
    code: Code,
    *,
    n_fits: Value,
    size: Value,
    order: Value,
    k: Value,
    has_constant: Value,
    sums: Value,
    anchors: Value,
    scratch: Value,
    coef: Value,
    rss: Value,
    inverse_diagonal: Value,
    leverage: Value,
    diagonal: Value,
) -> None:
    """The scratch holds the rows of `[G, AᵀY, v, I]`. Row i has entries from column i on."""
    packed = Matrix(Storage(np.dtype(np.float64), False, 1), sums, size * 8, code.constant(8))
    width, rows = order + k, Memory(scratch, np.float64)
    identity, step = width + 1, (width + order + _COLUMNS) * _LANES

    def solve(fit: Value, lanes: int) -> None:
        def cell(i: Value, j: Operand) -> Memory:
            return rows + i * step + j * _LANES

        def field(array: Value, number: Operand) -> Memory:
            return Memory(array, np.float64) + number * n_fits + fit

        def dots(left: Value, right: Value, stop: Value, count: int) -> list[Value]:
            """Of one column with `count` others. The identity's are 0 above its diagonal."""
            totals = [code.variable(0, np.float64, lanes) for _ in range(count)]
            first, gap = cell((right - identity).maximum(0), left).address, (right - left) * _LANES
            for address in code.range(first, cell(stop, left).address, step * 8):
                own = Memory(address, np.float64)
                for number, total in enumerate(totals):
                    total += own.vector(0, lanes) * (own + gap).vector(number * _LANES, lanes)
            return [total.get() for total in totals]

        def dot(left: Value, right: Value, stop: Value) -> Value:
            return dots(left, right, stop, 1)[0]

        place, one = code.variable(0), code.constant(1, np.float64, lanes)
        for i in code.range(0, order):
            for j in code.range(i, width):
                cell(i, j)[0] = packed.columns(fit, lanes, place.get(), 1)[0]
                place += 1
            for j in code.range(identity, identity + i + _COLUMNS):
                cell(i, j)[0] = one * 0
            cell(i, width)[0] = cell(i, identity + i)[0] = one
            with code.when(i > 0):
                cell(i, width)[0] = field(anchors, i - 1).vector(0, lanes) * -1
            field(diagonal, i)[0] = squares = cell(i, i).vector(0, lanes)
            scale = (one / (squares - dot(i, i, i)).sqrt()).where(squares.differs(0), 0)
            scale = scale.where((i + has_constant) > 0, 0)
            for j in code.range(i + 1, identity + i + 1, _COLUMNS):
                for number, total in enumerate(dots(i, j, i, _COLUMNS)):
                    cell(i, j + number)[0] = (cell(i, j + number).vector(0, lanes) - total) * scale
        field(leverage, 0)[0] = dot(width, width, order)
        for j in code.range(0, order):
            field(inverse_diagonal, j)[0] = dot(identity + j, identity + j, order)
        for target in code.range(0, k):
            y = order + target
            field(diagonal, y)[0] = squares = packed.columns(fit, lanes, place + target, 1)[0]
            field(rss, target)[0] = squares - dot(y, y, order)
            for j in code.range(0, order):
                field(coef, target * order + j)[0] = dot(y, identity + j, order)

    for fit, lanes in code.strips(n_fits, _LANES):
        solve(fit, lanes)
