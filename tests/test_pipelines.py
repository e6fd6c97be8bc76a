"""`cv_scores` of a pipeline."""

import numpy as np
import pytest
import sklearn.linear_model as sk
from numpy.testing import assert_allclose
from problems import correlated
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, OneHotEncoder, StandardScaler

import leastwise as lw


@pytest.mark.parametrize("cv", [3, ShuffleSplit(2, random_state=0), GroupKFold(3)])
def test_transformers_see_no_test_rows(on, rng, cv):
    """Features that were selected on all the rows would seem to predict noise."""
    X, y = rng.normal(size=(60, 300)), rng.normal(size=60)
    X[::7, 0] = np.nan
    groups = np.arange(60) % 6 if isinstance(cv, GroupKFold) else None
    steps = SimpleImputer(), SelectKBest(f_regression)
    pipeline = make_pipeline(*steps, lw.Ridge(backend=on.name))
    found = lw.cv_scores(pipeline, X, y, cv=cv, groups=groups)
    scoring = {"r2": "r2", "mse": "neg_mean_squared_error"}
    expected = cross_validate(
        make_pipeline(*steps, sk.Ridge()), X, y, cv=cv, groups=groups, scoring=scoring
    )
    assert_allclose([found.r2, -found.mse], [expected["test_r2"], expected["test_mse"]])
    assert not any(hasattr(step, "n_features_in_") for step in pipeline)


@pytest.mark.parametrize("steps", [(), (FunctionTransformer(lambda X: X * X),)])
def test_device_arrays(on, rng, steps):
    X, y = correlated(rng, n_targets=2)
    found = lw.cv_scores(make_pipeline(*steps, lw.Ridge()), on.put(X), on.put(y))
    assert_allclose(found.r2, cross_val_score(make_pipeline(*steps, sk.Ridge()), X, y))


def test_text_and_sparse_matrices(rng):
    texts, y = [" ".join(rng.choice(["aa", "bb", "cc"], 4)) for _ in range(30)], rng.normal(size=30)
    counts = sparse.coo_array(CountVectorizer().fit_transform(texts))
    for step, X in ((CountVectorizer(), texts), (MaxAbsScaler(), counts)):
        expected = cross_val_score(make_pipeline(step, sk.Ridge(tol=1e-12)), X, y)
        assert_allclose(lw.cv_scores(make_pipeline(step, lw.Ridge()), X, list(y)).r2, expected)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_named_columns_with_weights_and_gaps(on, rng, library):
    x, town, weights = rng.normal(size=50), ["Bath", "York"] * 25, rng.uniform(1, 2, 50)
    y = x + rng.normal(size=50)
    x[:2], y[0], weights[1] = 1e6, np.nan, 0
    rows = pytest.importorskip(library).DataFrame({"x": x, "town": town, "y": y, "w": weights})
    columns = make_column_transformer((StandardScaler(), ["x"]), (OneHotEncoder(), ["town"]))
    pipeline = make_pipeline(columns, lw.Ridge(9, backend=on.name))
    found = lw.cv_scores(pipeline, rows, "y", "w", cv=3, missing="drop")
    expected = []
    for train, test in ((a + 2, b + 2) for a, b in KFold(3).split(y[2:])):
        X = columns.fit(
            pytest.importorskip(library).DataFrame({"x": x[train], "town": np.array(town)[train]})
        ).transform(rows[["x", "town"]])
        model = sk.Ridge(9).fit(X[train], y[train], weights[train])
        expected.append(model.score(X[test], y[test], weights[test]))
    assert_allclose(found.r2, expected)
    assert pipeline[-1].missing == "raise"


def test_errors(rng):
    (X, y), pipeline = correlated(rng), make_pipeline(StandardScaler(), lw.Ridge())
    with pytest.raises(TypeError, match="X and y in memory"):
        lw.cv_scores(pipeline, [(X, y)])
    with pytest.raises(TypeError, match="no target="):
        lw.cv_scores(pipeline, X, target="y")
    with pytest.raises(TypeError, match="ends in one, not a StandardScaler"):
        lw.cv_scores(pipeline[:1], X, y)
    with pytest.raises(ValueError, match="X has 500 rows, but y has 499"):
        lw.cv_scores(pipeline, X, y[1:])
