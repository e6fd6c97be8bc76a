"""Numeric data frames."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import assert_fits, correlated

import leastwise as lw

pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def frame(request):
    return request.param


@pytest.fixture
def model(on):
    return lw.LinearRegression(backend=on.name)


def test_columns_are_matched_by_name(model, frame, rng):
    X, y = correlated(rng, n_features=3)
    table = frame(dict(zip("abcy", [*X.T, y], strict=True)))
    assert_fits(model.fit(table[["a", "b", "c"]], table["y"]), X, y)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    assert_allclose(model.predict(table[["c", "y", "a", "b"]]), model.predict(X), rtol=1e-13)
    assert_allclose(model.score(table[["b", "a", "c"]], table["y"]), model.score(X, y))
    with pytest.raises(ValueError, match="X lacks column 'b'"):
        model.predict(table[["a", "c", "y"]])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_mixed_numeric_columns(model, frame, rng):
    columns = {"n": rng.integers(0, 9, 50), "flag": rng.random(50) < 0.5, "x": rng.random(50, "f4")}
    y = rng.normal(size=50)
    assert_fits(model.fit(frame(columns), y), np.column_stack(list(columns.values())), y)


def test_each_column_keeps_its_own_precision(model, frame, rng):
    metres = rng.uniform(1, 2, 500)
    with pytest.warns(lw.RankWarning, match="columns 'metres' and 'feet'"):
        model.fit(frame({"metres": metres, "feet": np.float32(metres / 0.3048)}), metres)
    assert_allclose(model.coef_, [0.5, 0.5 * 0.3048], rtol=1e-6)


def test_missing_value_is_located_by_name(model, frame):
    with pytest.raises(ValueError, match="NaN, first in column 'b', row 1"):
        model.fit(frame({"a": [1, 2, 3], "b": [4, None, 5]}), [1, 2, 3])


@pytest.mark.parametrize("dtype", ["Int64", "Float32", "boolean"])
def test_nullable_columns(model, dtype):
    X = pd.DataFrame({"a": pd.array([1, 0, 1, None], dtype)})
    assert_allclose(model.fit(X[:3], [3, 1, 3]).coef_, [2], rtol=1e-6)
    with pytest.raises(ValueError, match="NaN, first in column 'a', row 3"):
        model.fit(X, [3, 1, 3, 0])


@pytest.mark.parametrize(
    "column",
    [["x", "y", "z"], pd.Categorical([98001, 98002, 98001]), pd.date_range("2020", periods=3)],
)
def test_other_columns_are_not_read_as_numbers(model, column):
    with pytest.raises(ValueError, match="must be numeric, but column 'b'"):
        model.fit(pd.DataFrame({"a": [1, 2, 4], "b": column}), [1, 2, 3])


def test_unnamed_frame_is_read_by_position(model, rng):
    X, y = correlated(rng)
    X = X.round().astype(int)
    assert_fits(model.fit(pd.DataFrame(X), pd.Series(y)), X, y)
    assert not hasattr(model, "feature_names_in_")


def test_misaligned_indexes_are_refused(model, rng):
    X, y = correlated(rng)
    X, y = pd.DataFrame(X), pd.Series(y)
    for call in (model.fit(X, y).score, model.fit):
        with pytest.raises(ValueError, match="indexes of X and y differ"):
            call(X.sort_values(0), y)
