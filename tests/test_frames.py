"""Data frames: numbers, names and categories."""

import datetime
import tracemalloc
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose
from optional import optional
from problems import assert_fits, correlated, split_with_category

import leastwise as lw

pd, pl, pa = map(optional, ["pandas", "polars", "pyarrow"])


def in_chunks(columns):
    table = pa.table(columns)
    return pa.Table.from_batches(table.to_batches(max_chunksize=len(table) // 7 + 1))


LIBRARIES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
    "record batch": pa.record_batch,
    "pyarrow in chunks": in_chunks,
    "polars in chunks": lambda columns: pl.from_arrow(in_chunks(columns), rechunk=False),
}


@pytest.fixture(params=LIBRARIES.values(), ids=LIBRARIES)
def frame(request):
    return request.param


@pytest.fixture
def model(on):
    return lw.LinearRegression(backend=on.name)


def test_columns_are_matched_by_name(model, frame, rng):
    X, y = correlated(rng, 9000, 3)
    columns = dict(zip("abcy", [*X.T, y], strict=True))

    def table(names):
        return frame({name: columns[name] for name in names})

    assert_fits(model.fit(table("abc"), table("y")["y"]), X, y)
    assert model.feature_names_in_.tolist() == model.coef_names_.tolist() == ["a", "b", "c"]
    assert_allclose(model.predict(table("cyab")), model.predict(X), atol=1e-13)
    assert_allclose(model.score(table("bac"), table("y")), model.score(X, y))
    with pytest.raises(ValueError, match="X lacks column 'b'"):
        model.predict(table("acy"))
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


def test_decimals(model, frame):
    model.fit(frame({"price": [Decimal("1.25"), Decimal("2.50"), Decimal("4.00")]}), [5, 10, 16])
    assert_allclose(model.coef_, [4])


def test_float32_frame_gives_float32(model, frame, rng):
    X, y = correlated(rng, 9000, 2, dtype=np.float32)
    table = frame({"a": X[:, 0], "b": X[:, 1]})
    assert_fits(model.fit(table, y), X, y, tol=1e-4)
    assert model.predict(table).dtype == np.float32


@pytest.fixture
def towns(rng):
    """Columns, y, and the matrix that they stand for."""
    town, x = rng.choice(["York", "Bath", "Leeds"], 6000), rng.normal(size=6000)
    X = np.c_[town == "Leeds", town == "York", x]
    return {"town": town.tolist(), "x": x}, X @ [2, 5, 1] + rng.normal(size=6000), X


def test_text_is_one_hot_encoded(model, frame, towns):
    columns, y, X = towns
    assert_fits(model.fit(frame(columns), y), X, y)
    assert model.coef_names_.tolist() == ["town=Leeds", "town=York", "x"]
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (2, ["town", "x"])
    predictions = model.predict(frame({"x": [0.0, 0], "town": ["York", "York"]}))
    assert_allclose(predictions, model.intercept_ + model.coef_[1])
    with pytest.warns(lw.UnseenLevelWarning, match="'town' has the unseen level 'Hull' in 1 row"):
        predictions = model.predict(frame({"x": [0.0, 0], "town": ["York", "Hull"]}))
    assert_allclose(predictions[1], model.intercept_ + X[:, :2].mean(axis=0) @ model.coef_[:2])
    with pytest.raises(ValueError, match="must be a frame"):
        model.predict(X)


def test_sgd_encodes_too(on, frame, towns):
    columns, y, X = towns
    model = lw.SGDRegressor(backend=on.name, random_state=0).fit(frame(columns), y)
    assert_fits(model, X, y, tol=0.03)


DECLARED = {
    "pandas": lambda values, levels: pd.DataFrame({"c": pd.Categorical(values, levels)}),
    "polars": lambda values, levels: pl.DataFrame({"c": pl.Series(values, dtype=pl.Enum(levels))}),
    "pyarrow": lambda values, levels: pa.table(
        {"c": pa.DictionaryArray.from_arrays([levels.index(v) for v in values], levels)}
    ),
}


@pytest.mark.parametrize("declare", DECLARED.values(), ids=DECLARED)
def test_declared_categories_may_come_later(model, declare):
    levels = ["1", "2", "3"]
    model.partial_fit(declare(["1", "1", "2"], levels), [0, 2, 5])
    model.partial_fit(declare(["3"], ["3"]), [9])
    assert model.coef_names_.tolist() == ["c=2", "c=3"]
    assert_allclose([model.intercept_, *model.coef_], [1, 4, 8])


def test_polars_categorical_and_pandas_intervals(model):
    model.fit(pl.DataFrame({"c": pl.Series(list("bab"), dtype=pl.Categorical)}), [3, 1, 3])
    assert (model.coef_names_.tolist(), model.coef_.round(9).tolist()) == (["c=b"], [2])
    bands = pd.DataFrame({"age": pd.cut([5, 30, 40], [0, 18, 99])})
    assert_allclose(model.fit(bands, [1, 3, 5]).predict(bands), [1, 4, 4])
    assert model.coef_names_.tolist() == ["age=(18, 99]"]


def test_real_data_with_numbers_as_a_category(model, raw):
    X, X_test, y, y_test, r2 = split_with_category(raw)
    with pytest.warns(lw.RankWarning, match=raw.collinear[0]):
        model.fit(X, y)
    assert len(model.coef_) == X.shape[1] - 1 + X[raw.category].nunique() - 1
    assert_allclose(model.score(X_test, y_test), r2, rtol=1e-10)
    assert model.score(raw.X.loc[X_test.index], y_test) == model.score(X_test, y_test)


BAD_COLUMNS = {
    "looks like numbers, such as '1,200'": ["1,200", "3.5", "n/a"] * 20,
    r"looks like numbers, such as '\$5'": ["$5", "7 %"] * 30,
    "looks like dates": ["2024-01-05", "5/1/2024", "20141013T000000"] * 20,
    "nearly every value differs.*identifier": [f"user{n}" for n in range(60)],
    "both 'York' and 'york '": ["York", "york ", "Bath"] * 20,
    "has blank values": ["York", ""] * 30,
    "missing value, first in row 2": ["York", "Bath", None] * 20,
    "of type (Date|Datetime)|not a number": [datetime.date(2024, 1, 5)] * 60,
    "of type Datetime.*days since": [datetime.datetime(2024, 1, 5)] * 60,
    r"looks like numbers.*the value '\?'": ["1", "2", "?"] * 20,
    r"both 'New York' and 'New\\xa0York'": ["New York", "New\xa0York"] * 30,
}


@pytest.mark.parametrize("message", BAD_COLUMNS)
def test_column_that_is_no_category_is_named(model, frame, message):
    values = BAD_COLUMNS[message]
    with pytest.raises(ValueError, match=f"Column 'b' of X .*({message})"):
        model.fit(frame({"a": np.arange(len(values)), "b": values}), np.arange(len(values)))


def test_text_where_numbers_are_needed(model, frame):
    with pytest.raises(ValueError, match="y must be numeric"):
        model.fit([[1], [2]], frame({"y": ["u", "v"]})["y"])
    with pytest.raises(ValueError, match="'a' of X must be numeric"):
        model.fit(frame({"a": [1, 2]}), [1, 2]).predict(frame({"a": ["u"]}))


def test_frame_is_not_copied_whole(frame, rng):
    """Memory that Polars and Arrow take is not traced, but ours is."""
    numbers = rng.integers(0, 30, 1_000_000)
    columns = {f"x{j}": rng.random(len(numbers)) for j in range(10)}
    table = frame(columns | {"n": numbers, "flag": numbers % 2 == 0})
    tracemalloc.start()
    try:
        model = lw.LinearRegression().fit(table, columns["x3"] + numbers)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 64e6
    assert_allclose(model.coef_, np.eye(12)[3] + np.eye(12)[10], atol=1e-10)


def test_columns_with_numbers_for_names_are_matched_too(model, rng):
    X, y = correlated(rng)
    assert_fits(model.fit(pd.DataFrame(X), pd.Series(y)), X, y)
    assert_allclose(model.predict(pd.DataFrame(X)[[3, 1, 0, 2]]), model.predict(X), atol=1e-13)


def test_targets_are_matched_by_name_only_if_that_can_matter(model, frame, rng):
    X, Y = correlated(rng, n_targets=2)
    both, swapped = frame({"p": Y[:, 0], "q": Y[:, 1]}), frame({"q": Y[:, 1], "p": Y[:, 0]})
    assert model.fit(X, both).score(X, swapped) == model.score(X, both) > 0.5
    assert lw.r2_score(both, swapped) == lw.r2_score(both, frame({"u": Y[:, 0], "v": Y[:, 1]})) == 1
    assert model.fit(X, frame({"p": Y[:, 0]})).score(X, frame({"other": Y[:, 0]})) > 0.5


def test_misaligned_indexes_are_refused(model, rng):
    X, y = correlated(rng)
    X, y = pd.DataFrame(X), pd.Series(y)
    for call in (model.fit(X, y).score, model.fit):
        with pytest.raises(ValueError, match="indexes of X and y differ"):
            call(X.sort_values(0), y)
