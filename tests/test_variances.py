"""Standard errors where 1 − leverage cancels, and where a variance means nothing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import correlated, lapack_fit

import leastwise as lw


def summary_of(on, X, y, **options):
    return on.fit(X, y).summary(on.put(X), on.put(y), **options)


@pytest.mark.parametrize("code", [1e4, 999_999, 1e12])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_row_of_leverage_near_one_is_left_out_exactly(on, rng, code, dtype):
    X, y = correlated(rng, 60, 2, dtype=dtype)
    X[7, 0] = code
    units = np.abs(X).max(axis=0).astype(float)
    coef = lapack_fit(X / units, y)[0] / units
    moves, errors = [], []
    for row in range(len(X)):
        own = 1 if row == 7 else units
        other, intercept = lapack_fit(np.delete(X, row, axis=0) / own, np.delete(y, row))
        moves.append(other / own - coef)
        errors.append(y[row] - X[row] @ (other / own) - intercept)
    tol = 1e-6 if dtype == "f8" else 1e-3
    found = summary_of(on, X, y, cov="HC3").stderr[1:]
    assert_allclose(found, np.linalg.norm(moves, axis=0), rtol=tol)
    mse = on.fit(X, y, kind=lw.RidgeCV, alphas=[0]).mse_path_.item()
    assert_allclose(mse, np.mean(np.square(errors)), rtol=tol)
    model = on.fit(X, y)
    variance = np.sum((y - X @ model.coef_ - model.intercept_) ** 2) / (len(X) - 3)
    distance = model.influence(on.put(X), on.put(y)).cooks_distance[7]
    assert_allclose(distance, errors[7] ** 2 / variance / 3, rtol=1e-3)


@pytest.mark.parametrize("cov", ["classical", "HC1", "HC3"])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_an_exact_fit_has_no_tests(on, rng, cov, dtype):
    X = rng.normal(size=(3000, 3)).astype(dtype)
    summary = summary_of(on, X, 1 + 2 * X[:, 0], cov=cov)
    assert summary.no_stderr == ["exact fit"] * 4
    assert np.isnan([*summary.stderr, *summary.t, *summary.p, summary.f]).all()
    assert "the fit is exact" in str(summary)


@pytest.mark.parametrize("cov", ["HC0", "HC1", "HC2", "HC3"])
def test_a_column_that_varies_in_one_row(on, rng, cov):
    X, y = correlated(rng, 200, 2)
    summary = summary_of(on, np.c_[X, np.arange(200) == 50], y, cov=cov)
    assert summary.no_stderr == ["", "", "", "one row"]
    without = summary_of(on, np.delete(X, 50, axis=0), np.delete(y, 50), cov=cov)
    assert_allclose(summary.stderr[:3], without.stderr, rtol=3e-3 if cov == "HC1" else 1e-8)
    assert np.isnan(summary.f)


def test_a_column_that_varies_in_one_cluster(on, rng):
    X, y = correlated(rng, 400, 2)
    groups = np.arange(400) % 20
    summary = summary_of(on, np.c_[X, groups == 3], y, cov="cluster", groups=groups)
    assert summary.no_stderr == ["", "", "", "one cluster"]
    assert "single cluster" in str(summary)
    assert "single row" not in str(summary)


def test_an_outcome_that_never_occurs_in_a_group(on, rng):
    X = (np.arange(100) < 50)[:, None] * 1.0
    summary = summary_of(on, X, X[:, 0] * rng.integers(2, size=100), cov="HC1")
    assert summary.no_stderr == ["rounding", ""]


def test_a_two_way_covariance_is_made_positive_semi_definite(on):
    rng, first, second = np.random.default_rng(3), np.arange(60) % 4, np.arange(60) // 12
    X, y = rng.normal(size=(60, 3)), rng.normal(size=60)
    summary = summary_of(on, X, y, cov="cluster", groups=(first, second))
    A = np.c_[np.ones(60), X]
    pulls = np.linalg.pinv(A).T * (y - A @ np.linalg.lstsq(A, y)[0])[:, None]

    def one_way(labels):
        sums = np.array([pulls[labels == it].sum(axis=0) for it in np.unique(labels)])
        return sums.T @ sums * len(sums) / (len(sums) - 1) * 59 / 56

    values, vectors = np.linalg.eigh(one_way(first) + one_way(second) - one_way(first + 4 * second))
    assert values[0] < 0
    assert summary.repaired
    assert_allclose(summary.covariance, vectors * np.maximum(values, 0) @ vectors.T, atol=1e-12)


@pytest.mark.parametrize("constant", ["ones", "dummies"])
def test_a_constant_among_the_columns_centres_r2_and_f(on, rng, constant):
    X, y = correlated(rng)
    dummies = np.eye(3)[np.arange(len(X)) % 3]
    expected = on.fit(np.c_[dummies[:, 1:], X], y + 100).summary()
    dummies[:, 0] = 7 if constant == "ones" else dummies[:, 0]
    found = on.fit(np.c_[dummies, X], y + 100, fit_intercept=False).summary()
    assert_allclose([found.r2, found.adj_r2, found.f], [expected.r2, expected.adj_r2, expected.f])
    assert (found.df_model, found.centred) == (6, True)
