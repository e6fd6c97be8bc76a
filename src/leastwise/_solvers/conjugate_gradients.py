"""Preconditioned conjugate gradients (Hestenes and Stiefel, 1952), on a system in each row."""

from collections.abc import Callable
from typing import NamedTuple

from .._backends import Array, Backend


class Iterations(NamedTuple):
    solution: Array
    residual: Array
    n_steps: int
    converged: bool


def conjugate_gradients(
    times: Callable[[Array], Array],
    right: Array,
    inverse_diagonal: Array,
    tolerance: Array,
    most_steps: int,
    backend: Backend,
    precondition: Callable[[Array], Array] | None = None,
) -> Iterations:
    """Solve `times(solution) = right`, until each residual's norm is under its `tolerance`.

    Unknowns whose `inverse_diagonal` is 0 stay 0, and their equations are ignored. That diagonal is
    the preconditioner, unless another is given.
    """
    xp, dots = backend.xp, backend.row_dots
    solution, residual = xp.zeros_like(right), right
    precondition = precondition or (lambda rows: inverse_diagonal * rows)
    direction = precondition(residual)
    size, next_check = dots(direction, residual), 1
    counted = xp.astype(inverse_diagonal > 0, xp.float64)
    unfinished = dots(counted * residual, residual) > tolerance**2
    for step in range(1, most_steps + 1):
        product = times(direction)
        curvature = dots(direction, product)
        moving = unfinished & (curvature > 0)
        length = xp.where(moving, size / curvature, 0.0)[:, None]
        solution += length * direction
        residual = residual - length * product
        # Each check stops a GPU, so they thin out.
        if step == next_check:
            unfinished = moving & (dots(counted * residual, residual) > tolerance**2)
            if not xp.any(unfinished):
                return Iterations(solution, residual, step, True)
            next_check += 1 + step // 16
        steepest = precondition(residual)
        size, before = dots(steepest, residual), size
        direction *= xp.where(moving, size / before, 0.0)[:, None]
        direction += steepest
    return Iterations(solution, residual, most_steps, False)
