"""Batches and digests add up to the fit on all the rows."""

import pickle
import tracemalloc

import numpy as np
import pytest
from exact import exact_fit
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from problems import assert_fits, assert_same_model, conditioned, correlated
from sklearn.exceptions import NotFittedError

import leastwise as lw
from benchmarks.nist import correct_digits

pd = pytest.importorskip("pandas")


def batches(on, edges, *arrays):
    for parts in zip(*(np.split(array, edges) for array in arrays), strict=True):
        yield tuple(map(on.put, parts))


def by_partial_fit(model, stream):
    for batch in stream:
        model.partial_fit(*batch)
    return model


def by_sum(model, stream):
    return model.fit_digest(sum(lw.digest(*batch) for batch in stream if batch[0].shape[0]))


WAYS = {
    "partial_fit": by_partial_fit,
    "fit_batches": lambda model, stream: model.fit_batches(stream),
    "digest_batches": lambda model, stream: model.fit_digest(lw.digest_batches(stream)),
    "sum": by_sum,
}


@pytest.fixture(params=WAYS.values(), ids=WAYS)
def fit_stream(request):
    return request.param


def test_equals_the_fit_on_all_rows(on, kind, rng, fit_stream):
    X, Y = correlated(rng, 40_000, 4, 2)
    weights = rng.exponential(size=len(X))
    model = fit_stream(
        kind(backend=on.name), batches(on, [0, 1, 3, 3, 20_000, 20_500], X, Y, weights)
    )
    assert model.backend_ == on.name
    assert_same_model(model, on.fit(X, Y, weights, kind=kind))


@given(
    st.integers(0, 2**32), st.sampled_from([np.float64, np.float32]), st.floats(0, 1), st.booleans()
)
def test_accuracy_for_any_batching(on, tune, seed, dtype, difficulty, sort):
    tune(waiting_values=50)
    rng = np.random.default_rng(seed)
    X, y = conditioned(rng, 120, 4, difficulty * (10 if dtype == np.float64 else 4.5), -2)
    order = np.argsort(y) if sort else slice(None)
    X, y = (X[order] + rng.normal(size=4)).astype(dtype), y[order].astype(dtype)
    edges = np.sort(rng.integers(0, 120, rng.integers(1, 20)))
    model = lw.LinearRegression().fit_batches(batches(on, edges, X, y))
    exact = exact_fit(X, y)
    assert exact.error(model.coef_) <= exact.promised_error(dtype)


def test_longley_in_three_batches(on, nist, fit_stream):
    X, y, certified = nist("Longley")
    model = fit_stream(lw.LinearRegression(), batches(on, [5, 11], X, y))
    assert correct_digits(np.r_[model.intercept_, model.coef_], certified) >= 11


@pytest.mark.parametrize(("order", "size"), [("id", 10), ("target", 10), ("target", 4000)])
def test_real_data_in_batches(on, raw, order, size):
    X, y = raw.sorted_by(order)
    model = by_partial_fit(lw.LinearRegression(), batches(on, range(size, len(X), size), X, y))
    with pytest.warns(lw.RankWarning) as caught:
        assert model.rank_ == raw.rank
    assert (len(caught), caught[0].filename) == (1, __file__)
    with pytest.warns(lw.RankWarning):
        assert_allclose(model.coef_, on.fit(X, y).coef_, rtol=1e-8)


def test_nanosecond_timestamps_and_constants_survive_adding(on, rng, fit_stream):
    stamps = 1.7e18 + 256.0 * np.sort(rng.integers(0, 10**5, 300))
    X, y = np.c_[stamps, np.full(300, 0.1)], 1e-7 * (stamps - 1.7e18) + rng.normal(size=300)
    model = fit_stream(lw.LinearRegression(), batches(on, range(7, 300, 7), X, y))
    assert_allclose(model.coef_, [*exact_fit(X[:, :1], y).coef, 0], rtol=1e-12)


@pytest.mark.parametrize("n_rows", [10, 30_000])
def test_batch_with_no_weight_is_skipped(on, rng, n_rows):
    X, y = correlated(rng, n_rows)
    model = lw.LinearRegression().partial_fit(on.put(X), on.put(y * 1e9), on.put(0 * y))
    with pytest.raises(NotFittedError, match="weight"):
        model.predict(X)
    assert_fits(model.partial_fit(on.put(X), on.put(y)), X, y)


def test_partial_fit_continues_a_fit_and_copies_short_batches(on, rng):
    X, y = correlated(rng)
    model, buffer = on.fit(X[:100], y[:100]), on.put(np.empty((100, 4)))
    for stop in range(200, 501, 100):
        buffer[...] = on.put(X[stop - 100 : stop])
        assert_fits(model.partial_fit(buffer, y[stop - 100 : stop]), X[:stop], y[:stop])
    assert_fits(on.fit(X[:50], y[:50]), X[:50], y[:50])


def test_no_rows_are_kept_or_pickled(on, rng):
    X, y = correlated(rng)
    model = by_partial_fit(lw.LinearRegression(), batches(on, [9], X, y))
    assert len(pickle.dumps(model)) < X.nbytes / 4
    assert_fits(pickle.loads(pickle.dumps(model)).partial_fit(X, y), X, y)
    with pytest.warns(lw.RankWarning):
        wide = on.fit(X[:3], y[:3])
    with pytest.raises(ValueError, match="kept no digest"):
        wide.partial_fit(X, y)


