"""Wide data, many targets, and the limit on memory."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import sklearn.linear_model as sk
from numpy.testing import assert_allclose
from problems import assert_optimal, assert_same_model, correlated

import leastwise as lw


def least_norm(X, y, weights, fit_intercept):
    """In standardised units, by an SVD."""
    shares = weights / weights.sum()
    X, y = ((a - shares @ a * fit_intercept).T * np.sqrt(shares) for a in (X, y))
    scale = np.linalg.norm(X, axis=1)
    return np.linalg.lstsq(X.T / scale, y.T, rcond=1e-10)[0].T / scale


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("rows", ["free", "repeated", "low rank", "nearly repeated"])
def test_wide_least_squares(on, rng, fit_intercept, rows):
    X, Y = correlated(rng, 40, 300, n_targets=2)
    rank = 40 - fit_intercept
    if rows == "repeated":
        X[:3], rank = X[3], rank - 3
    elif rows == "low rank":
        X, rank = X[:, :7] @ rng.normal(size=(7, 300)), 7
    elif rows == "nearly repeated":
        X[0] = X[1] + 1e-6 * rng.normal(size=300)
    X, weights = X * np.logspace(-9, 9, 300), rng.uniform(0.1, 2, 40)
    with pytest.warns(lw.RankWarning, match=f"rank {rank} with 300 columns"):
        model = on.fit(X, Y, weights, fit_intercept=fit_intercept)
    expected = least_norm(X, Y, weights, fit_intercept) * X.std(axis=0)
    assert_allclose(model.coef_ * X.std(axis=0), expected, atol=1e-7 * abs(expected).max())


def test_wide_data_in_batches(on, rng):
    X, y = correlated(rng, 45, 200)
    digest = sum(lw.digest(on.put(X[i : i + 15]), on.put(y[i : i + 15])) for i in (0, 15, 30))
    assert_same_model(lw.Ridge(backend=on.name).fit_digest(digest), sk.Ridge().fit(X, y))
    with pytest.warns(lw.RankWarning, match="rank 44"):
        model = lw.LinearRegression(backend=on.name).fit_digest(digest)
    assert_allclose(model.coef_, least_norm(X, y, np.ones(45), True), atol=1e-12)


@pytest.mark.parametrize("alpha", [3, 0.03, 3e-4])
@pytest.mark.parametrize("l1_ratio", [1, 0.05])
def test_working_sets_reach_the_minimum(on, rng, alpha, l1_ratio):
    X, y = correlated(rng, 40, 700)
    assert_optimal(on.fit(X, y, kind=lw.ElasticNet, alpha=alpha, l1_ratio=l1_ratio), X, y)


@pytest.mark.filterwarnings("ignore::leastwise.RankWarning")
@pytest.mark.parametrize(
    "model",
    [
        lw.LinearRegression(),
        lw.LinearRegression(positive=True),
        lw.GDRegressor(),
        lw.Ridge(),
        lw.Lasso(),
        lw.RidgeCV(),
        lw.RidgeCV(cv=3),
        lw.LassoCV(5, cv=3),
    ],
    ids=repr,
)
def test_nothing_is_features_by_features(rng, model):
    X, y = correlated(rng, 20, 20_000)
    assert peak_bytes(lambda: model.fit(X, y)) < 8 * 20_000**2 / 20


@pytest.mark.parametrize(
    "model",
    [
        lw.LinearRegression(),
        lw.Lasso(),
        lw.RidgeCV([1, 10], alpha_per_target=True),
        lw.RidgeCV([1, 10], cv=3, alpha_per_target=True),
    ],
    ids=repr,
)
def test_nothing_is_targets_by_targets(rng, model):
    X, Y = correlated(rng, 60, 3, n_targets=20_000)
    assert peak_bytes(lambda: model.fit(X, Y).score(X, Y)) < 8 * 20_000**2 / 20


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("cv", [None, 3])
def test_many_targets(on, rng, dtype, cv):
    X, Y = correlated(rng, 300, 26, n_targets=400, dtype=dtype)
    weights = rng.uniform(0.5, 2, 300)
    settings = {"kind": lw.RidgeCV, "alphas": [1e-2, 1, 100], "cv": cv, "alpha_per_target": True}
    model, few = (on.fit(X, part, weights, **settings) for part in (Y, Y[:, -2:]))
    tol = 1e-9 if dtype is np.float64 else 1e-3
    assert_allclose(model.mse_path_[-2:], few.mse_path_, rtol=tol)
    expected = sk.Ridge(model.alpha_).fit(X.astype(float), Y.astype(float), weights)
    assert_same_model(model, expected, tol)


UNDER_A_CAP = """
import resource, numpy as np, psutil, scipy.sparse, leastwise as lw
X = np.broadcast_to(np.arange(30_000.0), (40_000, 30_000))
y = np.arange(40_000.0)
sparse = scipy.sparse.eye_array(*X.shape, format="csr")
cap = psutil.Process().memory_info().vms + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
calls = [
    lambda: lw.LinearRegression().fit(X, y),
    lambda: lw.Ridge().fit_batches((X[:900], y[:900]) for _ in range(99)),
    lambda: lw.LassoCV().fit(X, y),
    lambda: lw.RidgeCV().fit(sparse, y),
    lambda: lw.LassoCV(1000).fit(X[:20, :10], X[:20]),
    lambda: lw.Ridge().fit(sparse, y),
]
for call in calls:
    try:
        print(call())
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_a_factor_that_cannot_fit_is_refused():
    run = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    dense, stream, folds, left_out, path, sparse = run.stdout.splitlines()
    assert "a factor of 30,000 × 30,000, which takes about 79.20 GB" in dense
    assert "Use SGDRegressor" in dense
    assert "Use SGDRegressor" in stream
    assert "SGDRegressor" in folds
    assert "pass cv=5" in left_out
    assert "a path of 1,000 × 10 × 30,000 coefficients" in path
    assert sparse == "Ridge()"
