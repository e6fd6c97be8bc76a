"""Frames with categories and missing values, single rows, and Parquet through lazy sources."""

import multiprocessing
import os
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import leastwise as lw

from .harness import check, correlated, ms, peak_megabytes, race, times

LEVELS = [(50,), (2000,), (50_000,), (50, 2000, 50_000)]


def with_categories(n_rows, levels):
    (X, y), rng = correlated(n_rows, 10), np.random.default_rng(1)
    frame = pd.DataFrame(X).add_prefix("x")
    for count in levels:
        codes = rng.permutation(n_rows) % count
        frame[f"c{count}"], y = pd.Categorical(codes), y + rng.normal(size=count)[codes]
    return frame, y


def peers_of(alpha, frame):
    import glum
    import sklearn.linear_model as sk
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    encoded = (OneHotEncoder(), list(frame.select_dtypes("category")))
    encoder = make_column_transformer(encoded, remainder="passthrough", sparse_threshold=1)
    model = sk.Ridge(alpha, tol=1e-9) if alpha else sk.LinearRegression(tol=1e-9)
    peers = {"scikit-learn": make_pipeline(encoder, model)}
    return peers, glum.GeneralizedLinearRegressor(alpha=alpha / len(frame), drop_first=not alpha)


def categories(levels=LEVELS):
    """1M rows of 10 numbers and categories, in ms"""
    for counts in levels:
        frame, y = with_categories(1_000_000, counts)
        for work, model in (("`Ridge`", lw.Ridge()), ("`LinearRegression`", lw.LinearRegression())):
            models, with_glum = peers_of(getattr(model, "alpha", 0), frame)
            # glum forms a square of all the levels.
            models |= {"leastwise": model} | ({"glum": with_glum} if sum(counts) < 10**4 else {})
            with warnings.catch_warnings(action="ignore"):
                best, _ = race({name: partial(it.fit, frame, y) for name, it in models.items()}, 3)
            predicting, answers = race(
                {name: partial(it.predict, frame) for name, it in models.items()}, 3
            )
            for answer in answers.values():
                check(answer, answers["leastwise"], "float64", 1e-3)
            for name, found in ((work, best), ("`predict`", predicting))[: 1 + (work != "`Ridge`")]:
                seconds = found.pop("leastwise")
                yield {
                    "Levels": " + ".join(f"{it:,}" for it in counts),
                    "Work": name,
                    "leastwise": ms(seconds),
                    "Peers": "; ".join(f"{peer} {ms(it)}" for peer, it in found.items()),
                    "Gain on the fastest": times(min(found.values()) / seconds),
                }


def missing():
    """`missing="drop"` with a NaN in 1% of the rows, beside the fit to clean rows"""
    for shape in ((5_000_000, 10), (1_000_000, 100)):
        (X, y), rng = correlated(*shape), np.random.default_rng(1)
        holes, rows = X.copy(), rng.choice(len(X), len(X) // 100, replace=False)
        holes[rows, rng.integers(shape[1], size=len(rows))] = np.nan
        calls = {
            "clean": partial(lw.LinearRegression().fit, X, y),
            "drop": partial(lw.LinearRegression(missing="drop").fit, holes, y),
        }
        best, models = race(calls, 7)
        expected = lw.LinearRegression().fit(np.delete(X, rows, axis=0), np.delete(y, rows))
        check(models["drop"].coef_, expected.coef_, "float64")
        yield {
            "Shape": "{:,} × {}".format(*shape),
            "Time": times(best["drop"] / best["clean"]),
            "MB beyond the input, clean and not": " and ".join(map(peak_megabytes, calls.values())),
        }


def one_row():
    """`predict` on one row of 10 numbers and a category, given as a mapping"""
    frame, y = with_categories(100_000, (2000,))
    model = lw.Ridge().fit(frame, y)
    row = {name: frame[name].tolist()[0] for name in frame}
    best, answers = race({"": partial(model.predict, row)})
    check(answers[""], model.predict(frame[:1]), "float64")
    yield {"µs": f"{best[''] * 1e6:.0f}"}


def opened(library, folder):
    if library == "Polars":
        import polars

        lazy = polars.scan_parquet(folder)
        return lazy, lazy.collect_batches
    if library == "PyArrow":
        import pyarrow.dataset

        lazy = pyarrow.dataset.dataset(folder)
        return lazy, partial(lazy.to_batches, batch_readahead=2, fragment_readahead=1)
    import duckdb

    lazy = duckdb.read_parquet(f"{folder}/*.parquet")
    return lazy, partial(lazy.to_arrow_reader, 2**17)


def in_a_process(library, folder, fits):
    """The seconds, the most memory that the process ever held, and the coefficients."""
    (lazy, read), start = opened(library, folder), time.perf_counter()
    answer = lw.LinearRegression().fit(lazy, "y").coef_ if fits else sum(map(len, read()))
    status = Path("/proc/self/status").read_text("utf-8")
    return time.perf_counter() - start, int(status.split("VmHWM:")[1].split()[0]) / 1e3, answer


def lazy(gigabytes=10):
    """A Parquet folder of 10 GB, with 33 columns, through each lazy source in a new process"""
    import pyarrow.parquet

    X, y = correlated(500_000, 32)
    expected, spawn = lw.LinearRegression().fit(X, y).coef_, multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        table = pyarrow.table(pd.DataFrame(X).add_prefix("x").assign(y=y))
        pyarrow.parquet.write_table(table, first := Path(folder, "0.parquet"), 125_000)
        for number in range(1, round(gigabytes * 1e9 / first.stat().st_size)):
            os.link(first, Path(folder, f"{number}.parquet"))
        for library in ("Polars", "PyArrow", "DuckDB"):
            with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
                reading, fitting = pool.map(partial(in_a_process, library, folder), (False, True))
            check(fitting[2], expected, "float64")
            yield {
                "Source": library,
                "Seconds": f"{fitting[0]:.1f}",
                "Multiple of only reading": times(fitting[0] / reading[0]),
                "MB of the whole process": f"{fitting[1]:.0f}",
                "When only reading": f"{reading[1]:.0f}",
            }
