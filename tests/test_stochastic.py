import pickle
import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from problems import assert_same_model, correlated, lapack_fit, lapack_r2
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import leastwise as lw
from leastwise._data import Table

SGD = {"kind": lw.SGDRegressor, "random_state": 0}


def excess(model, X, y, weights=None):
    """The share by which each target's mean squared error exceeds the least possible."""
    scale = np.abs(X).max(axis=0)
    coef, intercept = lapack_fit(X / scale, y, weights, model.fit_intercept)
    found, least = (
        np.average((fit - y) ** 2, 0, weights)
        for fit in (X @ model.coef_.T + model.intercept_, X / scale @ coef.T + intercept)
    )
    return np.max(found / least - 1)


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.booleans(), st.booleans(), st.sampled_from([None, 2]))
def test_defaults_work_on_raw_sorted_data(on, seed, weighted, fit_intercept, n_targets):
    rng = np.random.default_rng(seed)
    X, y = correlated(rng, int(rng.integers(50, 3000)), 3, n_targets)
    X *= 10 ** rng.uniform(-9, 9, 3)
    order = np.argsort(y.reshape(len(y), -1)[:, 0])
    weights = rng.exponential(size=len(y)) if weighted else None
    X, y = X[order], y[order]
    assert excess(on.fit(X, y, weights, fit_intercept=fit_intercept, **SGD), X, y, weights) < 1e-3


@pytest.mark.parametrize("order", ["id", "target", "category", "skewed", "date"])
def test_real_data_in_any_row_order(on, raw, order):
    X, y = raw.sorted_by(order)
    with pytest.warns(lw.RankWarning):
        model = on.fit(X, y, **SGD)
    assert 1 - on.score(model, X, y) < 1.001 * (1 - lapack_r2(X, y))
    assert (model.rank_, model.n_iter_ <= 5) == (raw.rank, True)


def test_diabetes(on):
    X, y = load_diabetes(return_X_y=True)
    assert on.fit(X, y, **SGD).history_.loss[-1] < 1.001 * 2859.696347587


def test_periodic_rows(on, rng):
    """Evenly strided batches would each hold one level only."""
    X = np.eye(40)[np.arange(256 * 40) % 40][:, 1:]
    y = X @ rng.normal(size=39) + rng.normal(size=len(X))
    assert excess(on.fit(X, y, **SGD), X, y) < 1e-3


def test_unscaled_floor_areas(on):
    area = np.linspace(500, 4000, 200)[:, None]
    model = on.fit(area, 100 * area[:, 0] + 50_000, **SGD)
    assert_allclose([*model.coef_, model.intercept_], [100, 50_000], rtol=1e-5)


def test_constant_columns_and_target(on, rng):
    x = rng.normal(size=300)
    X = np.c_[x, np.full(300, 0.1), np.zeros(300)]
    model = on.fit(X, 2 * x + 1, **SGD)
    assert_allclose([model.coef_[0], model.intercept_], [2, 1], rtol=1e-5)
    assert not model.coef_[1:].any()
    model = on.fit(X, np.full(300, 0.7), **SGD)
    assert (model.coef_.tolist(), model.intercept_) == ([0, 0, 0], 0.7)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_extreme_units_and_rows_of_weight_zero(on, rng, unit):
    X, y = correlated(rng, 2000)
    weights = np.arange(2000) % 2
    model = on.fit(X * unit, np.where(weights, y, 1e9) * unit, weights, **SGD)
    model.intercept_ /= unit
    assert excess(model, X, y, weights) < 1e-3


@pytest.mark.parametrize(("n_rows", "batch_size"), [(1000, 7), (9001, 256), (50, 999)])
def test_an_epoch_takes_each_row_once(on, rng, monkeypatch, n_rows, batch_size):
    seen, block = [], Table.parts

    def recorded(table, rows, backend):
        if table.label == "y" and not isinstance(rows, slice):
            seen.append(rows)
        return block(table, rows, backend)

    monkeypatch.setattr(Table, "parts", recorded)
    on.fit(*correlated(rng, n_rows), batch_size=batch_size, max_iter=1, tol=0, **SGD)
    assert sorted(np.concat(seen[1:])) == list(range(n_rows))  # the first read measures L


