"""Data on which least-squares libraries go wrong."""

import numpy as np
import pytest
from exact import exact_fit
from numpy.testing import assert_allclose
from problems import assert_fits, assert_same_model, correlated

import leastwise as lw

TOL = {lw.LinearRegression: 1e-10, lw.GDRegressor: 1e-5}


def test_mixed_units(on, kind, rng):
    seconds, flag = 1.7e9 + rng.uniform(0, 3.15e7, 200), rng.integers(0, 2, 200)
    model = on.fit(np.c_[seconds, flag], 1e-7 * (seconds - 1.7e9) + 5 * flag, kind=kind)
    assert_allclose(model.coef_, [1e-7, 5], rtol=TOL[kind])
    assert model.rank_ == 2


def test_large_offset(on, kind):
    model = on.fit(np.linspace(1.9e14, 2.5e14, 10)[:, None], np.linspace(1, 0, 10), kind=kind)
    assert_allclose([*model.coef_, model.intercept_], [-1 / 6e13, 25 / 6], rtol=1e-13)


def test_target_with_a_large_offset(on, kind, rng):
    X, y = correlated(rng)
    y = np.round(y * 64) / 64
    assert_allclose(on.fit(X, y + 2.0**40, kind=kind).coef_, on.fit(X, y).coef_, atol=TOL[kind])


def test_many_float32_rows(on, rng):
    a = rng.uniform(size=500_000)
    X = np.c_[a, 0.3 * a + 0.01 * rng.uniform(size=len(a))].astype(np.float32)
    y = (X @ [0.5, 2] + rng.normal(0, 0.1, len(a))).astype(np.float32)
    model = on.fit(X, y, fit_intercept=False)
    assert model.rank_ == 2
    assert_fits(model, X, y, tol=1e-4)


def test_unscaled_floor_areas(on, kind):
    area = np.linspace(500, 4000, 200)[:, None]
    model = on.fit(area, 100 * area[:, 0] + 50_000, kind=kind)
    assert_allclose([*model.coef_, model.intercept_], [100, 50_000], rtol=1e-12)


def test_integer_powers_do_not_overflow(on, rng):
    X = (np.arange(1, 11)[:, None] ** np.arange(1, 6)).astype(np.int32)
    y = rng.integers(0, 2**30, 10).astype(np.int32)
    assert exact_fit(X, y).error(on.fit(X, y).coef_) < 1e-10


def test_collinear_after_a_shift(on, kind, rng):
    X = rng.uniform(size=(100, 3))
    X = np.c_[X, X[:, 2] + 2]
    with pytest.warns(lw.RankWarning, match="rank 3 with 4 columns.* columns 2 and 3,"):
        model = on.fit(X, X[:, 0] + 4 * X[:, 2], kind=kind)
    assert_allclose(model.coef_, [1, 0, 2, 2], atol=TOL[kind])
    assert model.rank_ == 3


def test_every_level_of_a_category(on, rng):
    levels = rng.integers(0, 20, 5000)
    X = np.c_[np.eye(20)[levels], rng.normal(size=5000)]
    with pytest.warns(lw.RankWarning, match="columns 0, 1, .* 11 and 8 more,"):
        model = on.fit(X, levels + X[:, -1])
    assert model.rank_ == 20
    assert_allclose(on.predict(model, X), levels + X[:, -1], atol=1e-11)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("weighted", [False, True])
def test_constant_and_zero_columns(on, kind, rng, dtype, weighted):
    x = rng.integers(0, 50, 300)
    X = np.c_[x, np.full(300, 0.1), np.zeros(300)].astype(dtype)
    model = on.fit(X, 2 * x + 1, rng.uniform(size=300) if weighted else None, kind=kind)
    assert_allclose([model.coef_[0], model.intercept_], [2, 1], rtol=1e-12)
    assert model.coef_[1:].tolist() == [0, 0]
    assert model.rank_ == 1


def test_only_constant_columns(on, kind):
    model = on.fit(np.full((4, 2), 0.3), [1.0, 2, 3, 6], kind=kind)
    assert (model.coef_.tolist(), model.rank_) == ([0, 0], 0)
    assert_allclose(model.intercept_, 3)


