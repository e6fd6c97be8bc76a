"""Sparse matrices give the dense answer."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from problems import assert_same_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from test_shapes import peak_bytes

import leastwise as lw

pytestmark = pytest.mark.filterwarnings("ignore::leastwise.RankWarning")
FORMATS = [sp.csr_array, sp.csc_array, sp.coo_array, sp.csr_matrix, sp.csc_matrix, sp.coo_matrix]
MODELS = [
    lw.LinearRegression(),
    lw.LinearRegression(fit_intercept=False),
    lw.GDRegressor(tol=1e-9),
    lw.SGDRegressor(random_state=0, max_iter=2, tol=0),
    lw.Ridge(0.5),
    lw.Ridge(0.5, positive=True, fit_intercept=False),
    lw.Lasso(0.02, standardize=True),
    lw.ElasticNet(0.002),
    lw.RidgeCV([0.1, 3]),
    lw.RidgeCV([0.1, 3], fit_intercept=False),
    lw.RidgeCV([0.1, 3], cv=3),
    lw.LassoCV([0.1, 0.01], cv=3),
]


@pytest.fixture(params=["factored", "iterated"])
def route(request, tune):
    """Small matrices would all be factored, and in one piece."""
    if request.param == "iterated":
        tune(always_factored_features=0, always_factored_work=0, work_of_iterating=0)
        tune(sparse_piece_values=50, most_gram_columns=0)
    return request.param


def problem(rng, n_rows=500, n_features=40, density=0.04):
    X = rng.uniform(1, 3, (n_rows, n_features)) * (rng.random((n_rows, n_features)) < density)
    return X, X @ rng.normal(size=n_features) + 3 + rng.normal(size=n_rows)


def fit(on, model, *arguments):
    fitted = clone(model).set_params(backend=on.name).fit(*arguments)
    assert fitted.backend_ == on.name
    return fitted


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("shape", [(500, 40, 0.04), (40, 150, 0.2)])
def test_dense_answer(on, route, rng, model, shape):
    X, y = problem(rng, *shape)
    Y, weights = np.c_[y, X[:, 0] - y], rng.uniform(size=len(X)) * (np.arange(len(X)) % 7 > 0)
    found, expected = fit(on, model, sp.csr_array(X), Y, weights), clone(model).fit(X, Y, weights)
    assert_same_model(found, expected, 1e-7)
    assert_allclose(getattr(found, "mse_path_", 0), getattr(expected, "mse_path_", 0), rtol=1e-6)
    assert_allclose(found.predict(sp.csr_array(X)), found.predict(X), atol=1e-12)


@pytest.mark.parametrize("form", [*FORMATS, sp.lil_matrix, sp.dok_array])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8, bool])
def test_formats_and_types(on, route, rng, form, dtype):
    X, y = problem(rng)
    X = X.astype(dtype)
    model = fit(on, lw.Ridge(), form(X), y)
    assert_same_model(model, lw.Ridge().fit(X.astype(float), y), 1e-7)
    predicted = model.predict(form(X))
    assert_allclose(predicted, model.predict(X), atol=1e-5, strict=True)


def test_duplicates_add_up_and_nothing_is_changed(on, route, rng):
    indices = rng.integers(9, size=600)
    X = sp.csr_array((rng.integers(1, 9, 600), indices.copy(), np.arange(0, 601, 3)), (200, 9))
    values, y, model = X.data.copy(), rng.normal(size=200), lw.RidgeCV([9], cv=3, standardize=True)
    assert_allclose(fit(on, model, X, y).mse_path_, model.fit(X.toarray(), y).mse_path_)
    assert_array_equal(X.data, values)
    assert_array_equal(X.indices, indices)


@pytest.mark.parametrize(
    "model", [lw.LinearRegression(), lw.Lasso(0.01, standardize=True)], ids=repr
)
def test_timestamps_constants_one_hot_and_extreme_units(on, route, rng, model):
    X, y = problem(rng, density=0.01)
    one_hot, seconds = np.eye(4)[rng.integers(4, size=500)], rng.uniform(0, 10, 500)
    y += one_hot @ [1, 2, 3, 4] + seconds
    X = np.c_[X * np.logspace(-200, 200, 40), 1.7e9 + seconds, np.full(500, 0.1), 0 * y, one_hot]
    X = np.c_[X, np.zeros((500, 80))]
    found, expected = fit(on, model, sp.csr_array(X), y), clone(model).fit(X, y)
    assert_allclose(found.predict(X), expected.predict(X), atol=1e-5)
    if isinstance(model, lw.LinearRegression):  # the lasso's are not unique
        assert_allclose(found.coef_, expected.coef_, rtol=1e-7)


@pytest.mark.parametrize("route", ["iterated"], indirect=True)
def test_if_iterating_fails_a_factor_or_a_warning_follows(on, route, rng, tune):
    tune(most_iterations=2)
    X, y = problem(rng)
    assert_same_model(fit(on, lw.Ridge(), sp.csr_array(X), y), lw.Ridge().fit(X, y))
    X, y = problem(rng, 30, 100)
    with pytest.warns(ConvergenceWarning, match="excess loss"):
        fit(on, lw.Ridge(), sp.csr_array(X), y)


@pytest.mark.parametrize("route", ["iterated"], indirect=True)
def test_nearly_collinear_columns(on, route, rng):
    X, y = problem(rng)
    for gap in (1e-3, 1e-5, 1e-7):
        X[:, 0] = X[:, 1] * (1 + gap * rng.normal(size=500))
        expected = lw.LinearRegression().fit(X, y)
        found = fit(on, lw.LinearRegression(), sp.csr_array(X), y)
        assert_allclose(found.coef_, expected.coef_, atol=1e-6 * abs(expected.coef_).max())


@pytest.mark.parametrize("route", ["iterated"], indirect=True)
@pytest.mark.parametrize("degree", [3, 6, 8])  # past 8, the dense fit has no six digits either
def test_a_polynomial_among_the_columns(on, route, rng, degree):
    (X, y), x = problem(rng), rng.uniform(1, 2, 500)
    X, y = np.c_[X, x[:, None] ** np.arange(1, degree + 1)], y + np.sin(9 * x)
    found, expected = (
        fit(on, lw.LinearRegression(), sp.csr_array(X), y),
        lw.LinearRegression().fit(X, y),
    )
    assert_allclose(found.coef_, expected.coef_, rtol=1e-6)
    assert found.rank_ or degree < 8  # it was factored after all


def test_streams_and_inference(on, route, rng):
    X, y = problem(rng)
    dense, matrix = lw.LinearRegression().fit(X, y), sp.csr_array(X)
    batches = ((matrix[i : i + 100], y[i : i + 100]) for i in range(0, 500, 100))
    assert_same_model(lw.LinearRegression(backend=on.name).fit_batches(batches), dense)
    model = fit(on, lw.LinearRegression(), matrix, y)
    for cov in ("classical", "HC3"):
        assert_allclose(model.summary(matrix, y, cov=cov).t, dense.summary(X, y, cov=cov).t)
    assert_allclose(model.influence(matrix, y).leverage, dense.influence(X, y).leverage)
    assert_allclose(lw.cv_scores(lw.Ridge(), matrix, y).r2, lw.cv_scores(lw.Ridge(), X, y).r2)


@pytest.mark.parametrize("form", FORMATS[:2])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_is_named(on, route, rng, form, value):
    X, y = problem(rng)
    model = fit(on, lw.Ridge(), form(X), y)
    X[321, 7] = X[400, 2] = value
    for call in (lambda: model.fit(form(X), y), lambda: model.predict(form(X))):
        with pytest.raises(ValueError, match="first in column 7, row 321"):
            call()


@pytest.mark.parametrize("model", [MODELS[0], MODELS[4], lw.Lasso(1e-4), *MODELS[-2:]], ids=repr)
def test_never_made_dense(rng, model):
    n_rows, n_features = 40_000, 10_000
    levels = rng.integers(n_features, size=n_rows)
    X = sp.csr_array((np.ones(n_rows), levels, np.arange(n_rows + 1)), (n_rows, n_features))
    y = X @ rng.normal(size=n_features)
    assert peak_bytes(lambda: clone(model).fit(X, y).score(X, y)) < 8 * n_rows * n_features / 50


def test_cupy_sparse_matrices(on, route, rng):
    if on.name != "cupy":
        pytest.skip("needs a GPU")
    import cupyx.scipy.sparse

    X, y = problem(rng)
    for form in ("csr", "csc", "coo"):
        matrix = cupyx.scipy.sparse.csr_matrix(sp.csr_matrix(X)).asformat(form)
        model = lw.Ridge().fit(matrix, on.put(y))
        assert model.backend_ == "cupy"
        assert_allclose(on.get(model.predict(matrix)), lw.Ridge().fit(X, y).predict(X))
