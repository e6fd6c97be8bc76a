"""Awkward data at random: every estimator, covariance and container against an independent answer.

`LEASTWISE_FUZZ=5000` runs that many cases. A case's number is its seed.
"""

import os
from typing import NamedTuple

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from optional import optional
from problems import assert_optimal
from reference import Reference

import leastwise as lw

pd, pl, da = map(optional, ("pandas", "polars", "dask.array"))

# At each edge between two routes: of few values, of compiling, and of few columns.
SHAPES = [(30, 3), (200, 6), (2730, 5), (2731, 5), (1023, 15), (5957, 10), (5958, 10), (300, 33)]
SHAPES += [(400, 63), (400, 64), (9000, 20), (40_000, 2)]
COLUMNS = {
    "plain": lambda rng, n: rng.normal(size=n),
    "other units": lambda rng, n: rng.normal(rng.normal(), size=n) * 10 ** rng.uniform(-9, 9),
    "far from 0": lambda rng, n: rng.normal(10 ** rng.uniform(1, 4), size=n),
    "trend": lambda rng, n: np.arange(n) * 60.0 + rng.normal(0, 6 * n, n) + 1e3 * n,
    "walk": lambda rng, n: rng.normal(size=n).cumsum(),
    "year": lambda rng, n: rng.integers(2015, 2025, n),
    "rare dummy": lambda rng, n: rng.permutation(n) < rng.integers(4, 9),
    "missing code": lambda rng, n: np.where(rng.permutation(n) < 1, 999_999, rng.normal(size=n)),
    "heavy tails": lambda rng, n: np.exp(2 * rng.normal(size=n)),
}
WEIGHTS = [
    lambda rng, n: None,
    lambda rng, n: None,
    lambda rng, n: rng.uniform(size=n) * 10 ** rng.uniform(-30, 30),
    lambda rng, n: 10 ** rng.uniform(-3, 3, n),
    lambda rng, n: rng.integers(0, 8, n).astype(float),
]
CONTAINERS = {
    "C order": np.ascontiguousarray,
    "Fortran order": np.asfortranarray,
    "pandas": pd.DataFrame,
    "Polars": lambda X: pl.DataFrame(X, orient="row"),
    "sparse": scipy.sparse.csr_array,
    "Dask": lambda X: da.from_array(X, (len(X) // 3 + 1, -1)),
}


class Case(NamedTuple):
    rng: np.random.Generator
    given: tuple
    X: np.ndarray
    """This and the rest are the rows of positive weight, in float64."""
    y: np.ndarray
    weights: np.ndarray
    kept: np.ndarray
    tol: float

    @property
    def rows(self):
        return self.X, self.y, self.weights


def pick(rng, choices):
    return list(choices)[rng.integers(len(choices))]


@pytest.fixture(params=range(int(os.environ.get("LEASTWISE_FUZZ", "40"))))
def case(request):
    rng = np.random.default_rng(request.param)
    (n, p), dtype = pick(rng, SHAPES), pick(rng, ["f8", "f8", "f4"])
    while True:
        kinds = [pick(rng, COLUMNS.values()) if j < 8 else COLUMNS["plain"] for j in range(p)]
        X = np.column_stack([kind(rng, n) for kind in kinds]).astype(dtype)
        weights = pick(rng, WEIGHTS)(rng, n)
        kept = np.arange(n) if weights is None else np.flatnonzero(weights)
        rows = X[kept].astype(float)
        if rows.std(axis=0).all() and np.linalg.cond(np.corrcoef(rows.T)) < 1e6:
            break
    spreads = np.maximum(
        np.subtract(*np.percentile(rows, [90, 10], axis=0)), rows.std(axis=0) / 1e3
    )
    y = X @ (rng.normal(size=p) / spreads) + rng.normal(size=n) * 10 ** rng.uniform(-2, 1)
    y *= 10 ** rng.uniform(-6, 6)
    given = CONTAINERS[pick(rng, CONTAINERS)](X), y, weights
    own = np.ones(len(kept)) if weights is None else weights[kept]
    return Case(rng, given, rows, y[kept], own, kept, 1e-8 if dtype == "f8" else 1e-4)


def batches(case):
    X, y, weights = case.rows
    edges = np.sort(case.rng.integers(len(y), size=pick(case.rng, [1, 4, 20])))
    return list(zip(*(np.split(it, edges) for it in (X, y, weights)), strict=True))


def test_least_squares(case):
    expected, growing = Reference(*case.rows), lw.LinearRegression()
    for batch in (parts := batches(case)):
        growing.partial_fit(*batch)
    assert expected.error(lw.LinearRegression().fit(*case.given).coef_) < case.tol
    assert expected.error(lw.LinearRegression().fit_batches(parts).coef_) < 1e-8
    assert expected.error(growing.coef_) < 1e-8
    assert expected.error(lw.GDRegressor(tol=1e-10, max_iter=10**5).fit(*case.given).coef_) < 1e-4


def test_stochastic_descent_converges_or_says_so(case, recwarn):
    model = lw.SGDRegressor(random_state=0, max_iter=30).fit(*case.rows)
    least = np.sum(Reference(*case.rows).residuals ** 2)
    loss = case.weights @ (case.y - model.predict(case.X)) ** 2
    slack = 1e-11 * case.weights @ (case.y - np.average(case.y, weights=case.weights)) ** 2
    assert loss < 1.0011 * least + slack or "excess loss" in str(recwarn.pop().message)


@pytest.mark.parametrize("cov", ["classical", "HC0", "HC1", "HC2", "HC3", "cluster"])
def test_covariances(case, cov):
    expected, groups = Reference(*case.rows), np.arange(len(case.given[1])) % 17
    options = {"cov": cov, "groups": groups if cov == "cluster" else None}
    summary = lw.LinearRegression().fit(*case.given).summary(*case.given, **options)
    # The residuals are known only to 1e-10 of y's spread, and the reference's leverage cancels too.
    tol = 100 * case.tol + 1e-10 * expected.y_sd / expected.rmse
    tol += expected.cancelling if cov in ("HC2", "HC3") else 0
    found, stderr = summary.stderr[1:], expected.stderr(cov, groups[case.kept])
    is_given = np.isfinite(found)
    assert_allclose(found[is_given], stderr[is_given], rtol=float(tol))
    # One is left out only where a single row all but decides the coefficient.
    assert is_given.all() or expected.room.min() < 1e-3 or cov == "cluster"


def test_ridge(case):
    alpha = case.weights.sum() * 10 ** case.rng.uniform(-6, 1)
    expected = Reference(*case.rows, alpha)
    assert expected.error(lw.Ridge(alpha).fit(*case.given).coef_) < case.tol
    if not hasattr(case.given[0], "dask"):
        tol = max(1e-5, 2 * case.tol) + expected.cancelling
        found = lw.RidgeCV([alpha]).fit(*case.given).mse_path_.item()
        assert_allclose(found, expected.left_out_mse(), rtol=float(tol))


def test_elastic_net(case):
    options = {"l1_ratio": pick(case.rng, [0.3, 1]), "standardize": pick(case.rng, [True, False])}
    alpha = case.y.std() * 10 ** case.rng.uniform(-5, 0)
    model = lw.ElasticNet(alpha, **options).fit(*case.given)
    assert_optimal(model, *case.rows, tol=case.tol)


def test_folds_score_as_refitting_does(case):
    X, y, weights = case.rows
    alphas, tests = y.std() * np.array([1e-1, 1e-3, 1e-5]), np.array_split(np.arange(len(y)), 3)
    found = lw.LassoCV(alphas, cv=3).fit(X, y, weights).mse_path_
    for alpha, row in zip(alphas, found, strict=True):
        for test, mse in zip(tests, row, strict=True):
            model = lw.Lasso(alpha).fit(*(np.delete(it, test, axis=0) for it in case.rows))
            errors = y[test] - model.predict(X[test])
            assert_allclose(mse, np.average(errors**2, weights=weights[test]), rtol=1e-4)


def test_effects_are_as_dummies(case):
    labels = case.rng.integers(3, size=len(case.y))
    expected = Reference(np.c_[case.X, labels == 1, labels == 2], case.y, case.weights)
    model = lw.LinearRegression(absorb=[-1]).fit(np.c_[case.X, labels], case.y, case.weights)
    effects = model.effects_[case.X.shape[1]].values
    assert expected.error(np.r_[model.coef_, effects[1:] - effects[0]]) < 1e-8


def test_missing_rows_are_as_if_absent(case):
    X, is_kept = case.X.copy(), case.rng.uniform(size=len(case.y)) > 0.05
    is_kept |= np.any(np.abs(X - np.median(X, axis=0)) > 2 * X.std(axis=0), axis=1)  # rare dummies
    X[~is_kept, case.rng.integers(X.shape[1])] = np.nan
    model = lw.LinearRegression(missing="drop").fit(X, case.y, case.weights)
    assert Reference(*(it[is_kept] for it in case.rows)).error(model.coef_) < 1e-8


@pytest.mark.filterwarnings("ignore::leastwise.RankWarning")
def test_many_fits(case):
    """Beside a copy of the rows in other units, which must leave no trace."""
    (X, y, weights), expected, n_rows = case.rows, Reference(*case.rows), len(case.y)
    both, weights = (np.r_[X * 1e3 + 7, X], np.r_[-y, y]), np.tile(weights, 2)
    groups = lw.fit_groups(*both, np.arange(2 * n_rows) // n_rows, sample_weight=weights)
    windows = lw.fit_rolling(*both, n_rows, sample_weight=weights, min_rows=n_rows)
    for fits in (groups, windows):
        assert expected.error(fits.coef[-1]) < 1e-8
        tol = 1e-6 + 1e-10 * expected.y_sd / expected.rmse
        assert_allclose(fits.stderr[-1], expected.stderr("classical", None), rtol=float(tol))
