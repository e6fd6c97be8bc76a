"""Dask arrays and frames, on threads and on a local cluster of two processes."""

import logging
import os
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import (
    assert_fits,
    assert_same_model,
    consecutive_folds,
    correlated,
    record_fold_sizes,
)

import leastwise as lw

dask, da, dd, distributed, pd = map(
    pytest.importorskip, ["dask", "dask.array", "dask.dataframe", "distributed", "pandas"]
)


@pytest.mark.parametrize("x_chunks", [(700, 4), (333, 3), ((0, 1, 2999, 0), (4,)), -1])
@pytest.mark.parametrize("y_chunks", [(700, 1), 1000, None])
def test_any_chunking(on, rng, x_chunks, y_chunks):
    X, Y = correlated(rng, 3000, 4, 2)
    weights = rng.uniform(size=3000) * (np.arange(3000) > 800)
    lazy = (
        da.from_array(X, x_chunks),
        Y if y_chunks is None else da.from_array(Y, y_chunks),
        weights,
    )
    model = lw.LinearRegression(backend=on.name).fit(*lazy)
    assert model.backend_ == on.name
    assert_fits(model, X, Y, weights)
    assert_allclose(model.score(*lazy), model.score(X, Y, weights), rtol=1e-12)
    assert_allclose(model.predict(lazy[0]).compute(), model.predict(X), atol=1e-12)


def test_unknown_chunk_sizes(on, kind, rng):
    X, y = correlated(rng, 3000)
    lazy_x, lazy_y = da.from_array(X, 500), da.from_array(y, 500)
    kept = lazy_y > np.median(y)
    expected = kind().fit(X[y > np.median(y)], y[y > np.median(y)])
    for target in (lazy_y[kept], y[y > np.median(y)]):
        assert_same_model(kind(backend=on.name).fit(lazy_x[kept], target), expected)


def test_predict_is_lazy_and_keeps_the_model_of_its_time(rng):
    X, y = correlated(rng, dtype=np.float32)
    reads = []
    source = da.from_array(X, 100).map_blocks(lambda part: reads.append(1) or part, meta=X[:0])
    model = lw.LinearRegression().fit(X, y)
    lazy, expected = model.predict(source), model.predict(X)
    model.fit(X, -y)
    assert (reads, lazy.shape, lazy.dtype) == ([], (500,), np.float32)
    assert_allclose(lazy.compute(), expected, atol=1e-5, strict=True)


@pytest.fixture
def table(rng):
    town, x = rng.choice(["Bath", "Leeds", "York"], 900), rng.normal(size=900)
    y = 2 * x + (town == "York") + rng.normal(size=900)
    return pd.DataFrame({"x": x, "town": town, "y": y, "w": rng.uniform(size=900)})


def test_frames(on, table):
    lazy = dd.from_pandas(table.assign(row=range(900)), npartitions=9)
    lazy, table = lazy[lazy.row >= 150], table[150:]  # the first partition is empty
    expected = lw.LinearRegression().fit(table[["x", "town"]], table.y, table.w)
    model = lw.LinearRegression(backend=on.name)
    for y in (lazy.y, lazy.y.repartition(npartitions=2), table.y.to_numpy()):
        assert_same_model(model.fit(lazy[["x", "town"]], y, lazy.w), expected)
    assert model.coef_names_.tolist() == ["x", "town=Leeds", "town=York"]
    assert_allclose(model.predict(lazy).compute(), expected.predict(table), atol=1e-12)
    assert_allclose(model.score(lazy, lazy.y), expected.score(table, table.y), rtol=1e-12)


def test_errors_are_named(rng, table):
    X, y = correlated(rng)
    X[321, 1] = np.nan
    lazy, by_town = (
        da.from_array(X, 100),
        dd.from_pandas(table.sort_values("town", ignore_index=True), 9),
    )
    model = lw.LinearRegression()
    calls = {
        "In partition 3 .*NaN, first in column 1, row 21": lambda: model.fit(lazy, y),
        "X has 500 rows, but y has 9": lambda: model.fit(lazy, y[:9]),
        "y is None": lambda: model.fit(lazy, None),
        "no rows of positive weight": lambda: model.fit(lazy[:200], y[:200], 0),
        "indexes of X and y differ": lambda: model.fit(by_town[["x"]], table.y[::-1]),
        "indexes of X and sample_weight differ": lambda: model.fit(
            by_town[["x"]], by_town.y, dd.from_pandas(table.w[::-1], 2, sort=False)
        ),
        "load X whole": lambda: lw.SGDRegressor().fit(lazy, y),
    }
    for message, call in calls.items():
        with pytest.raises((TypeError, ValueError), match=message):
            call()


