"""Host arithmetic on the small matrices of a digest."""

import numpy as np

from .._backends import Floats


def compress(R: Floats, C: Floats) -> tuple[Floats, Floats, Floats]:
    """The same problem in no more rows than columns, and the norms of what is left of C."""
    if R.shape[0] < R.shape[1]:
        return R, C, np.zeros(C.shape[1])
    if C.shape[1] <= (p := R.shape[1]):  # a few more columns cost less than forming Q
        both = np.asarray(np.linalg.qr(np.concat([R, C], axis=1), mode="r"))
        return both[:p, :p].copy(), both[:p, p:].copy(), column_norms(both[p:, p:])
    Q, triangle = np.linalg.qr(R)
    projected = Q.T @ C
    return triangle, projected, column_norms(C - Q @ projected)


def column_norms(matrix: Floats) -> Floats:
    """Euclidean norms, right even where the squares would overflow or underflow."""
    if matrix.size < 1000:  # slow for each value, but a single call
        return np.asarray(np.hypot.reduce(matrix, axis=0, initial=0.0))
    with np.errstate(all="ignore"):
        norms: Floats = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
        if (doubtful := ~((norms > 1e-140) & (norms < 1e140))).any():
            part = matrix[:, doubtful]
            largest = np.abs(part).max(axis=0, initial=np.finfo(np.float64).tiny)
            part /= largest
            norms[doubtful] = largest * np.sqrt(np.einsum("ij,ij->j", part, part))
    return norms
