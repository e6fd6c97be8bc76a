"""NIST's certified linear regressions."""

import numpy as np
import pytest
from public_data import packaged_nist

import leastwise as lw
from benchmarks.nist import correct_digits, load

LEAST_DIGITS = {
    "Norris": 11,
    "Pontius": 11,
    "NoInt1": 14,
    "NoInt2": 14,
    "Filip": 6.5,
    "Longley": 11,
    "Wampler1": 8.5,
    "Wampler2": 11.5,
    "Wampler3": 8.5,
    "Wampler4": 7,
    "Wampler5": 5,
}


@pytest.mark.parametrize("name", LEAST_DIGITS)
def test_correct_digits(on, nist, name):
    X, y, certified = nist(name)
    model = on.fit(X, y, fit_intercept=certified["intercept"])
    found = np.r_[model.intercept_, model.coef_]
    assert correct_digits(found, certified) >= LEAST_DIGITS[name]
    assert model.rank_ == X.shape[1]


def test_gradient_descent_on_raw_longley(on, nist):
    X, y, certified = nist("Longley")
    model = on.fit(X, y, kind=lw.GDRegressor)
    np.testing.assert_allclose(on.score(model, X, y), float(certified["r2"]), rtol=1e-11)


@pytest.mark.parametrize("name", LEAST_DIGITS)
def test_certified_inference(on, nist, name):
    X, y, certified = nist(name)
    summary = on.fit(X, y, fit_intercept=certified["intercept"]).summary()
    tol = 10.0 ** -min(LEAST_DIGITS[name], 13)
    for field in ("stderr", "residual_sd", "r2", "f"):
        found, expected = getattr(summary, field), np.array(certified[field], dtype=float)
        if field in ("stderr", "f") and not float(certified["residual_sd"]):
            assert np.isnan(found).all()  # an exact fit has no tests
        else:
            np.testing.assert_allclose(found, expected, tol, tol * (not expected.any()))


@pytest.mark.parametrize("name", ["Norris", "NoInt1", "Longley", "Wampler1", "Wampler2"])
def test_packaged_problems_are_nists(reference_data, name):
    (*data, certified), (*expected, published) = packaged_nist(name), load(reference_data, name)
    np.testing.assert_equal(data, expected)
    for field, value in certified.items():
        np.testing.assert_allclose(np.array(value, float), np.array(published[field], float), 1e-14)
