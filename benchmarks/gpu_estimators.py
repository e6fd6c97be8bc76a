"""The GPU benchmark's penalised fits, inference and other shapes."""

import warnings
from functools import partial

import numpy as np

import leastwise as lw

from .harness import (
    check,
    correlated,
    independent,
    largest_alpha,
    many_targets,
    ms,
    one_hot,
    shape_label,
    times,
)

MOST_ROWS = 2_000_000


def other_estimators(bench, X, y, expected):
    """On the first rows alone. Each penalty is slight, so the answer is that of least squares."""
    X, y = X[:MOST_ROWS], y[:MOST_ROWS]
    groups, plain = np.arange(len(X)) % 100, lw.LinearRegression(backend=bench.name).fit(X, y)

    def coef(model):
        return model.set_params(backend=bench.name).fit(X, y).coef_

    calls = {
        "LinearRegression": partial(bench.fit, X, y),
        "Ridge": partial(coef, lw.Ridge(1e-9)),
        "Lasso": partial(coef, lw.Lasso(1e-12)),
        "LassoCV": lambda: coef(lw.LassoCV([*np.geomspace(1, 1e-3, 99), 1e-12])),
        "RidgeCV": partial(coef, lw.RidgeCV([1e-9, 1e-10])),
        "HC1": lambda: plain.summary(X, y, cov="HC1").coef[1:],
        "Clusters": lambda: plain.summary(X, y, cov="cluster", groups=groups).coef[1:],
    }
    for name, call in calls.items():
        best, answers = bench.time({"": call}, rounds=2)
        if name != "LassoCV":
            check(answers[""], plain.coef_, X.dtype, 1e-8)
        yield f"{name} on up to 2M rows, ms", ms(best[""])


def where_to_solve(bench):
    """Both sides of the number of features from which a digest is solved on the device."""
    for width in (128, 256, 512, 1024, 2048) if bench.share > 0.01 else (32,):
        digest = lw.digest(*independent(2 * width, width))
        for model in (lw.LinearRegression(), lw.Lasso(0.01)):

            def coef(least_order, model=model, digest=digest):
                backend = bench.varied(least_order=least_order)
                return model.set_params(backend=backend).fit_digest(digest).coef_

            best, answers = bench.time({"device": partial(coef, 0), "host": partial(coef, 10**9)})
            check(answers["device"], answers["host"], "float64", 1e-8)
            work = f"{type(model).__name__} on a digest of {width} features"
            yield f"{work}: on the device, and on the host, ms", ", ".join(map(ms, best.values()))


def other_shapes(bench):
    """Beside the same fit on NumPy, which also checks the answer."""

    def size(full):
        return max(round(full * min(bench.share, 1)), full // 100)

    def coef(model, X, y, backend):
        with warnings.catch_warnings(action="ignore", category=lw.RankWarning):
            return model.set_params(backend=backend).fit(X, y).coef_

    wide, each = independent(size(1000), size(20_000)), {"cv": 5, "alpha_per_target": True}
    for work, model, (X, y) in (
        ("Wide least squares", lw.LinearRegression(), wide),
        ("Wide lasso", lw.Lasso(largest_alpha(*wide) / 5), wide),
        (
            "Many targets",
            lw.RidgeCV(np.logspace(-3, 6, 20), **each),
            many_targets(size(20_000), size(500), size(1000)),
        ),
        ("Sparse ridge", lw.Ridge(), one_hot(size(500_000), size(100_000))),
    ):
        calls = {"here": partial(coef, model, X, y, bench.name)}
        best, answers = bench.time(calls | {"host": partial(coef, model, X, y, "numpy")}, rounds=2)
        check(answers["here"], answers["host"], X.dtype, 1e-6)
        gain = times(best["host"] / best["here"])
        yield f"{work}, {shape_label(*X.shape)}: ms (gain on NumPy)", f"{ms(best['here'])} ({gain})"


def many_fits(bench):
    """On the device, beside the same call on NumPy, which also checks the answer."""
    n_rows = max(round(2_000_000 * min(bench.share, 1)), 3000)
    X, y = correlated(n_rows, 5)
    groups = np.random.default_rng(0).integers(n_rows // 100, size=n_rows)
    on_device = [lw.get_backend(bench.name).asarray(it) for it in (X, y)]

    def last_fits(call, X, y):
        return call(X, y).coef[-30:]

    for work, call in (
        ("Groups of 100 rows", partial(lw.fit_groups, groups=groups)),
        ("Windows of 252 rows", partial(lw.fit_rolling, window=252)),
    ):
        calls = {
            "here": partial(last_fits, call, *on_device),
            "host": partial(last_fits, call, X, y),
        }
        best, answers = bench.time(calls, rounds=2)
        check(answers["here"], answers["host"], "float64")
        gain = times(best["host"] / best["here"])
        yield f"{work}, {shape_label(*X.shape)}: ms (gain on NumPy)", f"{ms(best['here'])} ({gain})"
