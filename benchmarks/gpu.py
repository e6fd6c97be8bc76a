"""Time and test the CuPy backend, and write the results: `python -m benchmarks.gpu`."""

import argparse
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

import leastwise as lw

from . import gpu_estimators, gpu_stages
from . import gpu_rivals as rivals
from .harness import race, shape_label

SHAPES = [(200_000_000, 10), (20_000_000, 100), (2_000_000, 1000)]
# Every shape gets a round before any gets the next. The tests run after the first.
ROUNDS = [
    (gpu_stages.on_the_device, gpu_stages.memory),
    (gpu_stages.on_the_host, gpu_stages.with_cublas_alone, gpu_stages.large_means),
    (gpu_estimators.other_estimators, gpu_stages.products, gpu_stages.block_sizes),
    (gpu_stages.descent, gpu_stages.lstsq),
]
OTHER_WORK = [gpu_estimators.many_fits, gpu_estimators.where_to_solve, gpu_estimators.other_shapes]


class Bench:
    """One backend, the file of results, and a deadline after which nothing more is started."""

    def __init__(self, name, share_of_rows, seconds, output):
        self.deadline, self.output, self.is_sound = time.monotonic() + seconds, output, True
        self.name, self.backend = name, lw.get_backend(name)
        self.xp, self.share, self.pool = self.backend.xp, share_of_rows, None
        if name != "numpy":
            import cupy

            self.pool = cupy.get_default_memory_pool()
            # X takes 16 GB at full size, and the baseline copies it.
            self.share = min(share_of_rows, cupy.cuda.runtime.memGetInfo()[0] / 56e9)
        output.write_text("")
        self.write(f"### {name} on {self.backend.describe()}\n")
        self.write("The baseline is a stand-in for cuML, written with CuPy calls.\n")
        self.write("| Data | Measurement | Result |\n|---|---|---|")

    @property
    def seconds_left(self):
        return self.deadline - time.monotonic()

    def write(self, text):
        print(text, flush=True)
        with self.output.open("a", encoding="utf-8") as file:
            print(text, file=file)

    def attempt(self, label, stage, *arguments):
        """Write each (measurement, result) that the stage yields. A failure ends only the stage."""
        try:
            results = iter(stage(self, *arguments))
            while self.seconds_left > 0 and (result := next(results, None)):
                self.write(f"| {label} | {result[0]} | {result[1]} |")
        except Exception as failure:
            self.is_sound = False
            self.write(f"| {label} | FAILED: {stage.__name__} | {repr(failure)[:200]} |")
        self.release()

    def time(self, calls, rounds=3):
        """Each call ends by bringing its answer to the host, so the device has finished.

        The first round compiles kernels and fills the memory pools.
        """
        fetched = {k: lambda call=call: self.fetch(call()) for k, call in calls.items()}
        return race(fetched, rounds, pause=0, budget=max(self.seconds_left, 0) / 10)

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

    def varied(self, **attributes):
        """The name of a backend like ours, but for these attributes."""

        def factory():
            backend = lw.get_backend(self.name)
            vars(backend).update(attributes)
            return backend

        lw.register_backend(name := f"varied {attributes}", factory)
        return name

    def release(self):
        if self.pool is not None:
            self.pool.free_all_blocks()


def run_round(bench, stages, shape, dtype):
    X, y, expected = bench.problem(*shape, dtype)
    for stage in stages:
        bench.attempt(f"{shape_label(*X.shape)} {dtype}", stage, X, y, expected)
    return ()


def run_tests(bench, files):
    command = [sys.executable, "-m", "pytest", "-q", f"--backend={bench.name}", *files]
    try:
        done = subprocess.run(
            command, cwd=Path(__file__).parents[1], timeout=bench.seconds_left / 2
        )
    except subprocess.TimeoutExpired:
        yield "Result", "not finished in half the time that was left"
    else:
        bench.is_sound &= done.returncode == 0
        yield "Result", "FAILED" if done.returncode else "passed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="cupy", choices=["cupy", "numpy"])
    parser.add_argument("--rows", type=float, default=1.0, help="the share of the full row counts")
    parser.add_argument("--seconds", type=float, default=270, help="after which nothing is started")
    parser.add_argument("--output", type=Path, default=Path("gpu-results.md"))
    parser.add_argument("tests", nargs="*", help="the test files to run; by default all")
    options = parser.parse_args()
    try:
        bench = Bench(options.backend, options.rows, options.seconds, options.output)
    except lw.BackendUnavailableError as cause:
        sys.exit(f"Nothing was run, because {cause}.")
    rounds = [
        [
            partial(bench.attempt, shape_label(*shape), run_round, stages, shape, dtype)
            for shape in SHAPES
            for dtype in ("float32", "float64")
        ]
        for stages in ROUNDS
    ]
    rounds.insert(1, [partial(bench.attempt, "The tests", run_tests, options.tests)])
    rounds.insert(3, [partial(bench.attempt, "Its own", work) for work in OTHER_WORK])
    for step in (step for steps in rounds for step in steps):
        if bench.seconds_left <= 0:
            bench.write("\nThe time ran out, so the rest was not measured.")
            break
        step()
    sys.exit(0 if bench.is_sound else 1)


if __name__ == "__main__":
    main()
