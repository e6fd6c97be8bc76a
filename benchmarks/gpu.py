"""Test and time the CuPy backend, and write the results: `python -m benchmarks.gpu`."""

import argparse
import itertools
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

import leastwise as lw

from . import gpu_rivals as rivals
from .gpu_estimators import other_estimators, other_shapes
from .harness import check, descent_over_rows, error, ms, print_table, race, shape_label, times

SHAPES = [(200_000_000, 10), (20_000_000, 100), (2_000_000, 1000)]
BLOCK_MB = [60, 240, 960]
# CuPy's SVD overflows its workspace size on longer input.
MOST_LSTSQ_ROWS = 2_000_000
TIME_LIMIT = 270


class Bench:
    """One backend, and a deadline after which the remaining measurements are left out."""

    def __init__(self, name, share_of_rows):
        self.deadline = time.monotonic() + TIME_LIMIT
        self.name, self.backend = name, lw.get_backend(name)
        self.xp, self.share = self.backend.xp, share_of_rows
        self.pool = None
        if name != "numpy":
            import cupy

            self.pool = cupy.get_default_memory_pool()
            # X takes 16 GB at full size, and the baseline copies it.
            self.share = min(share_of_rows, cupy.cuda.runtime.memGetInfo()[0] / 56e9)

    def time(self, calls, rounds=3):
        """Each call ends by bringing its answer to the host, so the device has finished.

        The first round compiles kernels and fills the memory pools.
        """
        fetched = {k: lambda call=call: self.fetch(call()) for k, call in calls.items()}
        return race(fetched, rounds, pause=0, budget=TIME_LIMIT)

    def fetch(self, array):
        return array if isinstance(array, np.ndarray | np.generic) else self.backend.to_numpy(array)

    def problem(self, n_rows, n_features, dtype):
        """Correlated columns with means of up to one standard deviation, made on the device."""
        xp, rng = self.xp, self.xp.random.default_rng(0)
        n_rows = max(round(n_rows * self.share / 1000), 1) * 1000
        n_features = min(n_features, n_rows // 5)
        X, y = xp.empty((n_rows, n_features), dtype=dtype), xp.empty(n_rows, dtype=dtype)
        coef, means = rng.standard_normal(n_features), 1.4 * rng.random(n_features)
        for start in range(0, n_rows, step := 2**25 // n_features):
            size = min(step, n_rows - start)
            rows = rng.standard_normal((size, n_features)) + rng.standard_normal((size, 1)) + means
            X[start : start + size] = rows
            y[start : start + size] = rows @ coef + n_features**0.5 * rng.standard_normal(size)
        return X, y, self.fetch(rivals.reference(xp, X, y, step))

    def fit(self, X, y, backend=None):
        model = lw.LinearRegression(backend=backend or self.name).fit(X, y)
        if model.backend_ != self.backend.name:
            raise AssertionError(f"{model.backend_} ran in place of {self.name}")
        return model.coef_

    def with_block_size(self, megabytes):
        """The name of a backend like ours, but for its block size."""

        def factory():
            backend = lw.get_backend(self.name)
            backend.block_bytes = megabytes * 2**20
            return backend

        lw.register_backend("sized", factory)
        return "sized"

    def release(self):
        if self.pool is not None:
            self.pool.free_all_blocks()


def on_the_device(bench, X, y, expected):
    xp = bench.xp
    square = X.reshape(-1)[: min(4096, int(X.size**0.5)) ** 2]
    square = square.reshape(-1, int(square.size**0.5))
    best, answers = bench.time(
        {
            "leastwise": partial(bench.fit, X, y),
            "Baseline": partial(rivals.baseline, xp, X, y),
            "Bare solve": partial(rivals.bare, xp, X, y),
            "read": partial(xp.sum, X),
            "square": lambda: (square @ square)[0, :1],
        }
    )
    check(answers["leastwise"], expected, X.dtype)
    # The symmetric product takes n·p² operations, at the rate of a large square product.
    arithmetic = best.pop("square") * X.size * X.shape[1] / (2 * len(square) ** 3)
    floor = max(best.pop("read"), arithmetic)
    return {f"{name}, ms": ms(seconds) for name, seconds in best.items()} | {
        "Floor, ms": ms(floor),
        "Gain on the baseline": times(best["Baseline"] / best["leastwise"]),
        "Multiple of the floor": times(best["leastwise"] / floor),
        "Our error": f"{error(answers['leastwise'], expected):.0e}",
        "The baseline's error": f"{error(answers['Baseline'], expected):.0e}",
    }


def memory(bench, X, y, expected):
    if bench.pool is None:
        return {}
    bench.release()
    before = bench.pool.total_bytes()
    check(bench.fit(X, y), expected, X.dtype)
    return {"Memory beyond the input, MB": f"{(bench.pool.total_bytes() - before) / 1e6:.0f}"}


def products(bench, X, y, expected):
    """The candidate ways to form XᵀX, on one block."""
    block = X[: bench.backend.block_bytes // X[0].nbytes]
    calls = {
        "plain GEMM": lambda: block.T @ block,
        "split-K": partial(bench.backend.cross, block, block),
        "SYRK": partial(rivals.syrk, block),
    }
    best, answers = bench.time(calls)
    exact = block.astype("float64")
    exact = np.triu(bench.fetch(exact.T @ exact))
    return {
        f"One block by {name}, ms (error)": (
            f"{ms(seconds)} ({error(np.triu(answers[name]), exact):.0e})"
        )
        for name, seconds in best.items()
    }


def block_sizes(bench, X, y, expected):
    cells = {}
    for megabytes in BLOCK_MB:
        best, answers = bench.time({"": partial(bench.fit, X, y, bench.with_block_size(megabytes))})
        check(answers[""], expected, X.dtype)
        cells[f"Fit in blocks of {megabytes} MB, ms"] = ms(best[""])
    return cells


def large_means(bench, X, y, expected):
    """X has to be shifted, which the benchmark's small means spare it."""
    far = X + 30
    best, answers = bench.time({"": partial(bench.fit, far, y)})
    check(answers[""], expected, X.dtype)
    return {"Fit with large means, ms": ms(best[""])}


def on_the_host(bench, X, y, expected):
    xp, X, y = bench.xp, bench.fetch(X), bench.fetch(y)
    calls = {
        "leastwise": partial(bench.fit, X, y),
        "upload, then the baseline": lambda: rivals.baseline(xp, xp.asarray(X), xp.asarray(y)),
    }
    best, answers = bench.time(calls, rounds=2)
    check(answers["leastwise"], expected, X.dtype)
    ours, theirs = best.values()
    cells = {f"From the host: {name}, ms": ms(seconds) for name, seconds in best.items()}
    return cells | {"Gain from the host": times(theirs / ours)}


def descent(bench, X, y, expected):
    """The loop's steps all cost the same, so it is timed for 20 and scaled to 700."""
    rate, plain = 0.1 / X.shape[1], {"accelerate": False, "standardize": False, "tol": 0}
    model = lw.GDRegressor(learning_rate=rate, max_iter=700, backend=bench.name, **plain)
    calls = {
        "ours": lambda: model.fit(X, y).history_.coef[:21],
        "loop": partial(descent_over_rows, bench.xp, X, y, rate, 20),
    }
    best, answers = bench.time(calls, rounds=2)
    return {
        "700 gradient steps, ms": ms(best["ours"]),
        "Gain on the loop over the rows": times(35 * best["loop"] / best["ours"]),
        "Distance from the loop's iterates": f"{error(answers['ours'], answers['loop']):.0e}",
    }


def lstsq(bench, X, y, expected):
    if len(X) > MOST_LSTSQ_ROWS or X.nbytes > 9e9:
        return {"lstsq, ms": "too large"}
    best, _ = bench.time({"": lambda: bench.xp.linalg.lstsq(X, y, rcond=None)[0]}, rounds=1)
    return {"lstsq, ms": ms(best[""])}


# Every shape gets a round before any gets the next, slower one.
ROUNDS = [
    (on_the_device, memory, products, block_sizes, large_means, descent),
    (other_estimators,),
    (on_the_host, lstsq),
]


def measure(bench):
    """{measurement: {shape and type: result}}, and whether every measurement succeeded."""
    results, sound = {}, True
    for stages, shape, dtype in itertools.product(ROUNDS, SHAPES, ["float32", "float64"]):
        if time.monotonic() > bench.deadline:
            break
        X, y, expected = bench.problem(*shape, dtype)
        for stage in stages:
            if time.monotonic() > bench.deadline:
                break
            try:
                cells = stage(bench, X, y, expected)
            except Exception as failure:  # keep the other results of a scarce run
                cells, sound = {f"FAILED: {stage.__name__}": repr(failure)[:200]}, False
            for name, cell in cells.items():
                results.setdefault(name, {})[f"{shape_label(*X.shape)} {dtype}"] = cell
            bench.release()
        del X, y
        print(".", end="", flush=True)
    return results, sound


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="cupy", choices=["cupy", "numpy"])
    parser.add_argument("--rows", type=float, default=1.0, help="the share of the full row counts")
    parser.add_argument("--output", type=Path, default=Path("gpu-results.md"))
    parser.add_argument("tests", nargs="*", help="the test files to run; by default all")
    options = parser.parse_args()
    try:
        bench = Bench(options.backend, options.rows)
    except lw.BackendUnavailableError as cause:
        sys.exit(f"Nothing was run, because {cause}.")

    pytest = [sys.executable, "-m", "pytest", "-q", f"--backend={options.backend}", *options.tests]
    passed = subprocess.run(pytest, cwd=Path(__file__).parents[1]).returncode == 0
    try:
        shapes = list(other_shapes(bench))
    except Exception as failure:
        shapes = [{"FAILED": repr(failure)[:200]}]
    results, sound = measure(bench)
    sound &= "FAILED" not in shapes[0]

    columns = dict.fromkeys(column for cells in results.values() for column in cells)
    rows = [
        {"": name} | {column: cells.get(column, "not run") for column in columns}
        for name, cells in results.items()
    ]
    with options.output.open("w", encoding="utf-8") as file:
        print_table(f"{options.backend} on {bench.backend.describe()}", rows, file)
        print_table("Other shapes, from the host", shapes, file)
        print(f"\nThe tests {'passed' if passed else 'FAILED'}.", file=file)
        print("The baseline is a stand-in for cuML, written with CuPy calls.", file=file)
    print(options.output.read_text("utf-8"))
    sys.exit(0 if passed and sound and results else 1)


if __name__ == "__main__":
    main()
