"""Tables as people save them, and as they arrive in parts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import cross_val_score

import leastwise as lw

pd, pl, pa, dd = map(pytest.importorskip, ("pandas", "polars", "pyarrow", "dask.dataframe"))


@pytest.fixture
def sales(rng):
    rows = pd.DataFrame({"x": rng.normal(size=9000), "town": rng.choice(["Bath", "York"], 9000)})
    return rows.assign(y=3 * rows.x + (rows.town == "York") + rng.normal(size=9000))


@pytest.mark.parametrize("column", ["x", "y"])
def test_nulls_in_a_long_arrow_table(on, sales, column):
    sales.loc[5, column] = None
    model = lw.LinearRegression(missing="drop", backend=on.name).fit(pa.table(sales), "y")
    assert_allclose(model.coef_, lw.LinearRegression().fit(sales.dropna(), "y").coef_)


def test_an_index_that_pandas_saved_is_no_feature(sales, tmp_path):
    sales = sales.sort_values("y").reset_index(drop=True).sample(frac=0.5, random_state=0)
    sales.to_parquet(path := tmp_path / "sales.parquet")
    expected = lw.LinearRegression().fit(sales, "y").coef_
    for rows in (pl.scan_parquet(path), pl.read_parquet(path), pa.table(sales)):
        assert_allclose(lw.LinearRegression().fit(rows, "y").coef_, expected)


def test_different_targets_are_not_pooled(sales):
    other, model = sales.rename(columns={"y": "cost"}), lw.Ridge().fit(sales, "y")
    for call in (
        lambda: lw.digest(sales, "y") + lw.digest(other, "cost"),
        lambda: model.partial_fit(other, "cost"),
        lambda: model.score_digest(lw.digest(other, "cost")),
    ):
        with pytest.raises(ValueError, match=r"The target is '\w+' in some rows"):
            call()


def test_spelling_is_checked_across_parts(sales):
    sales.loc[4500:, "town"] = sales.town.str.lower()
    with pytest.raises(ValueError, match="has both 'Bath' and 'bath'"):
        lw.Ridge().fit(dd.from_pandas(sales, npartitions=2), "y")
    with pytest.raises(ValueError, match="has both 'Bath' and 'bath'"):
        lw.digest(sales[:4500], "y") + lw.digest(sales[4500:], "y")


def test_a_short_part_does_not_make_a_category_an_identifier(sales):
    sales = sales[:1030].assign(town=[f"t{i % 100}" for i in range(1030)])
    expected, batches = lw.Ridge().fit(sales, "y").coef_, [sales[:50], sales[50:]]
    for model in (
        lw.Ridge().fit(dd.from_pandas(sales, chunksize=500), "y"),
        lw.Ridge().fit_batches(batches, target="y"),
        lw.Ridge().partial_fit(batches[0], "y").partial_fit(batches[1], "y"),
    ):
        assert_allclose(model.coef_, expected, atol=1e-12)
    with pytest.raises(ValueError, match="nearly every value differs"):
        lw.Ridge().fit_batches([sales[:10], sales[10:99]], target="y")


@pytest.mark.parametrize("form", ["%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%d%b%Y"])
def test_dates_with_named_months_are_no_category(sales, form):
    days = pd.Series(pd.date_range("2020-01-01", periods=90).repeat(100)).dt.strftime(form)
    with pytest.raises(ValueError, match="looks like dates"):
        lw.Ridge().fit(sales.assign(town=days), "y")


def test_a_column_that_starts_empty_is_explained(sales):
    batches = [sales[:50].assign(town=np.nan), sales[50:]]
    with pytest.raises(ValueError, match="first rows had numbers there, or only missing"):
        lw.Ridge(missing="drop").fit_batches(batches, target="y")


def test_predictions_of_shuffled_partitions_need_a_fixed_order(sales):
    model, shuffled = lw.Ridge().fit(sales, "y"), dd.from_pandas(sales, npartitions=4).shuffle("x")
    with pytest.raises(ValueError, match=r"X.persist\(\)"):
        model.predict(shuffled)
    kept = shuffled.persist()
    assert_allclose(model.predict(kept).compute(), model.predict(kept.compute()))


def test_selectors_refuse_a_model_with_effects(sales):
    selector = SelectFromModel(lw.LinearRegression(absorb="town"))
    with pytest.raises(ValueError, match="feature_importances_"):
        selector.fit(sales[["town", "x"]], sales.y).get_support()


def test_an_unseen_effect_is_average_without_an_intercept_too(sales):
    model = lw.LinearRegression(absorb="town", fit_intercept=False).fit(sales, "y")
    with pytest.warns(lw.UnseenLevelWarning):
        assert_allclose(model.predict({"x": sales.x.mean(), "town": "Ayr"}), sales.y.mean())


@pytest.mark.parametrize("columns", [["x", "z"], ["z", "town", "x"]])
def test_cv_scores_of_two_stages(sales, rng, columns):
    X, model = (
        sales.assign(z=sales.x + rng.normal(size=9000))[columns],
        lw.TwoStageLeastSquares("x", "z"),
    )
    assert_allclose(lw.cv_scores(model, X, sales.y).r2, cross_val_score(model, X, sales.y))
