"""Elastic-net problems that share a Gram matrix G, and how far a point is from solving them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._backends import Array

_EPS = float(np.finfo(np.float64).eps)


class Problems(NamedTuple):
    """A row for each: minimise `½·wᵀGw − cross·w + Σ l1·|w| + ½·Σ l2·w²`."""

    cross: Array
    l1: Array
    l2: Array

    def gradient(self, W: Array, times_gram: Callable[[Array], Array]) -> Array:
        """Of the smooth part."""
        return times_gram(W) + self.l2 * W - self.cross


def slopes(W: Array, gradient: Array, l1: Array, positive: bool, xp: Any) -> Array:
    """The objective's subgradient of least norm, which is zero at the minimum."""
    at_zero = xp.minimum(gradient + l1, 0.0)
    if not positive:
        at_zero += xp.maximum(gradient - l1, 0.0)
    return xp.where(W == 0, at_zero, gradient + xp.copysign(l1, W))


def attainable(tol: float, W: Array, xp: Any) -> Array:
    """`tol`, or the rounding in each row's gradient if that is larger."""
    return xp.maximum(8 * _EPS * (1 + xp.sum(xp.abs(W), axis=1)), tol)
