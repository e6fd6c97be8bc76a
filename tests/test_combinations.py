"""Every estimator, through every way in, on every backend."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
import sklearn
import sklearn.linear_model as sk
from numpy.testing import assert_allclose
from optional import optional
from problems import ESTIMATORS, assert_same_model, correlated
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info

import leastwise as lw

pd, pl, pa = map(optional, ("pandas", "polars", "pyarrow"))
da, dd = map(optional, ("dask.array", "dask.dataframe"))

TIGHT = {"tol": 1e-13, "max_iter": 10**5}
# Each with its reference. The other alpha is so large that it loses on any folds.
PAIRS = [
    (lw.LinearRegression(), sk.LinearRegression()),
    (lw.GDRegressor(tol=1e-8), sk.LinearRegression()),
    (lw.SGDRegressor(random_state=0), sk.LinearRegression()),
    (lw.Ridge(9), sk.Ridge(9)),
    (lw.Lasso(0.1), sk.Lasso(0.1, **TIGHT)),
    (lw.ElasticNet(0.1), sk.ElasticNet(0.1, **TIGHT)),
    (lw.RidgeCV([9, 1e6]), sk.Ridge(9)),
    (lw.LassoCV([0.1, 1e3]), sk.Lasso(0.1, **TIGHT)),
    (lw.ElasticNetCV(alphas=[0.1, 1e3]), sk.ElasticNet(0.1, **TIGHT)),
]
MODELS = [model for model, _ in PAIRS]


def name(model):
    return type(model).__name__


def frame(X):
    return pd.DataFrame(X, columns=["a", "b", "c", "d"])


def with_text(X):
    return frame(X).assign(d=np.where(X[:, 3] > 0, "yes", "no"))


WAYS = {
    "C order": lambda X, on: on.put(X),
    "Fortran order": lambda X, on: on.put(np.asfortranarray(X)),
    "strided": lambda X, on: on.put(X.repeat(2, axis=1))[:, ::2],
    "float32": lambda X, on: on.put(X.astype(np.float32)),
    "integers": lambda X, on: on.put(X.astype(np.int16)),
    "list": lambda X, on: X.tolist(),
    "pandas": lambda X, on: frame(X),
    "Polars": lambda X, on: pl.from_pandas(frame(X)),
    "Arrow": lambda X, on: pa.Table.from_pandas(frame(X)),
    "text": lambda X, on: with_text(X),
    "categorical": lambda X, on: with_text(X).astype({"d": "category"}),
    "sparse": lambda X, on: scipy.sparse.csr_array(X),
    "Dask array": lambda X, on: da.from_array(X, chunks=(70, 3)),
    "Dask frame": lambda X, on: dd.from_pandas(with_text(X), npartitions=3),
}


@pytest.fixture
def rows(rng):
    X = np.c_[rng.integers(20, size=(300, 3)), rng.integers(2, size=300)].astype(float)
    return X, X @ [1, -2, 0.1, 3] + 5 + rng.normal(size=300), rng.uniform(0.5, 2, 300)


def encoded(model, X):
    """A penalised model of a category has a coefficient for both of its levels."""
    return X if len(model.coef_) == 4 else np.c_[X[:, :3], 1 - X[:, 3], X[:, 3]]


def assert_fits_as(model, reference, X, y, weights):
    tol, X = 0.1 if isinstance(model, lw.SGDRegressor) else 1e-4, encoded(model, X)
    expected = reference.fit(X, y, weights).predict(X)
    assert_allclose(X @ model.coef_ + model.intercept_, expected, atol=tol)


def test_no_estimator_is_left_out():
    assert {type(model) for model in MODELS} == set(ESTIMATORS)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("model", "reference"), PAIRS, ids=map(name, MODELS))
def test_fit_predict_and_score(on, rows, way, model, reference):
    X, y, weights = rows
    model, given = clone(model).set_params(backend=on.name), WAYS[way](X, on)
    if way.startswith("Dask") and isinstance(model, lw.SGDRegressor):
        with pytest.raises(TypeError, match="use any estimator but SGDRegressor"):
            model.fit(given, y, weights)
        return
    assert model.fit(given, y, weights).backend_ == on.name
    assert_fits_as(model, reference, X, y, weights)
    X = encoded(model, X)
    predicted = np.from_dlpack(
        it if hasattr(it := model.predict(given), "__dlpack__") else it.compute(), device="cpu"
    )
    assert_allclose(predicted, X @ model.coef_ + model.intercept_, atol=1e-4)
    assert_allclose(model.score(given, y, weights), reference.score(X, y, weights), atol=1e-4)


@pytest.mark.parametrize("way", WAYS)
def test_inference_and_scores(on, rows, way):
    X, y, weights = rows
    given, expected = WAYS[way](X, on), lw.LinearRegression().fit(*rows)
    model, options = lw.LinearRegression(backend=on.name).fit(given, y, weights), {"cov": "HC2"}
    found = model.summary(given, y, weights, **options)
    assert_allclose(found.t, expected.summary(*rows, **options).t, rtol=1e-3)
    assert lw.cv_scores(model, given, y, weights).r2.min() > 0.98
    if way.startswith("Dask"):
        for call in (lambda: model.influence(given, y), lambda: model.predict_interval(given)):
            with pytest.raises(TypeError, match="one partition at a time"):
                call()
        return
    leverage = model.influence(given, y, weights).leverage
    assert_allclose(leverage, expected.influence(*rows).leverage, rtol=1e-4)
    lower = np.from_dlpack(model.predict_interval(given)[0], device="cpu")
    assert_allclose(lower, expected.predict_interval(X)[0], atol=1e-3)


@pytest.mark.parametrize("way", WAYS)
def test_effects_and_instruments(on, rows, way):
    X, y, weights = rows
    given, options = WAYS[way](X, on), {"backend": on.name}
    model = lw.LinearRegression(absorb=[3], **options).fit(given, y, weights)
    assert_allclose(model.coef_, sk.LinearRegression().fit(*rows).coef_[:3], atol=1e-4)
    X[:, 0] += X[:, 1]
    model = lw.TwoStageLeastSquares([0], [1], **options).fit(WAYS[way](X, on), y, weights)
    A, Z = np.c_[X[:, [0, 2, 3]], np.ones(300)], np.c_[X[:, 1:], np.ones(300)] * weights[:, None]
    assert_allclose(model.coef_, np.linalg.solve(Z.T @ A, Z.T @ y)[:3], atol=1e-4)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("call", [lw.fit_groups, lw.fit_rolling])
def test_many_fits(on, rows, way, call):
    X, y, weights = rows
    options = {"groups": np.arange(300) // 150, "sample_weight": weights, "backend": on.name}
    has_text, is_lazy = way in ("text", "categorical", "Dask frame"), way.startswith("Dask")
    if has_text or (is_lazy and call is lw.fit_rolling):
        with pytest.raises((TypeError, ValueError), match=r"is categorical|must be in memory"):
            call(WAYS[way](X, on), y, **options)
        return
    expected = sk.LinearRegression().fit(X[150:], y[150:], weights[150:])
    assert_allclose(call(WAYS[way](X, on), y, **options).coef[-1], expected.coef_)


@pytest.mark.parametrize("way", [way for way in WAYS if not way.startswith("Dask")])
@pytest.mark.parametrize(("model", "reference"), PAIRS[3:], ids=map(name, MODELS[3:]))
def test_batches(on, rows, way, model, reference):
    X, y, weights = rows
    parts = (slice(start, start + 100) for start in (0, 100, 200))
    batches = ((WAYS[way](X[part], on), y[part], weights[part]) for part in parts)
    model = clone(model).set_params(backend=on.name).fit_batches(batches)
    assert_fits_as(model, reference, X, y, weights)


@pytest.mark.parametrize("way", WAYS)
def test_the_intercept_is_not_penalised(on, rows, way):
    X, y, _ = rows
    low, high = (lw.Ridge(50, backend=on.name).fit(WAYS[way](X, on), y + it) for it in (0, 1000))
    assert_allclose(high.coef_, low.coef_, atol=1e-6)
    assert_allclose(high.intercept_, low.intercept_ + 1000, atol=1e-5)


@pytest.mark.filterwarnings("ignore::leastwise.RankWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("shape", [(60, 3), (10, 40)])
def test_constant_target(on, rng, estimator, shape):
    model = on.fit(correlated(rng, *shape)[0], np.full(shape[0], 0.1), kind=estimator)
    assert_allclose(model.coef_, 0, atol=1e-15)
    assert_allclose(model.intercept_, 0.1)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("shape", [(60, 3), (10, 40)])
def test_constant_features(on, rng, estimator, shape):
    y = rng.normal(size=shape[0])
    model = on.fit(np.full(shape, 0.1), y, kind=estimator)
    assert not model.coef_.any()
    assert_allclose(model.intercept_, y.mean(), atol=1e-6)


def test_metadata_routing_in_a_parallel_search(rows):
    X, y, weights = rows
    groups = np.arange(300) % 6
    with sklearn.config_context(enable_metadata_routing=True):
        inner = lw.RidgeCV(cv=GroupKFold(2)).set_fit_request(sample_weight=True, groups=True)
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scaler, inner)
        scoring = get_scorer("r2").set_score_request(sample_weight=True)
        search = GridSearchCV(
            pipeline, {"ridgecv__alphas": [[1], [1e4]]}, scoring=scoring, cv=GroupKFold(3), n_jobs=2
        )
        search.fit(X, y, sample_weight=weights, groups=groups)
    expected = sk.Ridge(1).fit(StandardScaler().fit_transform(X), y, weights)
    assert_same_model(search.best_estimator_[-1], expected)


@pytest.mark.parametrize(("model", "reference"), PAIRS, ids=map(name, MODELS))
def test_in_a_pipeline_on_several_processes(rows, model, reference):
    pipelines = (make_pipeline(StandardScaler(), it) for it in (model, reference))
    ours, theirs = (cross_val_score(it, *rows[:2], n_jobs=2) for it in pipelines)
    assert_allclose(ours, theirs, atol=1e-3)


def test_fits_from_several_threads_at_once(on, rng):
    X, y = map(on.put, correlated(rng, 20_000, 30))
    threads_before = [pool["num_threads"] for pool in threadpool_info()]
    expected = [clone(model).fit(X, y) for model in MODELS]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda model: clone(model).fit(X, y), 2 * MODELS))
    for first, second in zip(found, 2 * expected, strict=True):
        assert_same_model(first, second)
    assert [pool["num_threads"] for pool in threadpool_info()] == threads_before
