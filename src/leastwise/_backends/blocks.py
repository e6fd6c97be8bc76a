"""What the backends' operations on blocks of rows take and give."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any
"""An array of a backend's namespace. The standard has no type for it."""

SparseMatrix: TypeAlias = Any
"""One of SciPy's sparse arrays, for which it has no annotations."""

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool]
Precision: TypeAlias = type[np.float32] | type[np.float64]


class Codes(NamedTuple):
    """A categorical column. It stands for a column of 0 and 1 for each level."""

    codes: Array
    """On the host. Only `group_sums` also takes those that lie on its own device."""
    n_levels: int

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.codes.shape[0]), self.n_levels


class Sparse(NamedTuple):
    """A sparse matrix on the host."""

    matrix: SparseMatrix

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.matrix.shape[0]), int(self.matrix.shape[1])


class Shifted(NamedTuple):
    """Columns that stand for `(values − centre) · scale`, which is computed as they are read."""

    parts: Sequence[Array]
    """Side by side: arrays of any real type, and `Codes` or `Sparse` with centre 0 and scale 1."""
    centre: Floats
    scale: Floats | None = None
    has_gaps: bool = False
    """Whether a row of weight 0 may hold NaN, which must then leave no trace."""

    @classmethod
    def as_is(cls, values: Array) -> "Shifted":
        return cls([values], np.zeros(values.shape[1]))

    @property
    def is_dense(self) -> bool:
        return not any(isinstance(part, Codes | Sparse) for part in self.parts)


def width_of(columns: Sequence[Shifted]) -> int:
    return sum(len(shifted.centre) for shifted in columns)


class Block(NamedTuple):
    """Rows on a device. Each stands for `√weight · root_scale · [1, features, targets]`."""

    features: Sequence[Shifted]
    targets: Sequence[Shifted]
    weights: Array | None = None
    """A column."""
    precision: Precision = np.float64
    """The type in which products are taken. They are added up in float64."""
    root_scale: float = 1.0
    drops_gaps: bool = False
    """For `moments` with no weights: whether a row that holds a NaN gets a weight of 0."""


class Moments(NamedTuple):
    """The sums over some rows of `A = [1, features]` and the targets Y, in float64."""

    products: Array
    """`Aᵀ[A, Y]`."""
    squares: Array
    """The diagonal of YᵀY."""
    n_rows: Array
    """Rows of positive weight."""
    log_weight: Array
    """The sum of the logarithms of their weights."""

    @property
    def gram(self) -> Array:
        return self.products[:, : self.products.shape[0]]

    @property
    def cross(self) -> Array:
        return self.products[:, self.products.shape[0] :]


class Pace(NamedTuple):
    """The size of a mini-batch, and of the step on its summed gradient."""

    batch_size: int
    rate: float | None
    """None stands for `easing / stiffness`."""
    easing: float
    curvature: float
    """The largest of a batch's summed loss, on average."""


class Iterate(NamedTuple):
    """Where mini-batch descent has got to."""

    coef: Array
    """p × k."""
    total: Array
    """The sum of the coefficients after each step."""
    stiffness: float
    """The most curvature that any batch so far can have had: the average, and its longest row's."""
