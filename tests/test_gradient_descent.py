import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import assert_fits, correlated
from sklearn.exceptions import ConvergenceWarning

import leastwise as lw

GD = {"kind": lw.GDRegressor}
PLAIN = GD | {"accelerate": False, "standardize": False, "tol": 0}


def textbook(X, y, weights, rate, steps, fit_intercept):
    coef, intercept, shares = np.zeros(X.shape[1]), 0.0, weights / weights.sum()
    for _ in range(steps + 1):
        error = X @ coef + intercept - y
        yield coef, intercept, shares @ error**2
        coef = coef - rate * X.T @ (shares * error)
        intercept -= rate * shares @ error * fit_intercept


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_plain_iterates_are_the_textbooks(on, rng, fit_intercept):
    X, y = correlated(rng)
    weights = rng.exponential(size=len(X))
    options = {"learning_rate": 0.005, "max_iter": 150, "fit_intercept": fit_intercept}
    model = on.fit(X, y, weights, **options, **PLAIN)
    coef, intercept, loss = zip(*textbook(X, y, weights, 0.005, 150, fit_intercept), strict=True)
    assert model.n_iter_ == 150
    assert model.history_.iteration.tolist() == list(range(151))
    assert_allclose(model.history_.coef, coef, atol=1e-12)
    assert_allclose(model.history_.intercept, intercept, atol=1e-12)
    assert_allclose(model.history_.loss, loss, rtol=1e-11)


@pytest.mark.parametrize("accelerate", [True, False])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_converges_to_least_squares(on, rng, accelerate, standardize, fit_intercept):
    X, Y = correlated(rng, n_targets=2)
    X -= X.mean(axis=0) - 0.5
    options = {"accelerate": accelerate, "standardize": standardize, "fit_intercept": fit_intercept}
    assert_fits(on.fit(X, Y, tol=1e-10, **options, **GD), X, Y, tol=1e-8)


def test_history_is_in_the_users_units(on, rng):
    X, Y = correlated(rng, n_targets=2)
    X, Y = X * [1e-3, 1, 1e3, 1e6], Y * [1, 30]
    model = on.fit(X, Y, **GD)
    path = model.history_
    predictions = X @ path.coef.mT + path.intercept[:, None]
    assert_allclose(path.loss, np.mean((predictions - Y) ** 2, axis=(1, 2)), rtol=1e-10)
    assert not path.coef[0].any()
    assert not path.intercept[0].any()
    assert path.iteration[-1] == model.n_iter_
    assert np.array_equal(path.coef[-1], model.coef_)
    assert np.array_equal(path.intercept[-1], model.intercept_)


@pytest.mark.parametrize("tol", [1e-2, 1e-6, 1e-11])
def test_stops_at_the_first_step_within_tol(on, rng, tol):
    X, y = correlated(rng)
    path, best = on.fit(X, y, tol=tol, **GD).history_, on.predict(on.fit(X, y), X)
    distance = np.sqrt(np.mean((X @ path.coef.T + path.intercept - best[:, None]) ** 2, axis=0))
    assert distance[-1] < tol * y.std() < distance[:-1].min()


def test_acceleration_saves_steps(on, rng):
    X, y = correlated(rng, n_features=30)
    assert on.fit(X, y, **GD).n_iter_ < on.fit(X, y, accelerate=False, **GD).n_iter_ / 3


def test_long_history_is_thinned_evenly(on, rng, tune):
    X, y = correlated(rng)
    whole = on.fit(X, y, max_iter=1001, **PLAIN).history_
    tune(history_bytes=100 * 7 * 8)
    thin = on.fit(X, y, max_iter=1001, **PLAIN).history_
    assert thin.iteration.tolist() == [*range(0, 1001, 16), 1001]
    assert np.array_equal(thin.coef, whole.coef[thin.iteration])


def test_warning_states_the_excess_loss(on, rng):
    years = np.arange(1950.0, 2025)[:, None]
    X, y = years ** [1, 2, 3], ((years[:, 0] - 1990) / 20) ** 3 + rng.normal(size=75)
    with pytest.warns(ConvergenceWarning, match="max_iter=200") as caught:
        model = on.fit(X, y, max_iter=200, **GD)
    stated = float(re.search(r"excess loss of (\S+)", str(caught[0].message))[1])
    errors = [lw.mean_squared_error(y, on.predict(m, X)) for m in (model, on.fit(X, y))]
    assert stated == pytest.approx(errors[0] - errors[1], rel=1e-2)


@pytest.mark.parametrize(
    ("accelerate", "stable", "unstable"), [(False, 1.9, 2.01), (True, 1.3, 1.4)]
)
def test_diverging_rate_is_refused_with_a_stable_one(on, rng, accelerate, stable, unstable):
    X, y = correlated(rng)
    curvature = np.linalg.eigvalsh(np.corrcoef(X.T))[-1]
    with pytest.raises(ValueError, match="diverges") as caught:
        on.fit(X, y, learning_rate=unstable / curvature, accelerate=accelerate, **GD)
    advised = float(re.search(r"such as (\S+),", str(caught.value))[1])
    for rate in (advised, stable / curvature):
        assert_fits(on.fit(X, y, learning_rate=rate, accelerate=accelerate, **GD), X, y, tol=1e-4)


def test_raw_steps_on_huge_columns_are_refused(on, rng):
    X, y = correlated(rng)
    with pytest.raises(ValueError, match="standardize=True"):
        on.fit(X * 1e200, y, **PLAIN)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("learning_rate", 0),
        ("learning_rate", "constant"),
        ("learning_rate", np.nan),
        ("max_iter", 0),
        ("max_iter", 2.5),
        ("tol", -1),
        ("tol", None),
        ("accelerate", "no"),
        ("standardize", None),
        ("fit_intercept", "False"),
    ],
)
def test_bad_parameter_is_named(on, rng, name, value):
    with pytest.raises((ValueError, TypeError), match=f"{name} must be"):
        on.fit(*correlated(rng), **GD, **{name: value})
