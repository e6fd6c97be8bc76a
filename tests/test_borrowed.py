"""Programs written for scikit-learn or cuML, with only the import changed."""

import inspect
import os
import pickle

import numpy as np
import pytest
import sklearn.linear_model as sk
from numpy.testing import assert_allclose, assert_equal
from problems import ESTIMATORS, assert_same_model, correlated
from sklearn.base import clone

import leastwise as lw
from leastwise._backends import numpy_backend, threads

CUML = {"handle": object(), "verbose": True, "output_type": "input", "normalize": False}
L1 = {"selection": "random", "random_state": 0, "copy_X": False, "tol": 1e-13, "max_iter": 10**5}
# Arguments that both libraries take, and then those that only cuML does.
CALLS = {
    "LinearRegression": (
        {"n_jobs": -1, "copy_X": False, "tol": 1e-9},
        CUML | {"algorithm": "eig", "normalize": True},
    ),
    "Ridge": ({"solver": "lsqr", "tol": 1e-14, "max_iter": 99, "random_state": 0}, CUML),
    "Lasso": (L1 | {"precompute": True, "warm_start": True}, CUML | {"solver": "qn"}),
    "ElasticNet": (L1 | {"precompute": False}, CUML | {"solver": "cd"}),
    "RidgeCV": ({"alphas": [1, 10], "gcv_mode": "svd"}, {}),
    "LassoCV": (L1 | {"alphas": [0.1, 1], "n_jobs": 1, "verbose": 0}, {}),
    "ElasticNetCV": (L1 | {"alphas": [0.1, 1], "cv": None, "precompute": "auto"}, {}),
}


@pytest.mark.parametrize("name", CALLS)
def test_every_parameter_of_scikit_learn_is_accepted(name):
    ours, theirs = getattr(lw, name), getattr(sk, name)
    assert theirs().get_params().keys() <= ours().get_params().keys()
    arguments = [it for it in inspect.signature(theirs.fit).parameters if it != "params"]
    assert list(inspect.signature(ours.fit).parameters)[: len(arguments)] == arguments


@pytest.mark.parametrize("name", CALLS)
def test_choices_of_algorithm_are_kept_and_change_nothing(on, rng, tmp_path, name):
    (X, y), (shared, of_cuml) = correlated(rng), CALLS[name]
    model = on.fit(X, y, kind=getattr(lw, name), **shared, **of_cuml)
    assert_same_model(model, getattr(sk, name)(**shared).fit(X.copy(), y), 1e-8)
    lw.save(model, tmp_path / "model")
    for copy in (clone(model), pickle.loads(pickle.dumps(model)), lw.load(tmp_path / "model")):
        assert_equal({key: copy.get_params()[key] for key in shared}, shared)


def test_arguments_of_fit_and_predict(on, rng, tmp_path):
    X, y = correlated(rng)
    model = lw.Lasso(precompute=X.T @ X, output_type="numpy")
    model.fit(on.put(X), on.put(y), check_input=False, convert_dtype=False)
    found = model.predict(on.put(X), convert_dtype=True)
    assert type(found) is np.ndarray
    assert_allclose(found, sk.Lasso(tol=1e-14).fit(X, y).predict(X), rtol=1e-9)
    lw.save(model, tmp_path / "model")
    assert lw.load(tmp_path / "model").precompute is None


def test_repr_shows_only_what_was_set():
    assert repr(lw.Ridge().set_params(solver="svd")) == "Ridge(solver='svd')"


@pytest.mark.parametrize(
    ("options", "count"), [({"n_alphas": 7}, 7), ({"alphas": None}, 100), ({"alphas": 3}, 3)]
)
def test_each_way_to_count_alphas(rng, options, count):
    alphas = lw.LassoCV(**options).fit(*correlated(rng)).alphas_
    assert_allclose(alphas[count - 1], 1e-3 * alphas[0])


def test_sgd_takes_what_describes_it(on, rng):
    X, y = correlated(rng)
    options = {"loss": "squared_error", "penalty": None, "average": True, "verbose": 1}
    plain, model = (
        on.fit(X, y, kind=lw.SGDRegressor, random_state=0, **it) for it in ({}, options)
    )
    assert_same_model(model, plain, 0)
    lacking = sk.SGDRegressor().get_params().keys() - model.get_params().keys()
    assert lacking == {"alpha", "eta0", "power_t"}


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (lw.Ridge, {"normalize": True}, "pass standardize=True"),
        (lw.Lasso, {"normalize": True}, "pass standardize=True"),
        (lw.Ridge, {"output_type": "cudf"}, "in the library of X or in NumPy"),
        (lw.LinearRegression, {"n_jobs": 0}, "n_jobs must be"),
        (lw.LassoCV, {"n_jobs": 1.5}, "n_jobs must be"),
        (lw.SGDRegressor, {"loss": "huber"}, "loss='huber': it fits least squares only"),
        (lw.SGDRegressor, {"penalty": "l2"}, "has no penalty"),
        (lw.SGDRegressor, {"alpha": 0.1}, "has no penalty"),
        (lw.SGDRegressor, {"eta0": 0.1}, "learning_rate is the rate itself"),
        (lw.SGDRegressor, {"power_t": 0.5}, "no schedule"),
        (lw.SGDRegressor, {"shuffle": False}, "always mixes"),
        (lw.SGDRegressor, {"average": False}, "always the average"),
        (lw.SGDRegressor, {"early_stopping": True}, "holds out no rows"),
        (lw.SGDRegressor, {"warm_start": True}, "coef_init"),
    ],
)
def test_what_would_change_the_answer_is_refused(rng, kind, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        kind(**options).fit(*correlated(rng))


@pytest.fixture
def thread_counts(monkeypatch, tune):
    """Those that backends settle on, as if there were eight cores."""
    counts = set()

    def recorded():
        counts.add(count := threads.allowed_threads())
        return count

    tune(few_values=0)
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    monkeypatch.setattr(threads._limit, "threads", lambda: 8)
    monkeypatch.setattr(numpy_backend, "allowed_threads", recorded)
    return counts


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize(("n_jobs", "expected"), [(None, 8), (1, 1), (3, 3), (-1, 8), (-2, 7)])
def test_n_jobs_limits_the_threads(rng, thread_counts, kind, n_jobs, expected):
    X, y = correlated(rng)
    model = kind(n_jobs=n_jobs).fit(X, y)
    model.predict(X)
    model.score(X, y)
    lw.cv_scores(model, X, y, cv=2)
    if hasattr(model, "partial_fit"):
        model.partial_fit(X, y).predict(X)
    if hasattr(model, "fit_batches"):
        model.fit_batches([(X, y)])
    if hasattr(model, "summary"):
        model.summary(X, y, cov="HC3")
        model.influence(X, y)
        model.predict_interval(X)
    assert (thread_counts, threads.allowed_threads()) == ({expected}, 8)
