"""What users pass: every real array is read right, and the rest is refused by name."""

import array_api_strict
import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import assert_fits, assert_same_model, correlated

import leastwise as lw


def fit(on, X, y, weights=None):
    """Fit on the backend to data that is left on the host, as it is."""
    model = lw.LinearRegression(backend=on.name).fit(X, y, weights)
    assert model.backend_ == on.name
    return model


@pytest.mark.parametrize("dtype", [*"?bBhiIlL", "f2", "f4", ">f4", ">f8", ">i4", "g", "O"])
def test_any_real_dtype(on, rng, dtype):
    X, y = rng.integers(0, 2 if dtype == "?" else 100, (2, 3000, 3))
    weights = y[:, 0]
    model = fit(on, X.astype(dtype), y.astype(dtype), weights.astype(dtype))
    assert_fits(model, X, y, weights, 1e-5 if dtype == "f4" else 1e-10)
    predictions = model.predict(X.astype(dtype))
    assert predictions.dtype == (np.float32 if dtype == "f4" else np.float64)
    assert_allclose(predictions, X @ model.coef_.T + model.intercept_, rtol=1e-6)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "every other row": lambda a: np.repeat(a, 2, axis=0)[::2],
    "every other column": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": lambda a: np.frombuffer(b"." + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
    "list": np.ndarray.tolist,
    "tuples": lambda a: tuple(map(tuple, a)),
    "nothing masked": lambda a: np.ma.masked_invalid(a),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout(on, rng, layout):
    X, Y = correlated(rng, 5000, 4, 2)
    weights = rng.uniform(size=(5000, 1))
    model = fit(on, layout(X), layout(Y), layout(weights))
    assert_fits(model, X, Y, weights[:, 0])
    assert_allclose(model.predict(layout(X)), X @ model.coef_.T + model.intercept_, atol=1e-12)


def test_memory_map(on, rng, tmp_path):
    X, y = correlated(rng, 20_000)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = fit(on, mapped, y)
    assert_fits(model, X, y)
    assert type(model.predict(mapped)) is np.ndarray


def test_one_weight_for_all_rows(on, rng):
    X, y = correlated(rng)
    assert_same_model(fit(on, X, y, 2.5), fit(on, X, y))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n_rows", [3, 5000])
@pytest.mark.filterwarnings("ignore::leastwise.RankWarning")
def test_input_is_not_changed(on, kind, rng, order, n_rows):
    X, y = correlated(rng, n_rows)
    arrays = [np.asarray(X + 1e6, order=order), y, np.r_[0, rng.uniform(size=n_rows - 1)]]
    before = [array.tobytes() for array in arrays]
    placed = [on.put(array) for array in arrays]
    kind().fit(*placed).score(*placed)
    assert [on.get(array).tobytes() for array in placed] == before
    for array in arrays:
        array.setflags(write=False)
    kind(backend=on.name).fit(*arrays).score(*arrays)


def test_arguments_may_lie_in_different_places(on, rng):
    X, y = correlated(rng, 5000)
    weights = rng.uniform(size=5000)
    assert_fits(lw.LinearRegression().fit(on.put(X), y, weights), X, y, weights)
    assert_fits(lw.LinearRegression().fit(X, on.put(y), on.put(weights)), X, y, weights)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("backend", ["auto", "numpy", "strict"])