def test_one_full_batch_is_a_gradient_step(on, rng):
    X, y = correlated(rng)
    options = {"learning_rate": 0.1, "max_iter": 9, "tol": 0}
    full = on.fit(X, y, kind=lw.GDRegressor, accelerate=False, **options)
    assert_allclose(
        on.fit(X, y, batch_size=len(X), **options, **SGD).history_.coef, full.history_.coef
    )


@pytest.mark.parametrize("by_digest", [True, False])
def test_history(on, rng, tune, by_digest):
    tune(most_sgd_digest_features=512 * by_digest)
    X, y = correlated(rng, 3000)
    weights = rng.uniform(size=len(X))
    model = on.fit(X, y, weights, **SGD)
    path = model.history_
    errors = X @ path.coef.T + path.intercept - y[:, None]
    assert_allclose(path.loss, np.average(errors**2, 0, weights), rtol=1e-10)
    assert path.iteration.tolist() == list(range(model.n_iter_ + 1))
    assert np.array_equal(path.coef[[0, -1]], [0 * model.coef_, model.coef_])
    assert model.rank_ == (4 if by_digest else None)
    assert excess(model, X, y, weights) < 1e-3


def test_many_features_take_no_square_matrix(rng):
    X = rng.standard_normal((300, 20_000), np.float32)
    tracemalloc.start()
    try:
        model = lw.SGDRegressor(max_iter=20, tol=0).fit(X, X[:, 0]).partial_fit(X, X[:, 0])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 64e6
    assert model.score(X, X[:, 0]) > 0.5


@pytest.mark.parametrize("make", [int, np.random.RandomState, np.random.default_rng])
def test_random_state_repeats(on, rng, make):
    X, y = correlated(rng)
    first, again, other = (
        on.fit(X, y, kind=lw.SGDRegressor, random_state=make(seed)) for seed in (1, 1, 2)
    )
    assert np.array_equal(first.coef_, again.coef_)
    assert not np.array_equal(first.coef_, other.coef_)


def test_warning_states_the_excess_loss(on, rng):
    years = np.arange(1950.0, 2025)[:, None]
    X, y = years ** [1, 2, 3], ((years[:, 0] - 1990) / 20) ** 3 + rng.normal(size=75)
    with pytest.warns(ConvergenceWarning, match="max_iter=20") as caught:
        model = on.fit(X, y, max_iter=20, **SGD)
    stated = float(re.search(r"excess loss of (\S+)", str(caught[0].message))[1])
    errors = [lw.mean_squared_error(y, on.predict(m, X)) for m in (model, on.fit(X, y))]
    assert stated == pytest.approx(errors[0] - errors[1], rel=1e-2)


@pytest.mark.parametrize(("rate", "batch_size"), [(5, "auto"), (0.15, 1)])
def test_diverging_rate_is_refused_with_a_stable_one(on, rng, rate, batch_size):
    X, y = correlated(rng, 300, 20)
    with pytest.raises(ValueError, match="diverges") as caught:
        on.fit(X, y, learning_rate=rate, batch_size=batch_size, **SGD)
    advised = float(re.search(r"such as (\S+),", str(caught.value))[1])
    model = on.fit(X, y, learning_rate=advised, batch_size=batch_size, tol=0.1, **SGD)
    assert excess(model, X, y) < 0.1


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_partial_fit_over_a_stream(on, rng, fit_intercept):
    X, y = correlated(rng, 40_000)
    X *= [1e-6, 1, 1e3, 1e9]
    weights = rng.uniform(size=len(X)) * np.repeat([1, 3] * 10, 2000)
    model = lw.SGDRegressor(random_state=0, fit_intercept=fit_intercept)
    for rows in np.split(np.arange(len(X)), [1, 3, *range(2000, 40_000, 2000)]):
        model.partial_fit(on.put(X[rows]), on.put(y[rows]), on.put(weights[rows]))
    assert (model.backend_, model.n_iter_) == (on.name, 22)
    assert excess(model, X, y, weights) < 5e-3
    last_loss = lw.mean_squared_error(y[rows], model.predict(X[rows]), sample_weight=weights[rows])
    assert_allclose(model.history_.loss[-1], last_loss, rtol=1e-9)