def test_workers_without_a_gpu_give_one_warning(rng, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    X, y = correlated(rng)
    with pytest.warns(lw.BackendFallbackWarning) as caught:
        model = lw.LinearRegression(backend="cupy").fit(da.from_array(X, 50), y)
    assert (len(caught), model.backend_) == (1, "numpy")


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.CRITICAL,
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
        client.wait_for_workers(2, timeout=60)  # do not close while a killed worker restarts


def generated(n_chunks, on_read=None):
    """X and y, made chunk by chunk where they are needed."""

    def chunk(number):
        if on_read is not None:
            on_read(number)
        rows = np.random.default_rng(number).normal(3, 1, (20_000, 9))
        rows[:, -1] += rows[:, :-1] @ np.arange(8)
        return rows

    chunks = [da.from_delayed(dask.delayed(chunk)(n), (20_000, 9), float) for n in range(n_chunks)]
    rows = da.concatenate(chunks)
    return rows[:, :-1], rows[:, -1]


def test_only_digests_cross_between_workers(client):
    X, y = generated(20)
    with client.as_current():
        digest = lw.digest(X, y)
    logs = client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log))
    keys = [key for log in logs.values() for transfer in log for key in transfer["keys"]]
    assert keys
    assert all(
        str(key).startswith(("_read_partition", "read_partition", "_merge", "merge"))
        for key in keys
    )
    assert_fits(lw.LinearRegression().fit_digest(digest), *dask.compute(X, y, scheduler="sync"))


def test_cross_validation_and_clusters_on_workers(client, monkeypatch):
    sizes = record_fold_sizes(monkeypatch)
    X, y = generated(3)
    rows, groups = dask.compute(X, y, scheduler="sync"), np.arange(60_000) // 700
    with client.as_current():
        model = lw.LassoCV([0.1, 0.01], cv=4).fit(X, y)
        summary = lw.LinearRegression().fit(X, y).summary(X, y, cov="cluster", groups=groups)
    expected = lw.LassoCV([0.1, 0.01], cv=consecutive_folds(sizes)).fit(*rows)
    assert_allclose(model.mse_path_, expected.mse_path_)
    expected = lw.LinearRegression().fit(*rows).summary(*rows, cov="cluster", groups=groups)
    assert_allclose(summary.stderr, expected.stderr)


def test_worker_that_is_killed_mid_fit(client, tmp_path):
    marker = tmp_path / "killed"

    def die_once(number):
        if number == 11 and not marker.exists():
            marker.touch()
            os._exit(1)

    X, y = generated(24, die_once)
    with client.as_current():
        model = lw.LinearRegression().fit(X, y)
    assert marker.exists()
    assert_fits(model, *dask.compute(X, y, scheduler="sync"))


def joined(frame):
    keys = dd.from_pandas(pd.DataFrame({"k": range(40), "z": np.arange(40.0)}), npartitions=3)
    return frame.merge(keys, on="k", broadcast=False)


REORDERINGS = {
    "merge": joined,
    "merge and filter": lambda frame: (lambda it: it[it.z > 3])(joined(frame)),
    "shuffle": lambda frame: frame.shuffle("k"),
    "shuffle on disk": lambda frame: frame.shuffle("k", shuffle_method="disk", ignore_index=True),
    "sort": lambda frame: frame.sort_values("k"),
    "set_index": lambda frame: frame.assign(key=frame.k).set_index("key"),
    "drop_duplicates": lambda frame: frame.drop_duplicates(split_out=3),
    "sample": lambda frame: frame.sample(frac=0.7, random_state=0),
    "repartition": lambda frame: joined(frame).repartition(npartitions=2),
}


@pytest.mark.parametrize("reorder", REORDERINGS.values(), ids=REORDERINGS)
@pytest.mark.parametrize("stored", [False, True])
def test_rows_stay_paired(table, rng, tmp_path, reorder, stored):
    frame = dd.from_pandas(table.assign(k=rng.integers(40, size=len(table))), npartitions=6)
    if stored:
        frame.to_parquet(tmp_path)
        frame = dd.read_parquet(tmp_path)
    lazy = reorder(frame)
    rows = lazy.compute()
    expected = lw.LinearRegression().fit(rows[["x", "town"]], 2 * rows.y, rows.w)
    arguments = lazy[["x", "town"]], 2 * lazy.y, lazy.w
    model = lw.LinearRegression().fit(*arguments)
    assert_same_model(model, expected)
    assert_allclose(
        model.summary(*arguments, cov="cluster", groups=lazy.k).stderr,
        expected.summary(rows, 2 * rows.y, rows.w, cov="cluster", groups="k").stderr,
    )


def test_pairing_that_cannot_be_known_is_refused(table, rng):
    lazy = joined(dd.from_pandas(table.assign(k=rng.integers(40, size=900)), npartitions=4))
    for y in (table.y.to_numpy(), lazy.y.to_dask_array(), lazy.y.persist()):
        with pytest.raises(ValueError, match="cannot be paired"):
            lw.LinearRegression().fit(lazy[["x"]], y)


def test_unused_columns_are_not_read(table, tmp_path):
    dd.from_pandas(table, npartitions=3).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    for path in tmp_path.iterdir():
        pd.read_parquet(path).assign(town=[[1]] * 300).to_parquet(path)  # no longer its type
    assert_fits(lw.LinearRegression().fit(frame[["x"]], frame.y), table[["x"]], table.y)


def test_levels_may_first_appear_in_any_partition(on, table):
    lazy = dd.from_pandas(table.sort_values("town", ascending=False, ignore_index=True), 9)
    model = lw.Ridge(backend=on.name).fit(lazy, "y", "w")
    assert_same_model(model, lw.Ridge().fit(table, "y", "w"))
