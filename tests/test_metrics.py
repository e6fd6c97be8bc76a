import numpy as np
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose
from sklearn.exceptions import UndefinedMetricWarning

import leastwise as lw


@pytest.fixture(params=["mean_squared_error", "r2_score"])
def name(request):
    return request.param


@pytest.mark.parametrize("shape", [(7,), (9000,), (9000, 3)])
@pytest.mark.parametrize("weighted", [False, True])
def test_agrees_with_scikit_learn(on, rng, name, shape, weighted):
    truth = rng.normal(50, 3, shape)
    guess = (truth + rng.normal(size=shape)).astype(np.float32)
    weights = rng.integers(0, 4, shape[0]) if weighted else None
    found = getattr(lw, name)(truth, on.put(guess), sample_weight=on.put(weights))
    expected = getattr(sklearn.metrics, name)(truth, guess.astype(float), sample_weight=weights)
    assert type(found) is float
    assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("multioutput", ["raw_values", "variance_weighted", [3, 0, 1]])
def test_multioutput(on, rng, name, multioutput):
    truth, weights = rng.normal(size=(50, 3)) * [1, 9, 0], rng.uniform(size=50)
    guess = truth + rng.normal(size=(50, 3))
    options = {"sample_weight": weights, "multioutput": multioutput}
    if (name, multioutput) == ("mean_squared_error", "variance_weighted"):
        with pytest.raises(ValueError, match="for R², 'variance_weighted'"):
            lw.mean_squared_error(truth, guess, **options)
        return
    found = getattr(lw, name)(on.put(truth), on.put(guess), **options)
    expected = getattr(sklearn.metrics, name)(truth, guess, **options)
    assert_allclose(found, expected, rtol=1e-12, strict=True)


@pytest.mark.parametrize("multioutput", ["mean", [1], [], [2, -1], [0, 0], [1, np.nan]])
def test_bad_multioutput(name, multioutput):
    with pytest.raises(ValueError, match="multioutput must"):
        getattr(lw, name)(np.eye(2), np.eye(2), multioutput=multioutput)


def test_unsigned_integers_do_not_wrap(on):
    assert lw.mean_squared_error(on.put(np.uint8([0])), on.put(np.uint8([16]))) == 256


def test_column_against_vector_does_not_broadcast(on):
    assert lw.mean_squared_error(on.put([[1.0], [2.0]]), on.put([1.0, 4.0])) == 2


@pytest.mark.parametrize(("unit", "offset"), [(1e-200, 0), (1e200, 0), (1, 2.0**50)])
def test_r2_in_any_units(on, unit, offset):
    truth, guess = np.array([[1.0, 2, 3, 4], [1, 2, 3, 5]]) * unit + offset
    assert_allclose(lw.r2_score(on.put(truth), on.put(guess)), 0.8, rtol=1e-14)


def test_rows_of_weight_zero_are_as_if_absent(on, name):
    metric = getattr(lw, name)
    found = metric(on.put([1e300, 1, 2, 4]), on.put([-1e300, 1, 3, 4]), sample_weight=[0, 1, 1, 1])
    assert_allclose(found, metric([1, 2, 4], [1, 3, 4]), rtol=1e-14)


def test_r2_of_a_constant_target(on):
    constant = on.put([0.1] * 7)
    assert lw.r2_score(constant, constant) == 1
    assert lw.r2_score(constant, on.put([0.2] * 7)) == 0


def test_r2_of_one_row(on):
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(lw.r2_score(on.put([1.0]), on.put([1.0])))


@pytest.mark.parametrize(
    ("truth", "guess", "weights", "message"),
    [
        ([1, np.nan], [1, 2], None, "y_true contains NaN, first in row 1"),
        ([1, 2], [np.inf, 2], [0, 1], "y_pred contains infinity, first in row 0"),
        ([1, 2], [1, 2, 3], None, "y_pred has 3 rows, but y_true has 2"),
        ([[1, 2]], [[1]], None, "y_true has 2 target"),
        ([1, 2], [1, 2], [2, -1], "must not be negative"),
        ([1, 2], [1, 2], [2, np.nan], "sample_weight contains NaN"),
        ([1, 2], [1, 2], [0, 0], "Every sample_weight is zero"),
    ],
)
def test_bad_input_is_named(on, name, truth, guess, weights, message):
    with pytest.raises(ValueError, match=message):
        getattr(lw, name)(on.put(truth), on.put(guess), sample_weight=on.put(weights))
