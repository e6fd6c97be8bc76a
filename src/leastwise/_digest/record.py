"""The digest, and the host arithmetic that keeps it small."""

from dataclasses import dataclass

import numpy as np

from .._backends import Floats


@dataclass(frozen=True, eq=False)
class Digest:
    """All that least squares needs from n rows of p features and k targets.

    For centred X and Y and any coefficients W, each target's weighted mean squared error
    is `‖RW − C‖² + rmse²`. Nothing here is squared or grows with the weights, so that data
    in any units fits in float64.

    A mean is kept as a centre plus a small offset: their sum would round away what
    distinguishes, say, nanosecond timestamps.
    """

    n_rows: int
    """Rows of positive weight."""
    weight: float
    x_centre: Floats
    x_offset: Floats
    y_centre: Floats
    y_offset: Floats
    R: Floats
    """r × p with r ≤ p, upper triangular if square. A constant feature's column is exactly 0."""
    C: Floats
    """r × k."""
    rmse: Floats
    eps: Floats
    """The relative precision in which each feature was given."""

    def __post_init__(self) -> None:
        arrays = [value for value in vars(self).values() if isinstance(value, np.ndarray)]
        if not np.isfinite(np.concat([self.weight, *arrays], axis=None)).all():
            raise ValueError(
                "X, y or sample_weight is too large to add up in float64, which ends at 1.8e308. "
                "Divide the largest values by a constant."
            )
        for array in arrays:
            array.setflags(write=False)

    @property
    def x_mean(self) -> Floats:
        return self.x_centre + self.x_offset

    @property
    def y_mean(self) -> Floats:
        return self.y_centre + self.y_offset

    def intercept(self, coef: Floats) -> Floats:
        """The best intercepts for coefficients of shape (..., p, k)."""
        return (self.y_centre - self.x_centre @ coef) + (self.y_offset - self.x_offset @ coef)


def compress(R: Floats, C: Floats) -> tuple[Floats, Floats, Floats]:
    """The same problem in no more rows than columns, and the norms of what is left of C."""
    if R.shape[0] < R.shape[1]:
        return R, C, np.zeros(C.shape[1])
    Q, triangle = np.linalg.qr(R)
    projected = Q.T @ C
    return triangle, projected, column_norms(C - Q @ projected)


def column_norms(matrix: Floats) -> Floats:
    """Euclidean norms, right even where the squares would overflow or underflow."""
    if matrix.size < 1000:  # slow for each value, but a single call
        return np.asarray(np.hypot.reduce(matrix, axis=0, initial=0.0))
    largest = np.abs(matrix).max(axis=0, initial=np.finfo(np.float64).tiny)
    scaled = matrix / largest
    norms: Floats = largest * np.sqrt(np.einsum("ij,ij->j", scaled, scaled))
    return norms
