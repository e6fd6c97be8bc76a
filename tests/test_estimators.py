"""The estimators as scikit-learn and its users expect them."""

import pickle
import warnings

import numpy as np
import pytest
import sklearn.linear_model
from numpy.testing import assert_allclose
from problems import ESTIMATORS, correlated
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

import leastwise as lw
from leastwise._data import Table


@pytest.mark.filterwarnings("ignore::leastwise.RankWarning")  # some checks fit wide data
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_scikit_learns_checks(on, estimator):
    model, excused = estimator(backend=on.name), {}
    if estimator is lw.SGDRegressor:
        model.set_params(max_iter=10)
        why = "repeated rows fall into other batches, so the models agree to tol and not to 1e-7"
        excused = {f"check_sample_weight_equivalence_on_{x}_data": why for x in ("dense", "sparse")}
        warnings.simplefilter("ignore", ConvergenceWarning)
    if hasattr(model, "eps") and on.name != "numpy":
        model.set_params(alphas=3)  # for time
    results = check_estimator(model, expected_failed_checks=excused, on_skip=None)
    not_passed = {result["check_name"] for result in results if result["status"] != "passed"}
    assert not_passed <= {"check_array_api_input", *excused}  # that one needs SCIPY_ARRAY_API


@pytest.mark.parametrize("n_targets", [None, 1, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_shapes_and_values_are_scikit_learns(on, kind, rng, n_targets, fit_intercept):
    X, y = correlated(rng, n_targets=n_targets)
    weights = rng.uniform(size=len(X))
    ours = on.fit(X, y, weights, kind=kind, fit_intercept=fit_intercept)
    theirs = sklearn.linear_model.LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights)
    close = {"atol": 1e-4 if kind is lw.GDRegressor else 1e-11, "rtol": 0, "strict": True}
    assert_allclose(ours.coef_, theirs.coef_, **close)
    assert_allclose(ours.intercept_, theirs.intercept_, **close)
    assert_allclose(on.predict(ours, X), theirs.predict(X), **close)
    assert_allclose(on.score(ours, X, y, weights), theirs.score(X, y, weights), **close)


def test_grid_search_over_a_pipeline(on, kind, rng):
    x = rng.uniform(-2, 2, (200, 1))
    y = x[:, 0] ** 3 + rng.normal(0, 0.1, 200)
    pipeline = make_pipeline(PolynomialFeatures(), kind(backend=on.name))
    search = GridSearchCV(pipeline, {"polynomialfeatures__degree": [1, 2, 3]}, error_score="raise")
    assert search.fit(x, y).best_params_ == {"polynomialfeatures__degree": 3}
    assert search.best_score_ > 0.99


def test_pickle_holds_nothing_of_the_device(on, kind, rng):
    X, y = correlated(rng)
    model = on.fit(X, y, kind=kind)
    stored = pickle.dumps(model)
    assert b"array_api" not in stored
    assert b"cupy." not in stored
    assert_allclose(pickle.loads(stored).predict(X), on.predict(model, X), rtol=1e-12)


def test_failed_fit_leaves_the_model_as_it_was(on, kind, rng, monkeypatch):
    X, y = correlated(rng, 9000)
    model = on.fit(X[:, :2], y, kind=kind)
    before = pickle.dumps(model)

    with pytest.raises(ValueError, match="NaN"):
        model.fit(on.put(X), on.put(y * np.nan))
    with warnings.catch_warnings(action="error"), pytest.raises(lw.RankWarning):
        model.fit(on.put(X[:, [0, 1, 1]]), on.put(y))

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Table, "parts", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(on.put(X), on.put(y))
    assert pickle.dumps(model) == before


def test_predict_needs_a_fit_with_the_same_features(on, kind, rng):
    X, y = correlated(rng)
    with pytest.raises(NotFittedError):
        on.predict(kind(), X)
    with pytest.raises(ValueError, match=r"X has 3 features, but .* is expecting 4"):
        on.predict(on.fit(X, y, kind=kind), X[:, :3])


def test_warnings_point_at_the_caller(on, kind):
    with pytest.warns(lw.RankWarning) as caught:
        kind(backend=on.name).fit([[1, 1], [2, 2], [4, 4]], [1, 2, 3])
    assert caught[0].filename == __file__


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_fallback_warning_points_at_the_caller(rng, estimator):
    if "cupy" in lw.available_backends():
        pytest.skip("this machine has a GPU")
    with pytest.warns(lw.BackendFallbackWarning) as caught:
        estimator(backend="cupy").fit(*correlated(rng))
    assert [warning.filename for warning in caught] == [__file__]


def test_all_lists_the_public_names():
    assert sorted(name for name in vars(lw) if not name.startswith("_")) == sorted(lw.__all__)
