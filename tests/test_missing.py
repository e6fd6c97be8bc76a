"""`missing="drop"`."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_equal
from optional import optional
from problems import ESTIMATORS, assert_same_model, correlated

import leastwise as lw

pd, pl, pa, da = map(optional, ("pandas", "polars", "pyarrow", "dask.array"))

WAYS = {
    "array": lambda X, on: on.put(X),
    "Fortran order": lambda X, on: on.put(np.asfortranarray(X)),
    "pandas": lambda X, on: pd.DataFrame(X),
    "nullable": lambda X, on: pd.DataFrame(X).convert_dtypes(),
    "Polars": lambda X, on: pl.from_pandas(pd.DataFrame(X).add_prefix("x")),
    "Arrow": lambda X, on: pa.table(pd.DataFrame(X).add_prefix("x")),
    "sparse": lambda X, on: scipy.sparse.csr_array(X),
    "Dask": lambda X, on: da.from_array(X, 700),
}


@pytest.fixture
def holes(rng):
    """Rows with missing values, and which are complete."""
    X, y = correlated(rng, 3000)
    weights = rng.uniform(size=3000)
    for values in (X, y, weights):
        values[rng.random(values.shape) < 0.02] = np.nan
    X[:40, 0] = np.nan
    return X, y, weights, np.isfinite(X.sum(axis=1) + y + weights)


@pytest.mark.parametrize("way", WAYS)
def test_fit_predict_score_and_summary(on, holes, way):
    X, y, weights, kept = holes
    given, clean = (WAYS[way](X, on), y, weights), (X[kept], y[kept], weights[kept])
    model = lw.LinearRegression(missing="drop", backend=on.name).fit(*given)
    assert_same_model(model, expected := lw.LinearRegression().fit(*clean))
    assert model.n_dropped_ == lw.digest(*given, missing="drop").n_dropped == (~kept).sum()
    predicted = model.predict(given[0])
    predicted = predicted.compute() if way == "Dask" else np.from_dlpack(predicted, device="cpu")
    assert_allclose(predicted, X @ model.coef_ + model.intercept_)
    assert_allclose(model.score(*given), expected.score(*clean))
    summary = model.summary(*given, cov="HC3")
    assert_allclose(summary.stderr, expected.summary(*clean, cov="HC3").stderr)
    assert f"{model.n_dropped_} row(s) with a missing value" in str(summary)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_estimator(on, holes, kind):
    X, y, weights, kept = holes
    seed = {"random_state": 0} if kind is lw.SGDRegressor else {}
    model = on.fit(X, y, weights, kind=kind, missing="drop", **seed)
    assert_same_model(model, kind(**seed).fit(X[kept], y[kept], weights[kept]), 1e-7)
    assert model.n_dropped_ == (~kept).sum()


def test_batches_and_folds(on, holes):
    X, y, weights, kept = holes
    clean, model = (X[kept], y[kept], weights[kept]), lw.Ridge(missing="drop", backend=on.name)
    batches = list(zip(*(np.split(it, [30, 100, 110]) for it in (X, y, weights)), strict=True))
    for batch in batches:
        model.partial_fit(*batch)
    for found in (model, lw.Ridge(missing="drop", backend=on.name).fit_batches(batches)):
        assert_same_model(found, lw.Ridge().fit(*clean))
        assert found.n_dropped_ == (~kept).sum()
    scores = lw.cv_scores(lw.Ridge(backend=on.name), X, y, weights, missing="drop")
    assert_allclose(scores.mse, lw.cv_scores(lw.Ridge(), *clean).mse)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_missing_level(on, frame):
    rows = frame({"town": ["a", None, "b", "a", "b", "c"], "y": [1, 99, 5, 3, 7, None]})
    model = lw.LinearRegression(missing="drop", backend=on.name).fit(rows, "y")
    assert (model.coef_names_.tolist(), model.n_dropped_) == (["town=b"], 2)
    assert_allclose(model.predict(rows[:3]), [2, np.nan, 6])
    assert_equal(model.predict({"town": None}), [np.nan])


def test_what_is_still_refused(holes):
    X, y, _, _ = holes
    with pytest.raises(ValueError, match="missing='drop'"):
        lw.Ridge().fit(X, y)
    with pytest.raises(ValueError, match="missing must be 'raise' or 'drop'"):
        lw.Ridge(missing="omit").fit(X, y)
    with pytest.raises(ValueError, match="Every row has a missing value"):
        lw.Ridge(missing="drop").fit(X[:40], y[:40])
    X[2000], y[2000] = np.inf, 1
    with pytest.raises(ValueError, match="infinity, first in column 0, row 2000"):
        lw.Ridge(missing="drop").fit(X, y)
