"""The standardised columns as solvers see them, whether they are dense or sparse."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from threading import Event
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._backends import Array, Backend, Floats
from .._digest import SparseRows

Task: TypeAlias = Callable[[int], Array]


@dataclass(frozen=True)
class Products:
    """A matrix that is known by its products alone."""

    times: Callable[[Array], Array]
    transposed_times: Callable[[Array], Array]
    shape: tuple[int, int]

    def __matmul__(self, other: Array) -> Array:
        return self.times(other)

    @property
    def mT(self) -> "Products":
        return Products(self.transposed_times, self.times, self.shape[::-1])


class Design:
    """`A = rows · diag(factors)` on a backend, never formed."""

    def __init__(self, rows: Array, factors: Floats, backend: Backend) -> None:
        self.rows, self.factors, self.backend = rows, factors, backend
        self.shape: tuple[int, int] = rows.shape
        self._factors = backend.asarray(factors[:, None])

    @staticmethod
    def of(rows: Array, factors: Floats, backend: Backend) -> "Design":
        kind = _SparseDesign if isinstance(rows, SparseRows) else Design
        return kind(rows, factors, backend)

    @cached_property
    def _matrix(self) -> Array:
        return self.backend.asarray(self.rows)

    def times(self, W: Array) -> Array:
        return self._matrix @ (self._factors * W)

    def transposed_times(self, E: Array) -> Array:
        return self._factors * (E.mT @ self._matrix).mT

    def normal(self, W: Array) -> Array:
        """`AᵀAW`."""
        return self.transposed_times(self.times(W))

    def columns(self, which: slice | NDArray[np.int64]) -> Array:
        """These columns, formed."""
        if isinstance(which, slice):
            return self._matrix[:, which] * self._factors[which, 0]
        xp, which = self.backend.xp, self.backend.asarray(which)
        return xp.take(self._matrix, which, axis=1) * xp.take(self._factors[:, 0], which)

    def gram(self, which: NDArray[np.int64] | None = None) -> Array:
        columns = self.columns(slice(None) if which is None else which)
        return columns.mT @ columns

    def outer(self, which: slice) -> Array:
        """`BBᵀ` for these columns B."""
        factors = self.factors[which]
        common = float(factors[0])
        if (
            isinstance(self.rows, np.ndarray)
            and 1e-50 < common < 1e50
            and np.ptp(factors) < 1e-15 * common
        ):
            block = self._matrix[:, which]  # plain ridge scales all alike, which spares a copy
            return block @ block.mT * common**2
        block = self.columns(which)
        return block @ block.mT

    def restricted(self, which: NDArray[np.int64]) -> "Design":
        return Design.of(self.rows[:, which], self.factors[which], self.backend)


class _SparseDesign(Design):
    """The rows are cut into a piece for each thread, and centred after each product."""

    @cached_property
    def _pieces(self) -> list[tuple[slice, Array, Array]]:
        backend = self.backend
        return [
            (rows, backend.sparse(piece), backend.asarray(self.rows.roots[rows, None]))
            for rows, piece in self.rows.pieces(backend.workers)
        ]

    @cached_property
    def _centre(self) -> Array:
        return self.backend.asarray(self.rows.centre[:, None])

    def times(self, W: Array) -> Array:
        return self.backend.xp.concat(self._each(self._forward(W)))

    def transposed_times(self, E: Array) -> Array:
        return self._backward(lambda number: E[self._pieces[number][0], :])

    def normal(self, W: Array) -> Array:
        return self._backward(self._forward(W))

    def columns(self, which: slice | NDArray[np.int64]) -> Array:
        return self.backend.asarray(self.rows[:, which].formed() * self.factors[which])

    def gram(self, which: NDArray[np.int64] | None = None) -> Array:
        part = self if which is None else self.restricted(which)
        return self.backend.asarray(part.rows.gram(part.factors))

    def _forward(self, W: Array) -> Task:
        scaled = self._factors * W
        at_centre = self.backend.xp.sum(self._centre * scaled, axis=0)

        def product(number: int) -> Array:
            _, piece, roots = self._pieces[number]
            result = piece.times(scaled)
            result -= at_centre
            result *= roots
            return result

        return product

    def _backward(self, errors: Task) -> Array:
        def product(number: int) -> tuple[Array, Array]:
            _, piece, roots = self._pieces[number]
            weighted = errors(number) * roots
            return piece.transposed_times(weighted), self.backend.xp.sum(weighted, axis=0)

        products, totals = zip(*self._each(product), strict=True)
        return self._factors * (sum(products[1:], products[0]) - self._centre * sum(totals))

    def _each(self, task: Task) -> list[Array]:
        def active(number: int) -> Array:
            with self.backend.activate():
                return task(number)

        return list(self.backend.map(active, range(len(self._pieces)), 0, Event()))
