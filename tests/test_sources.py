"""Columns by name, lazy frames, arrays on disk, single rows, and what cannot be taken."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from optional import optional
from problems import assert_fits, assert_same_model, correlated

import leastwise as lw
from leastwise._data.sources import lazy

pd, pl, pa, ds = map(optional, ("pandas", "polars", "pyarrow", "pyarrow.dataset"))
duckdb, h5py, zarr = map(optional, ("duckdb", "h5py", "zarr"))

OPENERS = {
    "Polars": pl.scan_parquet,
    "PyArrow": ds.dataset,
    "DuckDB": lambda folder: duckdb.connect().read_parquet(f"{folder}/*"),
}


@pytest.fixture
def table(rng):
    town, x = np.sort(rng.choice(["Bath", "Leeds", "York"], 5000)), rng.normal(size=5000)
    y = 2 * x + (town == "York") + rng.normal(size=5000)
    return pd.DataFrame({"x": x, "town": town, "price": y, "w": rng.uniform(size=5000)})


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_columns_by_name(on, table, convert):
    frame, plain = convert(table), (table[["x", "town"]], table.price, table.w)
    model = lw.LinearRegression(backend=on.name).fit(frame, "price", sample_weight="w")
    assert_same_model(model, expected := lw.LinearRegression().fit(*plain))
    assert_allclose(model.score(frame, "price", "w"), expected.score(*plain))
    assert_allclose(
        model.influence(frame, "price", "w").leverage, expected.influence(*plain).leverage
    )
    assert_allclose(
        lw.cv_scores(lw.Ridge(), frame, "price", "w").r2, lw.cv_scores(lw.Ridge(), *plain).r2
    )
    assert lw.Ridge().fit(frame, ["price", "w"]).coef_.shape == (2, 4)
    with pytest.raises(ValueError, match="lacks column 'cost'"):
        model.fit(frame, "cost")


@pytest.mark.parametrize("opener", OPENERS.values(), ids=OPENERS)
def test_lazy_sources(on, table, tmp_path, monkeypatch, opener):
    monkeypatch.setattr(lazy, "_BATCH_VALUES", 0)
    for number in range(2):
        table[2500 * number :][:2500].to_parquet(tmp_path / f"{number}.parquet", index=False)
    source, expected = opener(tmp_path), lw.LinearRegression().fit(table, "price", "w")
    model = lw.LinearRegression(backend=on.name).fit(source, "price", "w")
    assert_same_model(model, expected)
    assert_allclose(model.score(source, "price"), expected.score(table, "price"))
    assert_allclose(model.predict(source), expected.predict(table), atol=1e-12)
    found, wanted = (
        it.summary(rows, "price", "w", cov="HC1")
        for it, rows in ((model, source), (expected, table))
    )
    assert_allclose(found.stderr, wanted.stderr)
    with pytest.raises(TypeError, match="must name its columns"):
        model.fit(source, table.price)


@pytest.mark.parametrize("library", ["h5py", "zarr"])
def test_arrays_on_disk_are_read_by_slices(on, rng, tmp_path, monkeypatch, library):
    X, y = correlated(rng, 9000)
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        if library == "h5py":
            stored = file.create_dataset("X", data=X)
        else:
            stored = zarr.create_array({}, data=X, chunks=(1000, 4))
        monkeypatch.delattr(type(stored), "__array__")
        model = lw.LinearRegression(backend=on.name).fit(stored, y)
        assert_fits(model, X, y)
        assert_allclose(model.predict(stored), model.predict(X))


def test_sparse_columns_of_pandas(table):
    dense, sparse = (pd.get_dummies(table, sparse=it, drop_first=True) for it in (False, True))
    assert_same_model(lw.Ridge().fit(sparse, "price"), lw.Ridge().fit(dense, "price"))


@pytest.mark.parametrize("kind", [lw.LinearRegression, lw.Ridge])
def test_one_row_as_a_mapping(table, kind):
    model = kind().fit(table, ["price", "w"])
    for number in (0, 4999):
        assert_allclose(
            model.predict(table.iloc[number].to_dict()), model.predict(table[number:][:1])
        )
    for row, message in (
        ({"x": 1}, "lacks column 'town'"),
        ({"x": "1", "town": "York"}, "must be one number"),
        ({"x": [1, 2], "town": "York"}, "for several, pass a frame"),
        ({"x": None, "town": "York"}, "missing value in column 'x'"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            model.predict(row)


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, lambda it: pl.from_pandas(it).lazy()]
)
@pytest.mark.parametrize("kind", [lw.LinearRegression, lw.Ridge, lw.Lasso, lw.GDRegressor])
def test_a_model_with_no_features_fits_its_intercept(on, table, convert, kind):
    model = kind(backend=on.name).fit(convert(table[["price"]]), "price")
    assert_allclose(model.predict(table[:3]), [table.price.mean()] * 3, rtol=1e-6)
    if kind is lw.LinearRegression:
        assert_allclose(model.summary().stderr, [table.price.sem()])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("rows.parquet", "str here.*scan_parquet"),
        ({"a": [1, 2]}, "dict here.*DataFrame"),
        (iter([]), "list_iterator here.*fit_batches"),
        (object(), "object here. Pass an array"),
    ],
)
def test_what_cannot_be_taken_is_named(X, message):
    with pytest.raises(TypeError, match=message):
        lw.Ridge().fit(X, [1, 2])
