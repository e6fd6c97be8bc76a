"""Every estimator through every way in, on shapes that nothing was tuned to."""

import warnings
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import sklearn.linear_model as sk
import statsmodels.api as sm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import leastwise as lw

from .harness import correlated, largest_alpha, one_hot, peak_megabytes, race, shape_label, times

GRID = [0.1, 10, 1000]
# scikit-learn takes minutes on the sparse matrix for these.
TOO_SLOW = {"`LassoCV`", "`ElasticNetCV`", "`RidgeCV`"}


def ways(n_rows, n_features):
    """For each: our arguments, and a function that makes the peer's from the same data."""
    X, y = correlated(n_rows, n_features)
    frame, rng = pd.DataFrame(X).add_prefix("x"), np.random.default_rng(0)
    towns = frame.assign(town=pd.Categorical(rng.choice(list("abcdefgh"), n_rows)))
    lazy = da.from_array(X, chunks=(n_rows // 4, -1), name=False), da.from_array(y, n_rows // 4)
    edges = range(n_rows // 8, n_rows, n_rows // 8)
    batches = list(zip(np.split(X, edges), np.split(y, edges), strict=True))
    same = {
        "C": (X, y),
        "Fortran": (np.asfortranarray(X), y),
        "float32": (X.astype("float32"), y.astype("float32")),
        "Integers": ((10 * X).astype("int32"), y),
        "Weights": (X, y, rng.uniform(0.5, 2, n_rows)),
        "Frame": (frame, y),
    }
    yield from ((name, rows, lambda rows=rows: rows) for name, rows in same.items())
    yield "Categories", (towns, y), lambda: (pd.get_dummies(towns, drop_first=True, dtype=float), y)
    yield "Batches", (batches,), lambda: tuple(map(np.concat, zip(*batches, strict=True)))
    yield "Dask", lazy, lambda: da.compute(*lazy)
    sparse = one_hot(n_rows, 20 * n_features, 5)
    yield "Sparse", sparse, lambda: sparse


def fit_ours(model, rows):
    return model.fit_batches(*rows) if len(rows) == 1 else model.fit(*rows)


def fit_theirs(peer, peer_rows):
    X, y, *weights = peer_rows()
    name = "sgdregressor__sample_weight" if hasattr(peer, "steps") else "sample_weight"
    return peer.fit(X, y, **dict(zip([name], weights, strict=False)))


def fit_pairs(alpha, way):
    read_once, is_sparse = way in ("Batches", "Dask"), way == "Sparse"
    yield "`LinearRegression`", lw.LinearRegression(), sk.LinearRegression()
    yield "`GDRegressor`", lw.GDRegressor(), sk.LinearRegression()
    if not read_once:
        peer = make_pipeline(
            StandardScaler(with_mean=not is_sparse), sk.SGDRegressor(random_state=0)
        )
        yield "`SGDRegressor`", lw.SGDRegressor(random_state=0), peer
    yield "`Ridge`", lw.Ridge(), sk.Ridge()
    yield "`Lasso`", lw.Lasso(alpha), sk.Lasso(alpha, precompute=True)
    yield "`ElasticNet`", lw.ElasticNet(alpha), sk.ElasticNet(alpha, precompute=True)
    yield "`RidgeCV`", lw.RidgeCV(GRID), sk.RidgeCV(GRID, cv=5 if read_once else None)
    yield "`LassoCV`", lw.LassoCV(), sk.LassoCV()
    yield "`ElasticNetCV`", lw.ElasticNetCV(), sk.ElasticNetCV()


def gain(ours, theirs):
    best, answers = race({"ours": ours, "theirs": theirs}, rounds=2, pause=0.1, budget=0.5)
    return times(best["theirs"] / best["ours"]), *answers.values()


def gains(way, rows, peer_rows):
    X, y, *weights = peer_rows()
    alpha = largest_alpha(X if way == "Sparse" else np.asarray(X), y) / 100
    for work, model, peer in fit_pairs(alpha, way):
        if way == "Sparse" and len(y) > 10_000 and work in TOO_SLOW:
            continue
        cell, *_ = gain(partial(fit_ours, model, rows), partial(fit_theirs, peer, peer_rows))
        if (
            model.score(*(rows if way == "Categories" else (X, y, *weights)))
            < peer.score(X, y, sample_weight=weights[0] if weights else None) - 2e-3
        ):
            raise AssertionError(f"{work} fits {way} worse than its peer")
        yield work, cell
    if way == "Batches":
        return
    model, peer = fit_ours(lw.LinearRegression(), rows), sk.Ridge().fit(X, y)
    predict = partial(model.predict, rows[0])
    yield "`predict`", gain(lambda: np.asarray(predict()), lambda: peer.predict(peer_rows()[0]))[0]
    yield "`score`", gain(partial(model.score, *rows), lambda: peer.score(*peer_rows()))[0]

    def statsmodels():
        X, y, *weights = peer_rows()
        return sm.WLS(y, sm.add_constant(X), *weights).fit(cov_type="HC1").bse

    if way != "Sparse":
        yield "`summary`", gain(lambda: model.fit(*rows).summary(*rows, cov="HC1"), statsmodels)[0]


def survey():
    """Gain on scikit-learn (for `summary`, on statsmodels), by way in"""
    for shape in ((1200, 7), (170_000, 43)):
        table, names = {}, []
        for way, rows, peer_rows in ways(*shape):
            names.append(way)
            with warnings.catch_warnings(action="ignore"):
                for work, cell in gains(way, rows, peer_rows):
                    table.setdefault(work, {})[way] = cell
        for work, cells in table.items():
            row = {"Shape": shape_label(*shape), "Work": work}
            yield row | {way: cells.get(way, "") for way in names}


def growth():
    """The time and the MB beyond the input, from 300k to 3M rows of 10 features"""
    small, large = (
        (*correlated(n_rows, 10), np.arange(n_rows) % (n_rows // 100))
        for n_rows in (300_000, 3_000_000)
    )

    def with_labels(model, X, y, labels):
        return model.fit(pd.DataFrame(X, copy=False).assign(label=pd.Categorical(labels)), y)

    calls = {
        "`RidgeCV`": lambda X, y, _: lw.RidgeCV().fit(X, y),
        "`summary`": lambda X, y, _: lw.LinearRegression().fit(X, y).summary(X, y, cov="HC3"),
        "A level for 30 rows": lambda X, y, _: with_labels(
            lw.Ridge(), X, y, np.arange(len(y)) // 30
        ),
        "An effect for 100 rows": partial(with_labels, lw.LinearRegression(absorb="label")),
        "A group for 100 rows": lw.fit_groups,
        "A window for each row": lambda X, y, _: lw.fit_rolling(X, y, 252),
    }
    for work, call in calls.items():
        sized = {"small": partial(call, *small), "large": partial(call, *large)}
        best, _ = race(sized, rounds=3)
        yield {
            "Work": work,
            "Time": times(best["large"] / best["small"]),
            "MB": " to ".join(map(peak_megabytes, sized.values())),
        }