def test_partial_fit_resumes_a_fit_and_a_pickle(on, rng, tune):
    tune(history_bytes=8 * 7 * 8)
    X, y = correlated(rng)
    model = on.fit(X, y, max_iter=3, tol=0, **SGD)
    copy = pickle.loads(pickle.dumps(model))
    for _ in range(18):
        for each in (model, copy):
            each.partial_fit(on.put(X), on.put(y))
    assert np.array_equal(model.coef_, copy.coef_)
    assert model.history_.iteration.tolist() == [0, 4, 8, 12, 16, 20, 21]
    assert excess(model, X, y) < 1e-3
    assert model.fit(on.put(X), on.put(y)).n_iter_ == 3


def test_failed_partial_fit_loses_nothing(on, rng):
    X, y = correlated(rng)
    model = lw.SGDRegressor(backend=on.name).partial_fit(X, y)
    before = pickle.dumps(model)
    for message, batch in {
        "NaN": (X, y * np.nan),
        "3 features": (X[:, :3], y),
        "4 target": (X, X),
    }.items():
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*batch)
    assert pickle.dumps(model) == before


def test_partial_fit_matches_columns_by_name(on, rng):
    X, y = correlated(rng)
    X = pytest.importorskip("pandas").DataFrame(X, columns=list("abcd"))
    first, second = (
        lw.SGDRegressor(backend=on.name, random_state=0).partial_fit(X, y).partial_fit(later, y)
        for later in (X, X[list("dcba")])
    )
    assert_allclose(first.coef_, second.coef_, rtol=1e-12)
    assert second.feature_names_in_.tolist() == list("abcd")


@pytest.mark.parametrize("batch_size", [0, 2.5, "all"])
def test_bad_batch_size(on, rng, batch_size):
    with pytest.raises(ValueError, match="batch_size must be"):
        on.fit(*correlated(rng), batch_size=batch_size, **SGD)


def test_convergence_is_claimed_only_on_evidence_at_any_width(on, tune, rng):
    tune(most_sgd_digest_features=4)
    X, year = rng.normal(size=(2000, 8)), rng.integers(2000, 2025, 2000)
    X[:, 0], X[:, 1] = year, year**2
    y = 0.1 * (year - 2012) ** 2 + X[:, 2] + rng.normal(size=2000)
    with pytest.warns(ConvergenceWarning, match="excess loss of 2[0-9]"):
        on.fit(X, y, kind=lw.SGDRegressor, max_iter=8)
    model = on.fit(X[:, 2:], y, kind=lw.SGDRegressor)
    assert (
        model.score(X[:, 2:], y) > lw.LinearRegression().fit(X[:, 2:], y).score(X[:, 2:], y) - 1e-3
    )


def test_a_late_outlier_does_not_rescale_the_model(rng):
    X = rng.normal(size=(30_000, 2))
    X[-1, 0] = 1000
    y, model = X @ [1, 2] + rng.normal(size=len(X)), lw.SGDRegressor(random_state=0)
    for rows in np.split(np.arange(len(X)), 30):
        model.partial_fit(X[rows], y[rows]).partial_fit(X[rows], y[rows], 0)
    assert_allclose(model.coef_, [1, 2], atol=0.05)


def test_a_seed_gives_one_model_at_any_block_size_and_thread_count(on, tune, rng):
    X, y = correlated(rng, 20_000, 6)
    expected = lw.SGDRegressor(random_state=1).fit(X, y)
    tune(cpu_block_bytes=2**13, gpu_block_bytes=2**17)
    with threadpool_limits(1):
        assert_same_model(on.fit(X, y, kind=lw.SGDRegressor, random_state=1), expected)