def test_predictions_come_where_x_is(on, rng, dtype, backend):
    X, y = correlated(rng, 5000, dtype=dtype)
    model = lw.LinearRegression(backend=backend).fit(on.put(X), on.put(y))
    assert model.backend_ == (on.name if backend == "auto" else backend)
    assert (type(model.coef_), model.coef_.dtype) == (np.ndarray, np.float64)
    predictions = on.predict(model, X)
    assert (predictions.shape, predictions.dtype) == ((5000,), dtype)
    assert_allclose(predictions, X @ model.coef_ + model.intercept_, atol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("estimator", [lw.LinearRegression, lw.SGDRegressor])
def test_integers_on_a_device_fitted_on_the_host(on, rng, estimator):
    X = rng.integers(0, 99, (9000, 3))
    placed = on.put(X.copy())
    model = estimator(backend="numpy").fit(placed, on.put(X @ [1, 2, 3]))
    assert_allclose(model.coef_, [1, 2, 3], rtol=1e-5)
    assert np.array_equal(on.get(placed), X)


def test_arrays_of_a_library_with_no_backend(on, rng):
    X, y = correlated(rng)
    foreign = array_api_strict.asarray(X)
    model = fit(on, foreign, array_api_strict.asarray(y))
    assert_fits(model, X, y)
    predictions = model.predict(foreign)
    assert (type(predictions), predictions.device) == (type(foreign), foreign.device)


@pytest.mark.parametrize(
    ("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")]
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("argument", "cell", "message"),
    [
        (0, (4321, 2), "X contains {}, first in column 2, row 4321 .* (Drop|missing=.drop)"),
        (1, 4321, "y contains {}, first in row 4321 "),
        (2, 4321, "sample_weight contains {}, first in row 4321 "),
    ],
)
def test_first_bad_value_is_located(on, rng, value, word, dtype, argument, cell, message):
    """Even in a row of weight zero."""
    arrays = [*correlated(rng, 9000, dtype=dtype), (np.arange(9000) != 4321).astype(dtype)]
    arrays[argument][cell] = arrays[argument][8000] = value
    with pytest.raises(ValueError, match=message.format(word)):
        on.fit(*arrays)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("n_targets", [None, 5])
def test_predict_checks_columns_with_a_zero_coefficient_too(on, rng, value, n_targets):
    X, y = correlated(rng, 9000, n_targets=n_targets)
    X[:, 1] = 1
    model = on.fit(X, y)
    X[7777, 1] = value
    for order in "CF":
        with pytest.raises(ValueError, match="column 1, row 7777"):
            on.predict(model, np.asarray(X, order=order))


def test_predictions_that_overflow_are_refused(on):
    model = on.fit([[0.0], [1.0]], [0, 1e30])
    with pytest.raises(ValueError, match="too large for float32"):
        on.predict(model, np.float32([[1e30]]))


X3, Y3 = np.array([[1.0, 2], [3, 5], [4, 1]]), np.array([1.0, 2, 4])
BAD_CALLS = {
    "Complex data not supported.* X": (X3 + 1j, Y3),
    "Complex data not supported.* y": (X3, [1j, 2, 3]),
    "masked value in column 1, row 1": (np.ma.masked_equal(X3, 5), Y3),
    "masked value in column 0, row 2": (list(np.ma.masked_equal(X3, 4)), Y3),
    "y has a masked value in row 2": (X3, np.ma.masked_equal(Y3, 4)),
    "X holds text": ([["1", "2"]] * 3, Y3),
    "X holds dates": (X3.astype(int).astype("M8[D]"), Y3),
    "X holds records": (np.zeros(3, "f8,f8"), Y3),
    "X holds a value that is not a real number": (np.array([[1, "two"]] * 3, object), Y3),
    "X contains NaN, first in column 1, row 0": ([[1, None]] * 3, Y3),
    "rows of one length": ([[1, 2], [3], [4, 5]], Y3),
    "Reshape your data": (Y3, Y3),
    r"shape \(1, 3, 2\)": (X3[None], Y3),
    "X has 0 sample": (X3[:0], Y3[:0]),
    "X has 0 feature": (X3[:, :0], Y3),
    "y is None": (X3, None),
    "X has 3 rows, but y has 2": (X3, Y3[:2]),
    "but sample_weight has 2": (X3, Y3, [1, 1]),
    "one number a row": (X3, Y3, X3),
    "must not be negative, but is -1 in row 1": (X3, Y3, [1, -1, 1]),
    "Every sample_weight is zero": (X3, Y3, [0, 0, 0]),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_bad_input_is_named(on, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(on, *BAD_CALLS[message])
