"""What leaving out each lone row does to the fit, found by fitting without it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._backends import Floats, get_backend
from .._digest import LoneRows
from .._solvers import root_mean_squared_errors
from .coordinates import Coordinates
from .estimate import Estimate


class Deletions(NamedTuple):
    """A row for each lone row. One of leverage 1 has zeros: the others say nothing about it."""

    room: Floats
    """1 − leverage."""
    errors: Floats
    """The errors of the fit without it, in `Estimate.unit`."""
    pulls: Floats
    """How far a unit of that error moves the coefficients of u."""
    rss: Floats
    """The residual sum of squares without it, as a share of that with it."""


def delete_each(estimate: Estimate, lone: LoneRows) -> Deletions:
    whole, (m, k) = estimate.coordinates, lone.Y.shape
    found = Deletions(
        np.zeros((m, 1)), np.zeros((m, k)), np.zeros((m, whole.rank)), np.zeros((m, k))
    )
    with np.errstate(all="ignore"):
        for number in np.flatnonzero(~_have_leverage_one(estimate, lone)).tolist():
            rest = Coordinates(
                lone.without(number), estimate.encoding, whole.fit_intercept, estimate.backend
            )
            coef = rest.best_coef()
            share = lone.weights[number] / rest.digest.weight
            offset, y = lone.X[number] - rest.centre, lone.Y[number] - rest.shift.y_centre
            u = rest.to_u[0] + offset @ rest.to_u[1:]
            room = 1 / (1 + share * (u @ u))  # by the Sherman-Morrison formula
            rmse = root_mean_squared_errors(rest.digest, coef, rest.problem.intercept(coef))
            found.room[number] = room
            found.errors[number] = (y - rest.y_gap - (offset - rest.x_gap) @ coef) / estimate.unit
            move = rest.to_parameters() @ (share * room * u[:, None])
            found.pulls[number] = whole.from_parameters(move)[:, 0]
            found.rss[number] = (
                (rmse / estimate.unit) ** 2 * rest.digest.weight / whole.digest.weight
            )
    return found


def _have_leverage_one(estimate: Estimate, lone: LoneRows) -> NDArray[np.bool]:
    """Such a row alone reaches into some direction of the other rows' null space."""
    fit_intercept = estimate.coordinates.fit_intercept
    if lone.others is None:
        return np.zeros(len(lone), bool)
    others = Coordinates(lone.others, estimate.encoding, fit_intercept, estimate.backend)
    parts = others.null_part(lone.X - others.centre, get_backend("numpy"))
    if not parts.any():
        return np.zeros(len(lone), bool)
    for axis in (0, 1):
        parts = parts / np.maximum(np.abs(parts).max(axis=axis, keepdims=True), 1e-300)
    vectors, values, _ = np.linalg.svd(parts, full_matrices=False)
    return np.asarray(np.sum(vectors[:, values > 1e-6] ** 2, axis=1) > 1 - 1e-9)