def test_variation_within_rounding_is_reported(on, kind, rng):
    X = np.c_[rng.normal(size=99), 1.7e9 + rng.uniform(0, 300, 99)].astype(np.float32)
    with pytest.warns(lw.RankWarning, match="column 1 is within the rounding"):
        model = on.fit(X, 3 * X[:, 0], kind=kind)
    assert_allclose(model.coef_, [3, 0], rtol=1e-6)


@pytest.mark.parametrize("value", [0.0, 0.1, -3e200])
def test_constant_target(on, kind, rng, value):
    X, _ = correlated(rng)
    model = on.fit(X, np.full(len(X), value), kind=kind)
    assert not model.coef_.any()
    assert model.intercept_ == value


def test_zero_weights_hide_outliers(on, kind, rng):
    X, y = correlated(rng, 20, 2)
    weights = np.arange(20) % 2
    model = on.fit(X, np.where(weights, y, 1000 * y), weights, kind=kind)
    assert_fits(model, X[1::2], y[1::2], tol=TOL[kind])


def test_column_that_varies_only_in_rows_of_weight_zero(on, rng):
    X, y = correlated(rng)
    weights = np.arange(len(X)) % 2
    model = on.fit(np.c_[X, 1 - weights], y, weights)
    assert model.coef_[-1] == 0
    assert_allclose(model.coef_[:-1], on.fit(X, y, weights).coef_, rtol=1e-10)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("unit", [1e-300, 1e-60, 1e60, 1e300])
def test_weights_in_any_unit(on, rng, dtype, unit):
    X, y = correlated(rng, dtype=dtype)
    weights = rng.uniform(size=len(X))
    assert_fits(on.fit(X, y, unit * weights), X, y, weights, 1e-10 if dtype == np.float64 else 1e-4)


@pytest.mark.parametrize("unit", [1e-300, 1e-160, 1e160, 1e300])
def test_data_in_any_unit(on, kind, rng, unit):
    X, y = correlated(rng)
    model, plain = on.fit(unit * X, unit * y, kind=kind), on.fit(X, y)
    assert_allclose(model.coef_, plain.coef_, atol=TOL[kind])
    assert_allclose(on.score(model, unit * X, unit * y), on.score(plain, X, y), rtol=1e-10)


@pytest.mark.parametrize(("dtype", "tiny"), [(np.float64, 1e-200), (np.float32, 1e-30)])
def test_rare_tiny_values_are_not_taken_for_zeros(on, rng, dtype, tiny):
    X = np.c_[rng.normal(size=9000), np.zeros(9000)].astype(dtype)
    X[[4001, 4002], 1] = tiny, -tiny
    model = on.fit(X, X @ [1, 5 / tiny])
    assert_allclose(model.coef_, [1, 5 / tiny], rtol=1e-10)


def test_extreme_rows_of_weight_zero(on, rng):
    X, y = correlated(rng)
    X[:, 0] = -1e307 + 1e305 * X[:, 0]
    weights = np.r_[0, np.ones(len(X) - 1)]
    X[0, 0] = 1.79e308
    assert_same_model(on.fit(X, y, weights), on.fit(X[1:], y[1:]))


@pytest.mark.parametrize("n_rows", [2, 5, 12])
def test_no_more_rows_than_columns(on, kind, rng, n_rows):
    X, y = correlated(rng, n_rows, 12)
    with pytest.warns(lw.RankWarning, match=f"only {n_rows} rows"):
        model = on.fit(X, y, kind=kind)
    standardised = (X - X.mean(axis=0)) / X.std(axis=0)
    least_norm = np.linalg.pinv(standardised, rcond=1e-10) @ (y - y.mean())
    assert_allclose(model.coef_ * X.std(axis=0), least_norm, atol=10 * TOL[kind])
    assert model.rank_ == n_rows - 1


def test_one_row(on, kind):
    assert_allclose(on.fit([[2.0, 3.0]], [7.0], kind=kind).intercept_, 7)
    assert_allclose(on.fit([[2.0]], [7.0], kind=kind, fit_intercept=False).coef_, [3.5])


def test_results_past_float64_are_refused(on, rng):
    X, y = correlated(rng)
    with pytest.raises(ValueError, match="coefficients are too large"):
        on.fit(X * 1e-200, y * 1e200)
    with pytest.raises(ValueError, match="too large to add up"):
        on.fit(np.c_[[1.7e308, -1.7e308, 1.7e308]], [1.0, 2, 3])
