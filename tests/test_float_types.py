"""The type in which numbers are stored loses nothing that they hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import ESTIMATORS, assert_fits

import leastwise as lw

PENALISED = [lw.Ridge(1e-6), lw.Lasso(1e-9), lw.ElasticNet(1e-9), lw.RidgeCV([1e-6])]


@pytest.mark.parametrize("n_rows", [300, 30_000])
def test_whole_numbers_are_exact(on, rng, n_rows):
    year = rng.integers(2019, 2025, n_rows)
    X, y = np.c_[year, year**2].astype("f4"), (year - 2022) ** 2 + rng.normal(size=n_rows)
    expected = np.polyfit(year - 2022, y, 2)[0]
    assert_allclose(on.fit(X, y).coef_[1], expected, rtol=1e-6)
    parts = [(on.put(X[i : i + 100]), on.put(y[i : i + 100])) for i in range(0, n_rows, 100)]
    assert_allclose(lw.LinearRegression().fit_batches(parts).coef_[1], expected, rtol=1e-6)


def test_a_fraction_that_no_sample_sees_is_still_rounded(on, rng):
    X = rng.integers(100, size=(20_000, 3)).astype("f4")
    X[1234, :2] = 1e4 / 3, 1e4 / 7
    X[:, 2] = X[:, 0] + X[:, 1]
    with pytest.warns(lw.RankWarning):
        assert on.fit(X, rng.normal(size=len(X))).rank_ == 2


@pytest.mark.parametrize("kind", [lw.LinearRegression, lw.GDRegressor])
def test_half_precision_is_exact(rng, kind):
    X = rng.normal([-74, 0], [0.2, 1], (4000, 2)).astype("f2")
    y = X.astype(float) @ [3, 1] + rng.normal(size=4000)
    assert_fits(kind().fit(X, y), X, y, tol=1e-4)


@pytest.mark.parametrize("model", PENALISED, ids=repr)
def test_a_penalty_drops_nothing_for_rounding(on, rng, model):
    steps = rng.integers(3, size=2000)
    X = np.c_[1000.5 + steps * 2.0**-14, rng.normal(size=2000)].astype("f4")
    y = steps + X[:, 1]
    found = on.fit(X, y, kind=type(model), **model.get_params())
    expected = type(model)(**model.get_params()).fit(X.astype(float), y)
    assert found.coef_[0] > 1000
    assert_allclose(found.coef_, expected.coef_, rtol=1e-3)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_estimator_warns_of_what_it_drops(on, rng, kind):
    X = np.c_[1000.5 + rng.integers(2, size=500) * 2.0**-14, rng.normal(size=500)].astype("f4")
    free = {"penalty_factor": [0, 1]} if "penalty_factor" in kind().get_params() else {}
    with pytest.warns(lw.RankWarning, match="variation in column 0 is within the rounding"):
        on.fit(X, X[:, 1] + rng.normal(size=500), kind=kind, **free)


def test_scores_come_from_float64_predictions(on, rng):
    X = rng.normal(size=(400, 3)).astype("f4")
    y = 1.5e9 + X.astype(float) @ [5, 6, 7]
    assert on.score(on.fit(X, y), X, y) > 1 - 1e-9


def test_float32_predictions_lose_nothing_to_terms_that_cancel(on, rng):
    year = rng.integers(1990, 2020, 500)
    X, y = np.c_[year, year**2].astype(np.float32), 0.05 * (year - 2005) ** 2
    assert_allclose(on.predict(on.fit(X, y), X), y, atol=2e-6)
