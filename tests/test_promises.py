"""Properties of every fit, checked against exact arithmetic."""

import numpy as np
import pytest
from exact import exact_fit
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from problems import conditioned

import leastwise as lw

generators = st.integers(0, 2**32).map(np.random.default_rng)
dtypes = st.sampled_from([np.float64, np.float32])


def on_a_grid(values, bits):
    """Round so that shifts of a few more bits are exact."""
    return np.round(values * 2.0**bits) / 2.0**bits


@given(
    generators,
    dtypes,
    st.integers(1, 7),
    st.floats(0, 1),
    st.floats(-8, 1),
    st.booleans(),
    st.booleans(),
)
def test_accuracy_of_qr(on, rng, dtype, n_features, difficulty, log_noise, weighted, intercept):
    log_condition = difficulty * (10 if dtype == np.float64 else 4.5)
    X, y = conditioned(rng, int(rng.integers(15, 80)), n_features, log_condition, log_noise)
    X = ((X + rng.normal(size=n_features)) * 10 ** rng.uniform(-6, 6, n_features)).astype(dtype)
    y = y.astype(dtype)
    weights = rng.exponential(size=len(y)).astype(dtype) if weighted else None
    exact = exact_fit(X, y, weights, intercept)
    model = on.fit(X, y, weights, fit_intercept=intercept)
    assert model.rank_ == n_features
    assert exact.error(model.coef_) <= exact.promised_error(dtype)


@given(generators, dtypes, st.integers(2, 9), st.floats(0, 1), st.booleans(), st.sampled_from("CF"))
def test_accuracy_at_any_row_count_and_order(
    on, rng, dtype, n_features, difficulty, shuffled, order
):
    """Rows that recur are the hard case: their rounding errors do not cancel."""
    log_condition = difficulty * (3 if dtype == np.float64 else 2)
    X, y = conditioned(rng, 2 * n_features + 2, n_features, log_condition, -1)
    X, y = X.astype(dtype), y.astype(dtype)
    counts = rng.integers(1, 3000, len(y))
    rows = np.repeat(np.arange(len(y)), counts)
    if shuffled:
        rng.shuffle(rows)
    exact = exact_fit(X, y, counts)
    model = on.fit(np.asarray(X[rows], order=order), y[rows])
    assert exact.error(model.coef_) <= exact.promised_error(dtype)


@given(generators, dtypes, st.integers(1, 5), st.booleans())
def test_rescaling_changes_nothing(on, rng, dtype, n_features, intercept):
    X, y = (part.astype(dtype) for part in conditioned(rng, 40, n_features, 1, -1))
    widest = 900 if dtype == np.float64 else 100
    factors = np.exp2(rng.integers(-widest, widest, n_features))
    y_factor = np.exp2(rng.integers(-100, 100))
    scaled = (X * factors).astype(dtype)
    exact = exact_fit(X, y, fit_intercept=intercept)
    model = on.fit(scaled, (y * y_factor).astype(dtype), fit_intercept=intercept)
    assert model.rank_ == n_features
    assert exact.error(model.coef_ * factors / y_factor) <= exact.promised_error(dtype)
    predictions = on.predict(model, scaled) / y_factor
    assert_allclose(predictions, X @ exact.coef + exact.intercept, atol=exact.promised_error(dtype))


@given(generators, dtypes, st.integers(1, 5), st.floats(0, 1))
def test_shifting_changes_nothing(on, rng, dtype, n_features, distance):
    X = on_a_grid(rng.normal(size=(60, n_features)), 3)
    y = (X @ rng.normal(size=n_features) + rng.normal(size=60)).astype(dtype)
    farthest = 1e13 if dtype == np.float64 else 1e6
    offsets = np.floor(X.std(axis=0) * farthest**distance) * rng.choice([-1, 0, 1], n_features)
    shifted = (X + offsets).astype(dtype)
    assert np.array_equal(shifted - offsets, X)
    exact = exact_fit(X, y)
    model = on.fit(shifted, y)
    assert model.rank_ == n_features
    assert exact.error(model.coef_) <= exact.promised_error(dtype)
    rounding = 4 * np.finfo(dtype).eps * np.abs(offsets) @ np.abs(exact.coef)
    expected = X @ exact.coef + exact.intercept
    assert_allclose(
        on.predict(model, shifted), expected, atol=rounding + exact.promised_error(dtype)
    )


@given(generators, dtypes, st.integers(3, 7), st.integers(1, 3), st.booleans())
def test_collinear_columns_get_the_least_norm(on, rng, dtype, n_free, n_parents, intercept):
    free = (rng.normal(size=(50, n_free)) + 1) * 10 ** rng.uniform(-5, 5, n_free)
    y = (free @ (rng.normal(size=n_free) / free.std(axis=0)) + rng.normal(size=50)).astype(dtype)
    mix = np.zeros(n_free)
    mix[:n_parents] = rng.uniform(0.5, 2, n_parents) / free.std(axis=0)[:n_parents]
    X = np.column_stack([free, free @ mix + 3 * intercept]).astype(dtype)

    # Any one exact solution, less its part along the null direction.
    exact = exact_fit(X[:, :-1], y, fit_intercept=intercept)
    wide = X.astype(float)
    scale = wide.std(axis=0) if intercept else np.sqrt(np.mean(wide**2, axis=0))
    standard, null = np.r_[exact.coef, 0] * scale, np.r_[mix, -1] * scale
    least_norm = standard - null * (null @ standard) / (null @ null)

    with pytest.warns(lw.RankWarning) as caught:
        model = on.fit(X, y, fit_intercept=intercept)
    (warning,) = caught
    assert f"columns {', '.join(map(str, range(n_parents)))} and {n_free}," in str(warning.message)
    assert model.rank_ == n_free
    assert_allclose(
        model.coef_ * scale, least_norm, atol=exact.promised_error(dtype) * exact.y_scale
    )


@given(generators, dtypes, st.floats(0.02, 0.9), st.floats(0, 1), st.sampled_from([60, 20_000]))
def test_rows_of_weight_zero_are_as_if_absent(on, rng, dtype, kept_share, wildness, n_rows):
    X, y = (part.astype(dtype) for part in conditioned(rng, n_rows, 3, 1, -1))
    kept = rng.permutation(n_rows)[: int(kept_share * 60)]
    assume(len(kept) > 5)
    weights = np.zeros(n_rows)
    weights[kept] = rng.exponential(size=len(kept))
    wild = (float(np.finfo(dtype).max) / 100) ** wildness
    X[weights == 0] *= wild
    y[weights == 0] *= wild
    exact = exact_fit(X[kept], y[kept], weights[kept])
    model = on.fit(X, y, weights)
    assert model.rank_ == 3
    assert exact.error(model.coef_) <= exact.promised_error(dtype)
    assert_allclose(model.intercept_, exact.intercept, atol=exact.promised_error(dtype))
