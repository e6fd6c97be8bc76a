"""`partial_fit` solves when the model is next used, and nothing that a user sees shows it."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import assert_fits, assert_same_model, correlated
from sklearn.base import clone

import leastwise as lw
from leastwise._digest import Digest

MODELS = [lw.LinearRegression(), lw.GDRegressor(), lw.Ridge(), lw.Lasso(0.1)]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_later_parameters_do_not_change_the_model(rng, model):
    X, y = correlated(rng)
    expected = clone(model).fit(X, y)
    found = clone(model).partial_fit(X[:200], y[:200]).partial_fit(X[200:], y[200:])
    found.set_params(
        fit_intercept=False, backend="no such", **dict.fromkeys({"alpha"} & vars(found).keys(), 1e9)
    )
    assert_same_model(found, expected, 1e-6)


def test_many_threads_may_use_it_first(rng):
    X, y = correlated(rng, 1000, 20)
    expected = lw.Ridge().fit(X, y).predict(X[:2])
    with ThreadPoolExecutor(8) as pool:
        for _ in range(20):
            model = lw.Ridge().partial_fit(X[:500], y[:500]).partial_fit(X[500:], y[500:])
            assert_allclose(list(pool.map(model.predict, [X[:2]] * 8)), [expected] * 8)


def test_errors_come_from_the_call_that_causes_them(rng):
    X, y = correlated(rng)
    with pytest.raises(ValueError, match="penalty_factor has 2 values"):
        lw.Ridge(penalty_factor=[1, 2]).partial_fit(X, y)
    model = lw.LinearRegression().partial_fit(X, y)
    with pytest.raises(ValueError, match="too large"):
        model.partial_fit(X[:2], y[:2], [1.7e308, 1.7e308])
    assert_fits(model, X, y)


def test_summary_says_the_same_before_and_after_solving(rng):
    X, y = correlated(rng, 5)
    for is_used in (False, True):
        model = lw.LinearRegression().partial_fit(X[:2], y[:2]).partial_fit(X[2:], y[2:])
        assert not is_used or model.rank_ == 4
        with pytest.raises(ValueError, match="no degrees of freedom are left"):
            model.summary()


def test_the_work_of_a_call_does_not_grow(rng, monkeypatch):
    X, y = correlated(rng, 3000, 3)
    stacked, total = [], Digest.total
    monkeypatch.setattr(Digest, "total", lambda parts: stacked.append(len(parts)) or total(parts))
    model = lw.Ridge()
    for row in range(len(X)):
        model.partial_fit(X[row : row + 1], y[row : row + 1]).predict(X[:1])
        assert model._kept_.rows.n_waiting <= 32
    assert max(stacked) <= 7
    assert_same_model(model, lw.Ridge().fit(X, y))


@pytest.mark.parametrize("model", [*MODELS, lw.SGDRegressor()], ids=repr)
@pytest.mark.parametrize("n_rows", [40, 30_000])
def test_no_pickle_or_file_holds_a_row(rng, tmp_path, model, n_rows):
    X, y = correlated(rng, n_rows)
    model = clone(model).fit(X[:-1], y[:-1]).partial_fit(X[-1:], y[-1:])
    contents = pickle.dumps(model)
    lw.save(model, tmp_path / "model", keep_digest=True)
    contents += (tmp_path / "model").read_bytes()
    words = [np.frombuffer(contents, "f8", len(contents) // 8 - 1, start) for start in range(8)]
    assert not np.isin(np.c_[X, y].view("i8"), np.concat(words).view("i8")).any()