@pytest.mark.parametrize("n_rows", [100, 30_000])
def test_bad_batch_is_numbered_and_loses_nothing(on, rng, n_rows):
    X, y = correlated(rng, n_rows)
    bad = X.copy()
    bad[5, 2] = np.nan
    model = by_partial_fit(lw.LinearRegression(backend=on.name), [(X, y), (X, y)])
    faults = {
        "NaN, first in column 2, row 5": (bad, y),
        "3 features": (X[:, :3], y),
        "negative": (X, y, -np.abs(y)),
    }
    for message, batch in faults.items():
        with pytest.raises(ValueError, match=f"In batch 2 .*{message}"):
            model.partial_fit(*batch)
        with pytest.raises(ValueError, match=f"In batch 1 .*{message}"):
            model.fit_batches([(X, -y), batch])
    assert_fits(model, X, y)


def test_a_generator_is_read_once(on, rng):
    X, y = correlated(rng)
    stream = batches(on, [99], X, y)
    with pytest.raises(TypeError, match=r"pass it to fit_batches"):
        lw.SGDRegressor().fit(stream, y)
    assert_fits(lw.LinearRegression().fit_batches(stream), X, y)
    with pytest.raises(ValueError, match="read only once"):
        lw.LinearRegression().fit_batches(stream)


@pytest.fixture
def table(rng):
    X, y = correlated(rng, n_features=3)
    columns = {"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "town": rng.choice(["p", "q", "r"], 500)}
    return pd.DataFrame(columns | {"y": y, "z": X[:, 0] - y, "w": rng.uniform(size=500)})


def test_frames_with_named_roles(on, table):
    stream = [table[:0], table[:200], table[200:][table.columns[::-1]]]
    model = lw.LinearRegression(backend=on.name)
    for roles, X, y, weights in (
        ({"target": "y", "features": ["b", "town"]}, ["b", "town"], "y", None),
        ({"target": ["y", "z"], "weight": "w"}, ["a", "b", "c", "town"], ["y", "z"], table["w"]),
    ):
        expected = lw.LinearRegression().fit(table[X], table[y], weights)
        assert_same_model(model.fit_batches(stream, **roles), expected)
        assert model.coef_.shape == expected.coef_.shape


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({}, "target= naming"),
        ({"target": "nope"}, "lacks column 'nope'"),
        ({"weight": "w"}, "need target="),
        ({"target": "y", "features": ["a", "y"]}, "both a target and a feature"),
    ],
)
def test_bad_roles(table, roles, message):
    with pytest.raises((TypeError, ValueError), match=message):
        lw.digest_batches([table], **roles)


def test_adding_matches_columns_and_targets_by_name(on, table):
    def digest(rows, X, y=("y", "z")):
        return lw.digest(rows[list(X)], rows[list(y)], backend=on.name)

    first, rest = digest(table[:200], ["a", "town", "b"]), table[200:]
    model = lw.LinearRegression().fit_digest(first + digest(rest, ["b", "a", "town"], "zy"))
    assert_same_model(
        model, lw.LinearRegression().fit(table[["a", "town", "b"]], table[["y", "z"]])
    )
    for message, other in {
        "lacks column 'b'": digest(rest, ["a", "town", "c"]),
        "lacks column 'c'": digest(rest, ["a", "town", "b", "c"]),
        "does not match": lw.digest(np.eye(3), np.eye(3)[:, :2]),
    }.items():
        with pytest.raises(ValueError, match=message):
            first + other


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_read_once_and_fit_many(on, kind, table, fit_intercept):
    features = ["a", "b", "c", "town"]
    train, test = table[:300], table[300:]
    digest, held_out = (lw.digest(t[features], t.y, t.w, backend=on.name) for t in (train, test))
    model = kind(fit_intercept=fit_intercept, backend=on.name)
    for selection, names in ((["town", "a"], ["town", "a"]), ([1], ["b"])):
        expected = kind(fit_intercept=fit_intercept).fit(train[names], train.y, train.w)
        assert_same_model(model.fit_digest(digest.select(selection)), expected)
        assert_allclose(
            model.score_digest(held_out), expected.score(test, test.y, test.w), rtol=1e-10
        )
    for selection in (["d"], [], ["a", "a"], [9], [True, False]):
        with pytest.raises(ValueError, match=r"no column|at least one"):
            digest.select(selection)


def test_select_by_position_in_arrays(on, rng):
    X, y = correlated(rng)
    digest = lw.digest(on.put(X), on.put(y))
    assert_fits(lw.LinearRegression().fit_digest(digest.select([3, 0])), X[:, [3, 0]], y)
    with pytest.raises(TypeError, match="Expected a Digest"):
        lw.LinearRegression().fit_digest(X)


@pytest.mark.parametrize("n_rows", [500, 20_000])
def test_memory_does_not_grow_with_the_stream(rng, n_rows):
    X, y = correlated(rng, n_rows, 20)
    tracemalloc.start()
    try:
        digest = lw.digest_batches((X, y) for _ in range(2_000_000 // n_rows))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (digest.n_rows, peak < 32e6) == (2_000_000, True)
    assert_fits(lw.LinearRegression().fit_digest(digest), X, y)
