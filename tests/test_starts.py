"""`coef_init` and `intercept_init`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import assert_same_model, correlated, lapack_fit

import leastwise as lw


@pytest.fixture(params=[lw.GDRegressor, lw.SGDRegressor])
def model(request, on):
    model = request.param(backend=on.name)
    return model.set_params(random_state=0) if hasattr(model, "random_state") else model


def test_iterates_are_the_textbooks(on, rng):
    X, y = correlated(rng)
    coef, intercept = rng.normal(size=4), -7.0
    model = lw.GDRegressor(learning_rate=1e-3, max_iter=5, tol=0, accelerate=False)
    model.set_params(standardize=False)
    model.fit(on.put(X), on.put(y), coef_init=on.put(coef), intercept_init=intercept)
    for step in range(6):
        assert_allclose(model.history_.coef[step], coef, rtol=1e-11)
        assert_allclose(model.history_.intercept[step], intercept, rtol=1e-11)
        errors = X @ coef + intercept - y
        coef, intercept = coef - 1e-3 * errors @ X / len(X), intercept - 1e-3 * errors.mean()


def test_one_batch_of_all_rows_takes_a_textbook_step(on, rng):
    X, y = correlated(rng, 64)
    X, coef = (X - X.mean(axis=0)) / X.std(axis=0), rng.normal(size=4)
    model = lw.SGDRegressor(learning_rate=0.1, batch_size=64, max_iter=1, tol=0)
    model.fit(on.put(X), on.put(y), coef_init=coef)
    assert_allclose(model.coef_, coef - 0.1 * (X @ coef - y) @ X / 64, rtol=1e-10)


@pytest.mark.parametrize("n_targets", [None, 2])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_far_start_is_recorded_and_left(model, rng, n_targets, fit_intercept):
    X, y = correlated(rng, n_targets=n_targets)
    best, best_intercept = lapack_fit(X, y, None, fit_intercept)
    coef, intercept = 1e3 * best, 50 * best_intercept * fit_intercept
    model.set_params(fit_intercept=fit_intercept)
    history = model.fit(X, y, coef_init=coef, intercept_init=intercept).history_
    assert_allclose(history.coef[0], coef, rtol=1e-12)
    assert_allclose(history.intercept[0], intercept, rtol=1e-10)
    assert_allclose(history.loss[0], np.mean((X @ coef.T + intercept - y) ** 2), rtol=1e-10)
    assert history.loss[-1] < 1.001 * np.mean((X @ best.T + best_intercept - y) ** 2)


def test_far_start_is_no_divergence(on, rng):
    model = lw.SGDRegressor(learning_rate=1e-3, max_iter=2, tol=0, backend=on.name)
    loss = model.fit(*correlated(rng), coef_init=[1e6] * 4).history_.loss
    assert (np.diff(loss) < 0).all()


def test_start_with_categories_and_a_constant(model, rng):
    pd = pytest.importorskip("pandas")
    X = pd.DataFrame({"x": rng.normal(size=90), "town": ["Ayr", "Bath", "York"] * 30, "one": 2.0})
    y = X.x + (X.town == "York") + rng.normal(size=90)
    model.fit(X, y, coef_init=[1, 2, 3, 4], intercept_init=5)
    assert_allclose(model.history_.coef[0], [1, 2, 3, 0], rtol=1e-12)
    assert_allclose(model.history_.intercept[0], 5 + 2 * 4, rtol=1e-12)


def test_start_at_the_answer_stays_there(on, rng):
    X, y = correlated(rng)
    exact = on.fit(X, y)
    model = lw.GDRegressor().fit(X, y, coef_init=exact.coef_, intercept_init=exact.intercept_)
    assert model.n_iter_ == 1
    assert_same_model(model, exact)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ({"coef_init": [1, 2]}, r"shape of coef_, \(4,\), but has \(2,\)"),
        ({"coef_init": [1, 2, 3, np.nan]}, "coef_init must hold finite numbers"),
        ({"intercept_init": "one"}, "intercept_init must hold finite numbers"),
        ({"intercept_init": [1, 2]}, "one for each of the 1 target"),
        ({"intercept_init": 1}, "With fit_intercept=False"),
    ],
)
def test_bad_start(model, rng, start, message):
    with pytest.raises(ValueError, match=message):
        model.set_params(fit_intercept=False).fit(*correlated(rng), **start)
