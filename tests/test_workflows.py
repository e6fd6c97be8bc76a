"""Textbook workflows and real data, with known answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import lapack_r2, standardised_lstsq
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import leastwise as lw

PLAIN = {"kind": lw.GDRegressor, "accelerate": False, "standardize": False, "tol": 0}


def test_two_solvers_three_features(on):
    legacy = np.random.RandomState(42)
    X = legacy.randn(100, 3)
    y = 2 + X @ [3, 1.5, -2] + legacy.normal(0, 0.5, 100)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=42)
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)

    descent = on.fit(X, y, learning_rate=0.06, max_iter=700, **PLAIN)
    assert_allclose(descent.history_.loss[[0, 700]], [19.404192840288, 0.208525335236], rtol=1e-11)
    for model in (descent, on.fit(X, y)):
        assert_allclose(model.coef_, [2.476424266129, 1.305931478878, -2.320288053293], rtol=1e-11)
        assert_allclose(model.intercept_, 1.701013606718, rtol=1e-11)
        assert_allclose(on.score(model, X_test, y_test), 0.986255122898, rtol=1e-11)


@pytest.fixture
def cubic():
    legacy = np.random.RandomState(0)
    x = 2 - 3 * legacy.normal(0, 1, 100)
    y = x - 2 * x**2 + 0.5 * x**3 + legacy.normal(-3, 3, 100)
    return x[:, None], y[:, None]


def test_one_feature_as_column_vectors(on, cubic):
    x, y = cubic
    model = on.fit(x, y, learning_rate=0.02, max_iter=1000, **PLAIN)
    assert_allclose(model.coef_, [[10.547429867329]], rtol=1e-11, strict=True)
    assert_allclose(model.intercept_, [-17.137226989809], rtol=1e-11, strict=True)
    assert model.history_.coef[10].round(3) == [[7.680]]
    predictions = on.predict(model, x)
    assert predictions.shape == (100, 1)
    assert_allclose(lw.mean_squared_error(y, predictions), 671.588739177321, rtol=1e-12)


def test_polynomial_pipeline(on, kind, cubic):
    x, y = cubic
    curve = make_pipeline(PolynomialFeatures(3), kind(backend=on.name)).fit(x, y)
    expected = np.polynomial.Polynomial.fit(x[:, 0], y[:, 0], 3)(x)
    assert_allclose(curve.predict(x), expected, atol=1e-5 * y.std())


def test_real_data(on, raw):
    X, y = raw.X, raw.y
    for kind, tol in ((lw.LinearRegression, 1e-12), (lw.GDRegressor, 1e-6)):
        named = "in columns {!r}, {!r} and {!r}, so".format(*raw.collinear)
        with pytest.warns(lw.RankWarning, match=named) as caught:
            model = kind(backend=on.name).fit(X, y)
        assert len(caught) == 1
        assert (model.rank_, model.backend_) == (raw.rank, on.name)
        assert_allclose(model.score(X, y), lapack_r2(X, y), atol=tol, rtol=0)


def test_real_data_in_float32(on, kind, raw):
    X, y = raw.arrays(np.float32)
    numbered = "columns {}, {} and {}".format(*map(raw.X.columns.get_loc, raw.collinear))
    with pytest.warns(lw.RankWarning, match=numbered):
        model = on.fit(X, y, kind=kind)
    assert_allclose(on.score(model, X, y), lapack_r2(raw.X, raw.y), atol=1e-5)


def test_real_data_with_the_date_in_seconds(on, kind, raw):
    X, y = raw.X.assign(date=raw.keys["date"]), raw.y
    with pytest.warns(lw.RankWarning):
        model = on.fit(X, y, kind=kind)
    assert model.rank_ == raw.rank + 1
    assert_allclose(on.score(model, X, y), lapack_r2(X, y), atol=2e-12, rtol=0)


def test_diabetes(on, kind):
    X, y = load_diabetes(return_X_y=True)
    model = on.fit(X, y, kind=kind)
    error = lw.mean_squared_error(on.put(y), model.predict(on.put(X)))
    assert_allclose(model.intercept_, 152.133484163, rtol=1e-11)
    assert_allclose(error, 2859.696347587, rtol=1e-11)
    assert_allclose(on.score(model, X, y), 0.517748422220, rtol=1e-11)


def test_diabetes_by_plain_descent(on):
    model = on.fit(*load_diabetes(return_X_y=True), learning_rate=1, max_iter=1000, **PLAIN)
    assert_allclose(model.history_.loss[-1], 2899.042218798, rtol=1e-12)


@pytest.mark.parametrize("ones_column", [False, True])
def test_matrix_method(on, ones_column):
    X = np.array([(1, 2), (2, 1), (3, 4), (4, 3), (5, 5), (6, 7), (7, 6), (8, 8)])
    y = X.sum(axis=1, keepdims=True)
    if ones_column:
        X = np.insert(X, 0, 1, axis=1)
    model = on.fit(X, y, fit_intercept=not ones_column)
    assert_allclose(model.coef_, [[0, 1, 1] if ones_column else [1, 1]], atol=1e-13)
    assert_allclose(model.intercept_, 0, atol=1e-13)
    assert lw.mean_squared_error(y, on.predict(model, X)) < 1e-26
    assert on.score(model, X, y) == 1


@pytest.mark.parametrize("form", ["frame", "float64", "float32"])
def test_flight_delays(kind, flights, form):
    complete = flights.select_dtypes("number").dropna()
    X, y = complete.drop(columns="arr_delay"), complete["arr_delay"]
    expected, units = standardised_lstsq(X.to_numpy(), y.to_numpy())
    with pytest.warns(lw.RankWarning, match="collinearity"):  # the time is 100·hour + minute
        model = kind().fit(X if form == "frame" else X.to_numpy(form), y)
    assert (len(X), model.rank_) == (327_346, 11)
    tol = 1e-4 if kind is lw.GDRegressor or form == "float32" else 1e-10
    assert_allclose(model.coef_ * units, expected, atol=tol, rtol=0)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_real_data_repeated_to_millions_of_rows(kind, raw, dtype):
    X, y = raw.arrays(dtype)
    times = 2_200_000 // len(X)
    expected, units = standardised_lstsq(X, y)
    with pytest.warns(lw.RankWarning):
        model = kind().fit(np.tile(X, (times, 1)), np.tile(y, times))
    tol = 1e-4 if kind is lw.GDRegressor or dtype is np.float32 else 1e-10
    assert_allclose(model.coef_ * units, expected, atol=tol, rtol=0)
