"""A first guess for the active-set solver, by Douglas-Rachford splitting.

Its steps cost one product each and soon come near the right zeros and signs, but it would take
many thousands to reach full accuracy.
"""

import numpy as np

from .._backends import Array
from .faces import Faces
from .inverse import safe_inverse_root
from .problems import Problems

# These suited correlated, collinear and wide problems alike, as G has a unit diagonal.
_COUPLING, _RELAXATION, _MOST_STEPS = 0.1, 1.8, 40


def guess(problems: Problems, W: Array, faces: Faces, positive: bool) -> Array:
    backend, xp, p = faces.backend, faces.backend.xp, W.shape[1]
    identity = xp.eye(p, dtype=xp.float64, device=backend.device)
    coupled = faces.gram + _COUPLING * identity
    root = safe_inverse_root(coupled, backend) if p > 100 else None  # quicker when large
    inverse = xp.linalg.inv(coupled) if root is None else root @ root.mT
    pull, inverse = _RELAXATION * problems.cross @ inverse, _RELAXATION * _COUPLING * inverse
    upper, shrink = problems.l1 / _COUPLING, 1 / (1 + problems.l2 / _COUPLING)
    lower = xp.full_like(upper, -np.inf) if positive else -upper
    # The point W + dual stays where it is if W is the minimum.
    dual = xp.minimum(xp.maximum(-problems.gradient(W, faces.times) / _COUPLING, lower), upper)
    point = W / shrink + dual
    for _ in range(min(2 * p + 4, _MOST_STEPS)):
        W = (point - xp.minimum(xp.maximum(point, lower), upper)) * shrink
        point += pull + (2 * W - point) @ inverse - _RELAXATION * W
    # Zeros must be exact. A true coefficient this small enters again.
    return xp.where(xp.abs(W) > 1e-9 * shrink, W, 0.0)
