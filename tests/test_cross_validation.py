"""`RidgeCV`, `LassoCV`, `ElasticNetCV` and `cv_scores`."""

import numpy as np
import pytest
import sklearn.linear_model as sk
from exact import exact_ridge
from numpy.testing import assert_allclose
from problems import (
    assert_same_model,
    consecutive_folds,
    correlated,
    record_fold_sizes,
    split_with_category,
)
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import leastwise as lw
from leastwise._data import Table

TIGHT = {"tol": 1e-12, "max_iter": 10**6}
ALPHAS = [3, 1, 0.3, 0.1, 0.03]
KINDS = [lw.RidgeCV, lw.LassoCV, lw.ElasticNetCV]
SPLITTERS = [
    4,
    ms.KFold(3, shuffle=True, random_state=0),
    ms.TimeSeriesSplit(3, max_train_size=40, gap=5),
    ms.ShuffleSplit(3, test_size=0.2, train_size=0.5, random_state=0),
    ms.RepeatedKFold(n_splits=3, n_repeats=7, random_state=0),
    [(np.arange(100) // 2, np.arange(60, 90)), (np.arange(70, 150), np.arange(150) < 9)],
]


def noisy(rng, *shape, **options):
    X, y = correlated(rng, *shape, **options)
    return X, y + 4 * rng.normal(size=y.shape)


def fold_errors(model, X, y, splits, weights=None):
    """The slow way: each fold's weighted mean squared error."""
    weights = np.ones(len(X)) if weights is None else weights
    name = "sample_weight" if hasattr(model, "alpha") else f"{model.steps[-1][0]}__sample_weight"
    errors = []
    for train, test in splits:
        fitted = clone(model).fit(X[train], y[train], **{name: weights[train]})
        squares = (fitted.predict(X[test]) - y[test]) ** 2
        errors.append(np.average(squares, axis=0, weights=weights[test]).mean())
    return errors


@pytest.mark.parametrize("shape", [(150, 5), (400, 30), (30, 70)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_lasso_cv_is_scikit_learns(on, rng, shape, fit_intercept):
    X, y = noisy(rng, *shape)
    X, weights = X - 5, rng.uniform(0.1, 2, len(X))
    settings = {"alphas": 12, "eps": 0.01, "cv": 3, "fit_intercept": fit_intercept}
    ours = on.fit(X, y, weights, kind=lw.LassoCV, **settings)
    assert_allclose(ours.alphas_[:12], sk.LassoCV(**settings).fit(X, y, weights).alphas_)
    expected = sk.LassoCV(**settings | TIGHT | {"alphas": ours.alphas_}).fit(X, y, weights)
    assert_allclose(ours.mse_path_, expected.mse_path_, rtol=1e-6, strict=True)
    assert ours.alpha_ == expected.alpha_
    assert_same_model(ours, expected, 1e-7)
    single = sk.Lasso(ours.alphas_[5], fit_intercept=fit_intercept, **TIGHT).fit(X, y, weights)
    assert_allclose(ours.coef_path_[:, 5], single.coef_, atol=1e-7)
    assert not ours.coef_path_[:, 0].any()
    assert ours.coef_path_[:, 1].any()


@pytest.mark.parametrize("positive", [True, False])
def test_elastic_net_cv_is_scikit_learns(on, rng, positive):
    X, y = noisy(rng, 80, 12)
    settings = {"l1_ratio": [0.1, 0.7, 1], "alphas": ALPHAS, "positive": positive}
    ours, expected = (
        on.fit(X, y, kind=lw.ElasticNetCV, **settings),
        sk.ElasticNetCV(**settings | TIGHT),
    )
    expected.fit(X, y)
    assert_allclose(ours.mse_path_, expected.mse_path_, rtol=1e-6, strict=True)
    assert (ours.alpha_, ours.l1_ratio_) == (expected.alpha_, expected.l1_ratio_)
    assert_same_model(ours, expected, 1e-7)
    own = on.fit(X, y, kind=lw.ElasticNetCV, l1_ratio=[0, 0.5], alphas=5)
    assert own.alphas_.shape == own.mse_path_.shape[:2]


@pytest.mark.parametrize("shape", [(150, 5), (400, 30), (31, 30), (30, 70)])
@pytest.mark.parametrize("n_targets", [None, 3])
@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_ridge_cv_is_scikit_learns(on, rng, shape, n_targets, cv, fit_intercept):
    X, y = noisy(rng, *shape, n_targets=n_targets)
    settings = {"alphas": np.logspace(-2, 4, 9), "cv": cv, "fit_intercept": fit_intercept}
    ours, expected = on.fit(X, y, kind=lw.RidgeCV, **settings), sk.RidgeCV(**settings).fit(X, y)
    assert ours.alpha_ == expected.alpha_
    assert_allclose(ours.best_score_, expected.best_score_, rtol=1e-7)
    assert_same_model(ours, expected, 1e-8)
    single = sk.Ridge(ours.alphas_[2], fit_intercept=fit_intercept).fit(X, y)
    assert_allclose(ours.coef_path_[..., 2], single.coef_, atol=1e-9)


@pytest.mark.parametrize("shape", [(14, 4), (7, 6), (6, 9)])
@pytest.mark.parametrize("spread", [0, 8])
def test_leave_one_out_against_exact_refits(on, rng, shape, spread):
    X, y = noisy(rng, *shape)
    X *= np.logspace(-spread, spread, shape[1])
    weights, factors = np.r_[0, rng.uniform(0.1, 2, len(X) - 1)], np.r_[0, np.ones(shape[1] - 1)]
    alphas = [1e14, 1e3, 1, 1e-12]
    model = on.fit(X, y, weights, kind=lw.RidgeCV, alphas=alphas, penalty_factor=factors)
    for alpha, found in zip(alphas, model.mse_path_[:, 0], strict=True):
        errors = []
        for row, others in enumerate(1 - np.eye(len(X))):
            coef, intercept = exact_ridge(X, y, alpha * factors, weights * others)
            errors.append((X[row] @ coef + intercept - y[row]) ** 2)
        assert_allclose(found, np.average(errors, weights=weights), rtol=1e-6)


@pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
@pytest.mark.parametrize("n_features", [3, 25])
def test_any_splitter(on, rng, cv, n_features):
    X, y = noisy(rng, 150, n_features)
    weights, splits = rng.uniform(0.1, 2, 150), list(ms.check_cv(cv).split(X))
    for kind, single in ((lw.RidgeCV, sk.Ridge()), (lw.LassoCV, sk.Lasso(**TIGHT))):
        model = on.fit(X, y, weights, kind=kind, alphas=[0.5], cv=cv)
        expected = fold_errors(single.set_params(alpha=0.5), X, y, splits, weights)
        assert_allclose(model.mse_path_[0], expected, rtol=1e-6)
        assert_same_model(model, single.fit(X, y, weights), 1e-8)


def test_groups(on, rng):
    X, y = noisy(rng, 150)
    groups, cv = rng.choice(list("abcdef"), 150), ms.GroupKFold(3)
    model = lw.RidgeCV([2], cv=cv).fit(on.put(X), on.put(y), groups=groups)
    expected = fold_errors(sk.Ridge(2), X, y, cv.split(X, y, groups))
    assert_allclose(model.mse_path_[0], expected)
    assert_allclose(lw.cv_scores(lw.Ridge(2), X, y, cv=cv, groups=groups).mse, expected)


@pytest.mark.parametrize(("kind", "single"), [(lw.RidgeCV, sk.Ridge), (lw.LassoCV, sk.Lasso)])
def test_standardising_uses_the_training_folds_alone(on, rng, kind, single):
    X, y = noisy(rng, 90)
    X[:30] *= [1, 9, 1, 0.1]
    model = on.fit(X, y, kind=kind, alphas=[0.9], cv=3, standardize=True)
    pipeline = make_pipeline(StandardScaler(), single(0.9, **TIGHT))
    assert_allclose(model.mse_path_[0], fold_errors(pipeline, X, y, ms.KFold(3).split(X)), 1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_column_that_varies_in_one_fold_alone(on, rng, kind):
    X, y = noisy(rng, 300, 26)
    X[:, 0] = np.r_[rng.normal(size=100), np.full(200, 0.1)]
    single = getattr(sk, kind.__name__[:-2])(1e-3, **TIGHT)
    model = on.fit(X, y, kind=kind, alphas=[1e-3], cv=3)
    assert_allclose(model.mse_path_[0], fold_errors(single, X, y, ms.KFold(3).split(X)), 1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_rows_of_weight_zero_are_as_if_absent(on, rng, kind):
    X, y = noisy(rng, 200)
    weights = rng.uniform(size=200) * (np.arange(200) % 90 > 40)
    kept = weights > 0
    ours = on.fit(X, np.where(kept, y, 1e9), weights, kind=kind)
    assert_allclose(ours.mse_path_, on.fit(X[kept], y[kept], weights[kept], kind=kind).mse_path_)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [7, 30_000])
def test_a_streams_folds_are_consecutive_runs(on, rng, monkeypatch, kind, size):
    X, y = noisy(rng, 3 * size + 120, 10)
    weights = rng.uniform(size=len(X)) * (rng.uniform(size=len(X)) > 0.1 * (size == 7))
    parts = (slice(start, start + size) for start in range(0, len(X), size))
    sizes = record_fold_sizes(monkeypatch)
    model = kind(alphas=ALPHAS).fit_batches([on.put(a[s]) for a in (X, y, weights)] for s in parts)
    X, y, weights = (a[weights > 0] for a in (X, y, weights))
    expected = kind(alphas=ALPHAS, cv=consecutive_folds(sizes)).fit(X, y, weights)
    assert_allclose(model.mse_path_, expected.mse_path_)
    assert_same_model(model, expected)


@pytest.mark.parametrize("kind", KINDS)
def test_digests_as_folds(on, rng, kind):
    X, y = noisy(rng, 90)
    digests = [lw.digest(X[i : i + 30], y[i : i + 30]) for i in (0, 30, 60)]
    model = kind(backend=on.name).fit_digest(digests)
    assert_allclose(model.mse_path_, kind(cv=3).fit(X, y).mse_path_)
    with pytest.raises(TypeError, match="a list of at least two digests"):
        model.fit_digest(digests[0])


@pytest.mark.parametrize("cv", [5, ms.KFold(shuffle=True, random_state=0)])
def test_the_rows_are_read_once(rng, monkeypatch, cv):
    X, y = noisy(rng, 40_000, 10)
    counts, block = [], Table.parts

    def counting(table, rows, backend):
        counts.append(len(range(table.n_rows)[rows]) * (table.label == "X"))
        return block(table, rows, backend)

    monkeypatch.setattr(Table, "parts", counting)
    lw.LassoCV(cv=cv).fit(X, y)
    assert sum(counts) == len(X)


@pytest.mark.parametrize("kind", KINDS)
def test_grid_grows_on_real_data(on, raw, kind):
    X, X_test, y, y_test, r2 = split_with_category(raw)
    assert kind(backend=on.name).fit(X, y).score(X_test, y_test) == pytest.approx(r2, abs=0.005)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("units", [[1e9, 1, 1], [1, 1e-7, 1e-7], [1e-9, 1e-9, 1e-9]])
def test_grid_reaches_features_in_small_units(on, rng, kind, units):
    X = rng.normal(size=(200, 3))
    y = X[:, 1] + X[:, 2] + 0.1 * rng.normal(size=200)
    model = on.fit(X * units, y, kind=kind, **({} if kind is lw.RidgeCV else {"alphas": 10}))
    assert on.score(model, X * units, y) > 0.99


def test_ridge_grid_grows_upwards(on, rng):
    X, y = noisy(rng, 40, 30)
    model = on.fit(1e6 * X, y, kind=lw.RidgeCV)
    assert model.alphas_[-1] < model.alpha_ < model.alphas_[0]
    assert_allclose(model.alpha_, 1e12 * sk.RidgeCV(np.logspace(-3, 5, 9)).fit(X, y).alpha_)


def test_a_given_grid_stays_as_it_is(on):
    model = on.fit(*load_diabetes(return_X_y=True), kind=lw.LassoCV, alphas=[0.5, 2, 1])
    assert (model.alphas_.tolist(), model.alpha_) == ([2, 1, 0.5], 0.5)


def test_grid_starts_where_the_free_features_leave_off(on, rng):
    X, y = noisy(rng)
    path = on.fit(X, y, kind=lw.LassoCV, penalty_factor=[0, 1, 2, 1]).coef_path_
    assert [np.count_nonzero(path[:, step]) for step in (0, 1)] == [1, 2]


@pytest.mark.parametrize("shape", [(60, 8), (20, 50)])
@pytest.mark.parametrize("cv", [None, 4])
def test_alpha_per_target(on, rng, shape, cv):
    X, Y = correlated(rng, *shape, n_targets=3)
    Y += [0, 5, 500] * rng.normal(size=Y.shape)
    settings = {"alphas": np.logspace(-2, 5, 8), "cv": cv}
    model = on.fit(X, Y, kind=lw.RidgeCV, alpha_per_target=True, **settings)
    assert len(set(model.alpha_)) > 1
    assert model.mse_path_.shape == (3, 8, cv or 1)
    for target, y in enumerate(Y.T):
        expected = sk.RidgeCV(**settings).fit(X, y)
        assert model.alpha_[target] == expected.alpha_
        assert_allclose(model.best_score_[target], expected.best_score_)
        assert_allclose(model.coef_[target], expected.coef_, atol=1e-9)


def test_lasso_cv_shares_an_alpha_between_targets(on, rng):
    X, Y = noisy(rng, 100, n_targets=2)
    model = on.fit(X, Y, kind=lw.LassoCV, alphas=ALPHAS)
    each = [sk.LassoCV(alphas=ALPHAS, **TIGHT).fit(X, y).mse_path_ for y in Y.T]
    assert_allclose(model.mse_path_, np.mean(each, axis=0), rtol=1e-6)
    assert_same_model(model, sk.Lasso(model.alpha_, **TIGHT).fit(X, Y), 1e-8)


@pytest.mark.parametrize("cv", [3, ms.TimeSeriesSplit(3)])
@pytest.mark.parametrize(
    "model",
    [
        lw.LinearRegression(),
        lw.GDRegressor(),
        lw.SGDRegressor(random_state=0, tol=0, max_iter=2),
        lw.Lasso(0.1),
        lw.RidgeCV(),
        lw.LassoCV(5, cv=ms.TimeSeriesSplit(2)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_cv_scores_are_those_of_refitting(on, rng, model, cv):
    X, y = noisy(rng, 120, n_targets=2)
    scores = lw.cv_scores(model, on.put(X), on.put(y), cv=cv)
    expected = ms.cross_validate(model, X, y, cv=cv, scoring=["r2", "neg_mean_squared_error"])
    assert_allclose(scores.r2, expected["test_r2"], atol=1e-6)
    assert_allclose(scores.mse, -expected["test_neg_mean_squared_error"], rtol=1e-6)
    assert not hasattr(model, "coef_")


def test_cv_scores_of_a_stream(on, rng, monkeypatch):
    X, y = noisy(rng, 100)
    batches = [(on.put(X[i : i + 25]), on.put(y[i : i + 25])) for i in range(0, 100, 25)]
    sizes = record_fold_sizes(monkeypatch)
    found = lw.cv_scores(lw.Ridge(), iter(batches), cv=3).r2
    assert_allclose(found, ms.cross_val_score(sk.Ridge(), X, y, cv=consecutive_folds(sizes)))
    with pytest.raises(TypeError, match="needs them in memory"):
        lw.cv_scores(lw.SGDRegressor(), batches)


@pytest.mark.parametrize("cv", [5, ms.KFold(shuffle=True, random_state=0)])
def test_a_fault_is_named_by_its_true_row(on, rng, cv):
    X, y = noisy(rng)
    X[432, 1] = np.nan
    with pytest.raises(ValueError, match="NaN, first in column 1, row 432"):
        on.fit(X, y, kind=lw.LassoCV, cv=cv)
    with pytest.raises(ValueError, match=r"batch 0 .* column 1, row 432"):
        lw.LassoCV().fit_batches([(on.put(X), on.put(y))])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: lw.LassoCV(cv=1).fit(X, y), "at least 2 folds"),
        (lambda X, y: lw.LassoCV().fit(X[:3], y[:3]), "cv=5 needs as many rows"),
        (lambda X, y: lw.LassoCV(eps=2).fit(X, y), "eps must be between"),
        (lambda X, y: lw.RidgeCV([-1, 1]).fit(X, y), "finite numbers of at least 0"),
        (lambda X, y: lw.RidgeCV([]).fit(X, y), "alphas must be one or more"),
        (lambda X, y: lw.RidgeCV().fit(X, y, groups=y), "a splitter that uses them"),
        (lambda X, y: lw.RidgeCV(cv=[([0], [999])]).fit(X, y), "rows that X does not have"),
        (lambda X, y: lw.RidgeCV(cv=ms.KFold()).fit_batches([(X, y)]), "read once"),
        (lambda X, y: lw.cv_scores(sk.Ridge(), X, y), "one of leastwise's estimators"),
    ],
)
def test_bad_arguments(rng, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(*noisy(rng))
