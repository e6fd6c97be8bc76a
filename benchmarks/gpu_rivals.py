"""What the GPU benchmark times us against. `xp` is CuPy, or NumPy for a dry run."""

import numpy as np


def baseline(xp, X, y):
    """A stand-in for cuML's LinearRegression: its sequence of steps, as CuPy calls."""
    if not (xp.all(xp.isfinite(X)) and xp.all(xp.isfinite(y))):
        raise ValueError("not finite")
    X = X.copy(order="F")
    x_mean, y_mean = xp.mean(X, axis=0), xp.mean(y)
    X -= x_mean
    gram, cross = X.T @ X, X.T @ (y - y_mean)
    X += x_mean
    return xp.linalg.solve(gram, cross)


def bare(xp, X, y):
    """No checks and no intercept."""
    return xp.linalg.solve(X.T @ X, X.T @ y)


def syrk(block):
    """One triangle of blockᵀ @ block."""
    if isinstance(block, np.ndarray):
        return np.triu(block.T @ block)  # NumPy calls SYRK for this
    import cupy.cublas

    out = cupy.zeros((block.shape[1],) * 2, dtype=block.dtype)  # of the block's order, or it copies
    return cupy.cublas.syrk("T", block, out=out)


def reference(xp, X, y, step):
    """The coefficients in float64, from centred blocks of `step` rows."""
    centre, gram, cross = xp.mean(X[:1000], axis=0), 0, 0
    for start in range(0, len(X), step):
        rows = X[start : start + step].astype("float64") - centre
        rows = xp.concat([xp.ones_like(rows[:, :1]), rows], axis=1)
        gram, cross = (
            gram + rows.T @ rows,
            cross + rows.T @ y[start : start + step].astype("float64"),
        )
    return xp.linalg.solve(gram, cross)[1:]


def pinned_upload(size):
    """A call that uploads this many bytes as fast as the bus can, and that size."""
    import cupy
    import cupyx

    host, device = cupyx.empty_pinned(size, np.uint8), cupy.empty(size, dtype=np.uint8)

    def upload():
        device.set(host)
        return device[:1]

    return upload, size
