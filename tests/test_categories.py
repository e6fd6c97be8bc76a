"""Categories: of any size, in any order, with levels that are empty, late or new."""

import numpy as np
import pytest
import sklearn.linear_model as sk
from numpy.testing import assert_allclose
from problems import ESTIMATORS, assert_same_model
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV

import leastwise as lw

pd = pytest.importorskip("pandas")
EXACT = [kind for kind in ESTIMATORS if kind is not lw.SGDRegressor]


@pytest.fixture
def sales(rng):
    town, kind = (
        rng.choice(list("abcde"), 600, p=[0.01, 0.3, 0.3, 0.2, 0.19]),
        rng.choice(["u", "v"], 600),
    )
    X = pd.DataFrame({"town": town, "area": rng.normal(90, 20, 600), "kind": kind})
    return X, 50.0 * (town == "a") + 5 * (kind == "v") + X.area.to_numpy() + rng.normal(size=600)


@pytest.mark.parametrize("kind", EXACT)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_predictions_do_not_depend_on_names_or_order(on, sales, kind, fit_intercept):
    X, y = sales
    renamed = X.replace({"town": {"a": "z"}, "kind": {"u": "w"}})
    declared = X.assign(town=pd.Categorical(X.town, ["none", *"edcba"]))
    model = kind(fit_intercept=fit_intercept, backend=on.name)
    first, *others = (model.fit(it, y).predict(it) for it in (X, renamed, declared))
    assert_allclose(others, [first] * 2, atol=1e-3 if kind is lw.GDRegressor else 1e-7)


def test_which_levels_have_coefficients(on, sales):
    X, y = sales
    X, weights = X.drop(columns="area"), (X.town != "a") * 1.0
    towns = [f"town={it}" for it in "bcde"]
    for model, names in (
        (lw.LinearRegression(), [*towns[1:], "kind=v"]),
        (lw.LinearRegression(fit_intercept=False), [*towns, "kind=v"]),
        (lw.Ridge(), [*towns, "kind=u", "kind=v"]),
    ):
        assert model.set_params(backend=on.name).fit(X, y, weights).coef_names_.tolist() == names
    summary = lw.LinearRegression().fit(X, y, weights).summary()
    assert "Reference levels: town=b, kind=u." in str(summary)
    assert np.isfinite(summary.stderr).all()


@pytest.mark.parametrize("route", ["factored", "iterated"])
def test_a_penalised_fit_is_that_of_every_dummy(on, tune, sales, route):
    if route == "iterated":
        tune(most_factored_levels=2)
    X, y = sales
    dummies = pd.get_dummies(X, dtype=float)
    for ours, theirs in ((lw.Ridge(3), sk.Ridge(3)), (lw.Lasso(0.1), sk.Lasso(0.1, tol=1e-14))):
        found = ours.set_params(backend=on.name).fit(X, y).predict(X)
        assert_allclose(found, theirs.fit(dummies, y).predict(dummies), atol=1e-7)


def test_very_many_levels(rng):
    codes, x = rng.integers(60_000, size=200_000), rng.normal(size=200_000)
    y = rng.normal(size=60_000)[codes] + 2 * x + rng.normal(size=200_000)
    X = pd.DataFrame({"x": x, "id": pd.Categorical(codes)})
    within = X.assign(y=y).groupby("id")[["x", "y"]].transform("mean").rsub(np.c_[x, y])
    model = lw.LinearRegression().fit(X, y)
    assert_allclose(model.coef_[0], within.x @ within.y / (within.x @ within.x), rtol=1e-8)
    assert_allclose(y - model.predict(X), within.y - model.coef_[0] * within.x, atol=1e-6)


@pytest.mark.parametrize("kind", [lw.LinearRegression, lw.Ridge, lw.Lasso])
def test_levels_may_come_in_any_batch(on, sales, kind):
    X, y = sales
    order = np.argsort(X.town.to_numpy())[::-1]
    batches = [(X.iloc[rows], y[rows]) for rows in np.array_split(order, 7)]
    expected, growing = kind().fit(X, y), kind(backend=on.name)
    for batch in batches:
        growing.partial_fit(*batch)
    digest = sum(lw.digest(*batch, backend=on.name) for batch in batches)
    for model in (growing, kind(backend=on.name).fit_batches(batches), kind().fit_digest(digest)):
        assert model.coef_names_.tolist() == expected.coef_names_.tolist()
        assert_same_model(model, expected, 1e-8)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_unseen_level_gets_the_average_effect(on, sales, rng, kind):
    X, y = sales
    weights = rng.uniform(size=len(y))
    model = kind(backend=on.name).fit(X, y, weights)
    expected = np.average(model.predict(X.assign(area=80, kind="u")), weights=weights)
    new = pd.DataFrame({"town": ["x", "b", "y", "x"], "area": 80, "kind": "u"})
    message = "'town' has the unseen levels 'x' and 'y' in 3 row"
    with pytest.warns(lw.UnseenLevelWarning, match=message) as caught:
        assert_allclose(model.predict(new)[[0, 2, 3]], expected)
    assert len(caught) == 1
    with pytest.warns(lw.UnseenLevelWarning):
        assert_allclose(model.predict({"town": "x", "area": 80, "kind": "u"}), [expected])


@pytest.mark.filterwarnings("ignore::leastwise.UnseenLevelWarning")
def test_a_level_in_one_fold_only(on, sales):
    X, y = sales
    X.loc[0, "town"] = "rare"
    search = GridSearchCV(lw.Ridge(backend=on.name), {"alpha": [1e9, 1]}, cv=3).fit(X, y)
    assert search.best_params_ == {"alpha": 1}
    assert_allclose(
        lw.cv_scores(lw.Ridge(backend=on.name), X, y, cv=3).r2.mean(), search.best_score_
    )


@pytest.mark.parametrize("model", [lw.LinearRegression(), lw.Lasso(0.1)], ids=repr)
def test_a_selector_picks_whole_columns(sales, model):
    X, y = sales
    X.insert(0, "constant", "same")
    selector = SelectFromModel(model, max_features=1).fit(X, y)
    assert selector.get_feature_names_out().tolist() == ["town"]


def test_names_that_print_alike_are_refused():
    for names in ([1, "1"], ["é", "e\u0301"]):
        with pytest.raises(ValueError, match="print alike"):
            lw.Ridge().fit(pd.DataFrame(np.eye(2), columns=names), [1, 2])


def test_flights_to_a_new_destination(flights):
    rows = flights[["dep_delay", "carrier", "dest", "arr_delay"]]
    train, test = rows[rows.dest != "LEX"], rows[rows.dest.isin(["LEX", "ORD"])]
    model = lw.LinearRegression(missing="drop").fit(train, "arr_delay")
    assert model.n_dropped_ == train.arr_delay.isna().sum()
    dummies = pd.get_dummies(complete := train.dropna(), drop_first=True, dtype=np.float32)
    A = np.c_[np.ones(len(dummies)), dummies.drop(columns="arr_delay")]
    expected = np.linalg.solve(A.T @ A, A.T @ complete.arr_delay)
    assert_allclose([model.intercept_, *model.coef_], expected, atol=1e-6)
    with pytest.warns(lw.UnseenLevelWarning, match="'LEX' in 1 row"):
        assert model.score(test, "arr_delay") > 0.8
