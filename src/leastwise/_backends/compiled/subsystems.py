"""`Subsystems` that update one Cholesky factor, at O(s²) for each unknown that comes or goes.

The factor U has `UᵀU = G[order, order]`. An unknown that comes appends a column, by a triangular
solve. One that goes takes its column away, and Givens rotations make U triangular again. See Golub
and Van Loan, Matrix Computations, section 6.5.
"""

import numpy as np

from ..base import Backend
from ..blocks import Flags, Floats
from ..subsystems import DAMPING, SubsetSolution, Subsystems
from .compiler import Kernel
from .language import Code, Memory, Value, Variable
from .vectors import add_multiple, dot


class UpdatedSubsystems(Subsystems):
    def __init__(self, gram: Floats, backend: Backend) -> None:
        super().__init__(np.ascontiguousarray(gram), backend)
        n = len(gram)
        self._upper, self._extra = np.empty((n, n)), np.zeros(n)
        # The number of unknowns in the factor, then their order, then a mark for each of them.
        self._members, self._scratch = np.zeros(1 + 2 * n, np.int64), np.empty(n + 1)
        state = (self.gram, self._upper, self._extra, self._members, self._scratch)
        self._arguments = (n, *(array.ctypes.data for array in state))

    def solve(self, is_in: Flags, extra: Floats | None, right: Floats) -> SubsetSolution:
        is_new = (self._extra != (0 if extra is None else extra)).any()
        # LAPACK is quicker at a whole factor.
        if is_new or np.count_nonzero(is_in) > 50 + 1.25 * self._members[0]:
            self._restart(is_in, extra)
        values = np.zeros(len(right))
        _solve()(*self._arguments, is_in, right, values)
        return SubsetSolution(values, float(self._scratch[-1]))

    def times(self, values: Floats) -> Floats:
        product = np.zeros(len(values))
        _times()(*self._arguments[:2], values, product)
        return product

    def _restart(self, is_in: Flags, extra: Floats | None) -> None:
        subset, n = np.flatnonzero(is_in), len(is_in)
        if size := len(subset):
            self._upper[:size, :size] = self.factor(subset, extra).T
        self._members[0], self._members[1 : 1 + size], self._members[1 + n :] = size, subset, is_in
        self._extra[:] = 0 if extra is None else extra


@Kernel
def _solve(
    code: Code,
    *,
    n: Value,
    gram: Value,
    upper: Value,
    extra: Value,
    members: Value,
    scratch: Value,
    is_in: Value,
    right: Value,
    values: Value,
) -> None:
    G, U, x = (Memory(address, np.float64) for address in (gram, upper, scratch))
    wanted, order = Memory(is_in, np.uint8), Memory(members, np.int64) + 1
    is_member, size = order + n, Variable(order[-1])

    def forward() -> None:
        """Solve `Uᵀ · new x = x`."""
        for i in code.range(0, size):
            row = U + i * n + i
            x[i] = known = x[i] / row[0]
            add_multiple(code, x + i + 1, known * -1, row + 1, size - i - 1)

    for back in code.range(1, (count := size.get()) + 1):
        with code.when(wanted[order[place := count - back]].equals(0)):
            is_member[order[place]] = 0
            size += -1
            _remove_column(code, U, n, order, place, size.get())
    for j in code.range(0, n):
        with code.when(wanted[j].differs(0) & is_member[j].equals(0)):
            for i in code.range(0, size):
                x[i] = G[j * n + order[i]]
            forward()
            for i in code.range(0, size):
                U[i * n + size] = x[i]
            left = G[j * n + j] + Memory(extra, np.float64)[j] - dot(code, x, x, size.get())
            U[size * n + size] = (left.maximum(0) + DAMPING).sqrt()
            order[size], is_member[j] = j, 1
            size += 1
    order[-1], x[n] = size, 1

    for i in code.range(0, size):
        x[i] = Memory(right, np.float64)[order[i]]
    forward()
    for back in code.range(1, size + 1):
        row = U + (i := size - back) * n + i
        x[i] = (x[i] - dot(code, row + 1, x + i + 1, back - 1)) / row[0]
        Memory(values, np.float64)[order[i]], x[n] = x[i], x[n].minimum(row[0] * row[0])


def _remove_column(
    code: Code, U: Memory, n: Value, order: Memory, place: Value, size: Value
) -> None:
    """`size` is that after the removal."""
    for i in code.range(0, size + 1):
        row, first = U + i * n, place.maximum(i - 1)
        for j, lanes in code.strips(size - first, code.lanes(np.float64)):
            row[first + j] = row.vector(first + j + 1, lanes)
    for i in code.range(place, size):
        order[i], top, bottom = order[i + 1], U + i * n + i, U + (i + 1) * n + i
        length = (top[0] * top[0] + bottom[0] * bottom[0]).sqrt()
        cos, sin = top[0] / length, bottom[0] / length
        for j, lanes in code.strips(size - i, code.lanes(np.float64)):
            a, b = top.vector(j, lanes), bottom.vector(j, lanes)
            top[j], bottom[j] = a * cos + b * sin, b * cos - a * sin


@Kernel
def _times(code: Code, *, n: Value, gram: Value, values: Value, product: Value) -> None:
    """Only the rows of the values that are not 0 are read."""
    G, out = Memory(gram, np.float64), Memory(product, np.float64)
    for i in code.range(0, n):
        with code.when((value := Memory(values, np.float64)[i]).differs(0)):
            add_multiple(code, out, value, G + i * n, n)
