"""What the searches for a penalty share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._backends import Floats
from .._solvers import Solution

# A grid grows downwards while its last decade gained more than this share of the error.
_WORTH_A_DECADE = 1e-5
# An exact fit gains for ever, so the error counts as at least this share of y's variance.
_LEAST_ERROR = 1e-4


@dataclass(frozen=True, eq=False)
class Choice:
    """The model at the best penalty, and the scores that chose it."""

    solution: Solution
    path: Floats | None
    """The coefficients at each alpha, of shape (alphas, p, k)."""
    found: dict[str, Any]
    """By the names of fitted attributes."""


def relative_squares(errors: Floats, y_scale: Floats) -> Floats:
    """Squares of root mean squared errors, in units in which they cannot overflow."""
    return np.asarray((errors / y_scale.max()) ** 2)


def smallest_wins(loss: Floats, a_decade: int) -> bool:
    """Whether, for any column of `loss`, the last alpha is the best and is still gaining."""
    last, earlier = loss[-1], loss[max(len(loss) - 1 - a_decade, 0)]
    gaining = earlier - last > _WORTH_A_DECADE * (last + _LEAST_ERROR)
    return bool(np.any(gaining & (last <= loss.min(axis=0))))
