"""The tables for frames, streams, Parquet and Dask."""

import tempfile
import time
import tracemalloc
from functools import partial

import numpy as np

import leastwise as lw

from .harness import check, correlated, ms, race, times


def compared(work, ours, rival, other, expected):
    """One row. `other` may return None, if it fits nothing."""
    best, answers = race({"ours": ours, "other": other}, 7)
    for answer in answers.values():
        if answer is not None:
            check(answer, expected, "float64")
    return {
        "Work": work,
        "leastwise": ms(best["ours"]),
        "Beside": rival,
        "Its time": ms(best["other"]),
        "Ours as a multiple": times(best["ours"] / best["other"]),
    }


def fitted(*arguments):
    return lw.LinearRegression().fit(*arguments).coef_


def in_batches(make, X, y, size):
    model = make()
    for start in range(0, len(X), size):
        model.partial_fit(X[start : start + size], y[start : start + size])
    return model.coef_


def sources():
    """Other sources of 2M × 32 float64, in ms"""
    import dask.array as da
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    import pyarrow.dataset
    import pyarrow.parquet

    X, y = correlated(2_000_000, 32)
    row = partial(compared, expected=fitted(X, y))
    columns = {f"x{j}": np.ascontiguousarray(X[:, j]) for j in range(32)}
    for library in (pd, pl):
        ours = partial(fitted, library.DataFrame(columns), y)
        yield row(f"{library.__name__} frame", ours, "our fit on the array", partial(fitted, X, y))

    try:
        from sklearnex.linear_model import IncrementalLinearRegression
    except ImportError:
        pass
    else:
        for size, n_rows in ((10_000, len(X)), (100, 100_000)):
            ours, theirs = (
                partial(in_batches, make, X[:n_rows], y[:n_rows], size)
                for make in (lw.LinearRegression, IncrementalLinearRegression)
            )
            work = f"`partial_fit`, {n_rows // size:,} batches of {size:,}"
            expected = fitted(X[:n_rows], y[:n_rows])
            yield row(
                work, ours, "intelex's `IncrementalLinearRegression`", theirs, expected=expected
            )

    with tempfile.TemporaryDirectory() as folder:
        table = pa.table(columns | {"y": y})
        for number in range(8):
            pyarrow.parquet.write_table(
                table.slice(number * 250_000, 250_000), f"{folder}/{number}.parquet"
            )
        read = pyarrow.dataset.dataset(folder).to_batches

        def only_read():
            for _ in read():
                pass

        def fit():
            return lw.LinearRegression().fit_batches(read(), target="y").coef_

        yield row("Eight Parquet files", fit, "only reading them", only_read)

    lazy_x, lazy_y = (
        da.from_array(a, {0: 100_000, **dict.fromkeys(range(1, a.ndim), -1)}, name=False)
        for a in (X, y)
    )

    def lstsq():
        ones = da.ones((len(X), 1), chunks=(100_000, 1))
        return da.linalg.lstsq(da.hstack([lazy_x, ones]).rechunk({1: -1}), lazy_y)[0].compute()[:-1]

    yield row(
        "Dask array, 20 chunks", partial(fitted, lazy_x, lazy_y), "`dask.array.linalg.lstsq`", lstsq
    )


def stream():
    """A generated stream in batches of 100k × 32: time, and peak memory with the batches"""
    X, y = correlated(100_000, 32)
    expected = fitted(X, y)
    for gigabytes in (5, 50):
        tracemalloc.start()
        start = time.perf_counter()
        batches = (
            (X + n % 7, y + n % 7 * expected.sum()) for n in range(gigabytes * 10**9 // X.nbytes)
        )
        coef = lw.LinearRegression().fit_batches(batches).coef_
        seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        check(coef, expected, "float64")
        yield {"GB": gigabytes, "Seconds": f"{seconds:.1f}", "MB": f"{peak / 1e6:.0f}"}
