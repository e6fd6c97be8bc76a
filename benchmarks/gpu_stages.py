"""The GPU benchmark's measurements of least squares. Each yields (measurement, result) pairs."""

from functools import partial

import numpy as np

import leastwise as lw

from . import gpu_rivals as rivals
from .harness import check, descent_over_rows, error, ms, times

BLOCK_MB = [60, 240, 960]
# CuPy's SVD overflows its workspace size on longer input, and takes minutes on much wider.
MOST_LSTSQ_ROWS, MOST_LSTSQ_COLUMNS = 2_000_000, 200


def timed_fit(bench, X, y, expected, backend=None, rounds=3):
    best, answers = bench.time({"": partial(bench.fit, X, y, backend)}, rounds)
    check(answers[""], expected, X.dtype)
    return best[""]


def on_the_device(bench, X, y, expected):
    xp, ours = bench.xp, timed_fit(bench, X, y, expected)
    yield "leastwise, ms", ms(ours)
    yield "Our error", f"{error(bench.fit(X, y), expected):.0e}"
    square = X.reshape(-1)[: min(4096, int(X.size**0.5)) ** 2]
    square = square.reshape(-1, int(square.size**0.5))
    best, _ = bench.time({"read": partial(xp.sum, X), "square": lambda: (square @ square)[0, :1]})
    # The symmetric product takes n·p² operations, at the rate of a large square product.
    arithmetic = best["square"] * X.size * X.shape[1] / (2 * len(square) ** 3)
    yield "Multiple of one read of X", times(ours / best["read"])
    yield "Multiple of the arithmetic", times(ours / arithmetic)
    for name, rival in (("baseline", rivals.baseline), ("bare solve", rivals.bare)):
        best, answers = bench.time({"": partial(rival, xp, X, y)})
        yield f"Gain on the {name}", times(best[""] / ours)
        if rival is rivals.baseline:
            yield "The baseline's error", f"{error(answers[''], expected):.0e}"


def memory(bench, X, y, expected):
    if bench.pool is not None:
        before = bench.pool.total_bytes()
        check(bench.fit(X, y), expected, X.dtype)
        yield "Memory beyond the input, MB", f"{(bench.pool.total_bytes() - before) / 1e6:.0f}"


def with_cublas_alone(bench, X, y, expected):
    seconds = timed_fit(bench, X, y, expected, bench.varied(fuses=False))
    yield "Fit without the fused kernel, ms", ms(seconds)


def large_means(bench, X, y, expected):
    """Wide data then has to be shifted, which the benchmark's small means spare it."""
    yield "Fit with large means, ms", ms(timed_fit(bench, X + 30, y, expected))


def block_sizes(bench, X, y, expected):
    for megabytes in BLOCK_MB:
        seconds = timed_fit(bench, X, y, expected, bench.varied(block_bytes=megabytes * 2**20))
        yield f"Fit in blocks of {megabytes} MB, ms", ms(seconds)


def products(bench, X, y, expected):
    """The candidate ways to form XᵀX, on one block."""
    block = X[: bench.backend.block_bytes // X[0].nbytes]
    exact = block.astype("float64")
    exact = np.triu(bench.fetch(exact.T @ exact))
    for name, call in {
        "plain GEMM": lambda: block.T @ block,
        "split-K": partial(lw.get_backend(bench.varied(fuses=False)).cross, block, block),
        "SYRK": partial(rivals.syrk, block),
    }.items():
        best, answers = bench.time({"": call})
        off = error(np.triu(answers[""]), exact)
        yield f"One block by {name}, ms (error)", f"{ms(best[''])} ({off:.0e})"


def on_the_host(bench, X, y, expected):
    xp, X, y = bench.xp, bench.fetch(X), bench.fetch(y)
    ours = timed_fit(bench, X, y, expected, rounds=2)
    yield "Fit from the host, ms", ms(ours)
    if bench.pool is not None:
        upload, size = rivals.pinned_upload(min(X.nbytes, 2**28))
        at_full_rate = bench.time({"": upload})[0][""] * (X.nbytes + y.nbytes) / size
        yield "Share of the bus's rate", f"{at_full_rate / ours:.0%}"
    best, _ = bench.time({"": lambda: rivals.baseline(xp, xp.asarray(X), xp.asarray(y))}, rounds=2)
    yield "Gain on uploading for the baseline", times(best[""] / ours)


def descent(bench, X, y, expected):
    """The loop's steps all cost the same, so it is timed for 20 and scaled to 700."""
    rate, plain = 0.1 / X.shape[1], {"accelerate": False, "standardize": False, "tol": 0}
    model = lw.GDRegressor(learning_rate=rate, max_iter=700, backend=bench.name, **plain)
    calls = {
        "ours": lambda: model.fit(X, y).history_.coef[:21],
        "loop": partial(descent_over_rows, bench.xp, X, y, rate, 20),
    }
    best, answers = bench.time(calls, rounds=2)
    yield "700 gradient steps, ms", ms(best["ours"])
    yield "Gain on the loop over the rows", times(35 * best["loop"] / best["ours"])
    yield "Distance from the loop's iterates", f"{error(answers['ours'], answers['loop']):.0e}"


def lstsq(bench, X, y, expected):
    X, y = X[:MOST_LSTSQ_ROWS, :MOST_LSTSQ_COLUMNS], y[:MOST_LSTSQ_ROWS]
    calls = {
        "ours": partial(bench.fit, X, y),
        "": lambda: bench.xp.linalg.lstsq(X, y, rcond=None)[0],
    }
    best, _ = bench.time(calls, rounds=2)
    yield f"Gain on lstsq, at {X.shape[0]:,} × {X.shape[1]}", times(best[""] / best["ours"])
