"""Ridge, the lasso, the elastic net and the positive constraint."""

import numpy as np
import pytest
import scipy.optimize
import sklearn.linear_model as sk
from exact import exact_ridge
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import assert_optimal, assert_same_model, conditioned, correlated
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import PolynomialFeatures

import leastwise as lw

TIGHT = {"tol": 1e-13, "max_iter": 10**6}
KINDS = [lw.Ridge, lw.Lasso, lw.ElasticNet]


def theirs(kind, **parameters):
    return getattr(sk, kind.__name__)(**parameters, **TIGHT)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_targets", [None, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(300, 6), (400, 40), (30, 90)])
def test_objectives_are_scikit_learns(on, rng, kind, n_targets, fit_intercept, shape):
    X, y = correlated(rng, *shape, n_targets)
    X, weights = X - 5, rng.uniform(0, 3, len(X))
    parameters = {"alpha": 30 if kind is lw.Ridge else 0.6, "fit_intercept": fit_intercept}
    ours = on.fit(X, y, weights, kind=kind, **parameters)
    expected = theirs(kind, **parameters).fit(X, y, weights)
    assert ours.coef_.shape == expected.coef_.shape
    assert_same_model(ours, expected, 1e-8)
    assert_array_equal(ours.coef_ == 0, expected.coef_ == 0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("alpha", [1e-4, 1e-2, 1])
def test_badly_scaled_and_strongly_correlated(on, rng, kind, alpha):
    X = 0.05 * rng.normal(size=(500, 12)) + rng.normal(size=(500, 1))
    y = X @ rng.normal(size=12) + 0.1 * rng.normal(size=500)
    X *= np.logspace(-3, 7, 12)
    expected = theirs(kind, alpha=alpha)
    if kind is lw.Ridge:
        expected = exact_ridge(X, y, alpha)[0]
    else:
        expected = expected.set_params(tol=1e-11).fit(X, y).coef_
    assert_allclose(on.fit(X, y, kind=kind, alpha=alpha).coef_, expected, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:The unpenalised columns:leastwise.RankWarning")
@given(
    seed=st.integers(0, 2**30),
    n_rows=st.integers(3, 60),
    n_features=st.integers(1, 45),
    log_condition=st.floats(0, 5),
    log_alpha=st.floats(-6, 0),
    l1_ratio=st.sampled_from([0, 0.3, 1]),
    flags=st.lists(st.booleans(), min_size=5, max_size=5),
)
def test_optimality_conditions_hold(
    on, seed, n_rows, n_features, log_condition, log_alpha, l1_ratio, flags
):
    rng = np.random.default_rng(seed)
    positive, standardize, fit_intercept, duplicate, vary = flags
    X, y = conditioned(rng, n_rows, n_features, log_condition, -1)
    X = (X + rng.normal(size=n_features)) * 10 ** rng.uniform(-2, 2, n_features)
    X[:, -1] = X[:, 0] if duplicate else X[:, -1]
    factors = np.r_[1, rng.choice([0, 0.5, 1, 1, 1, 3], n_features - 1)] if vary else None
    weights = rng.uniform(0.1, 2, n_rows)
    model = on.fit(
        X,
        y,
        weights,
        kind=lw.ElasticNet,
        alpha=10**log_alpha,
        l1_ratio=l1_ratio,
        positive=positive,
        standardize=standardize,
        fit_intercept=fit_intercept,
        penalty_factor=factors,
    )
    assert_optimal(model, X, y, weights)


@given(
    seed=st.integers(0, 2**30),
    n_rows=st.integers(4, 14),
    n_features=st.integers(1, 14),
    log_alpha=st.floats(-6, 6),
    spread=st.sampled_from([0, 2, 9]),
    fit_intercept=st.booleans(),
    free=st.booleans(),
)
def test_ridge_against_exact_arithmetic(
    on, seed, n_rows, n_features, log_alpha, spread, fit_intercept, free
):
    rng = np.random.default_rng(seed)
    X, y = correlated(rng, n_rows, n_features)
    X *= 10 ** rng.uniform(-spread, spread, n_features)
    weights, factors = (
        rng.uniform(0.1, 2, n_rows),
        np.r_[not free, rng.uniform(1, 2, n_features - 1)],
    )
    settings = {"alpha": 10**log_alpha, "penalty_factor": factors, "fit_intercept": fit_intercept}
    model = on.fit(X, y, weights, kind=lw.Ridge, **settings)
    coef, _ = exact_ridge(X, y, 10**log_alpha * factors, weights, fit_intercept)
    size = X.std(axis=0) / y.std()
    assert_allclose(model.coef_ * size, coef * size, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(200, 5), (20, 50)])
def test_standardize_is_right_in_any_units(on, rng, kind, shape):
    X, y = correlated(rng, *shape)
    expected = theirs(kind, alpha=0.3).fit(X / X.std(axis=0), y)
    for units in (np.ones(shape[1]), np.logspace(-200, 200, shape[1])):
        model = on.fit(X * units, y, kind=kind, alpha=0.3, standardize=True)
        assert_allclose(model.coef_ * units * X.std(axis=0), expected.coef_, atol=1e-8)
        assert_allclose(model.intercept_, expected.intercept_, atol=1e-7)


def test_penalty_factor_is_a_change_of_units(on, rng):
    X, y = correlated(rng)
    factors = np.array([0.5, 1, 2, 40])
    model = on.fit(X, y, kind=lw.Lasso, alpha=0.1, penalty_factor=factors)
    assert_allclose(model.coef_ * factors, theirs(lw.Lasso, alpha=0.1).fit(X / factors, y).coef_)


@pytest.mark.parametrize("kind", KINDS)
def test_zero_factor_leaves_a_feature_free(on, rng, kind):
    X, y = correlated(rng)
    model = on.fit(X, y, kind=kind, alpha=1e300, penalty_factor=[1, 0, 1, 1])
    assert_allclose(model.coef_, [0, np.polyfit(X[:, 1], y, 1)[0], 0, 0], atol=1e-12)


def test_penalty_factor_by_name(on, rng):
    pd = pytest.importorskip("pandas")
    X, y = correlated(rng, n_features=2)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(town=rng.choice(["P", "Q", "R"], len(X)))
    expected = lw.Ridge(50, penalty_factor=[1, 0, 3, 3, 7]).fit(frame, y)
    named = {"town=R": 7, "town": 3, "b": 0}
    for factors in (named, pd.Series(named)):
        model = lw.Ridge(50, penalty_factor=factors, backend=on.name).fit(frame, y)
        assert_same_model(model, expected)
    with pytest.raises(ValueError, match="names 'c', but X has no column"):
        lw.Ridge(penalty_factor={"c": 0}).fit(frame, y)


@pytest.mark.parametrize("n_features", [5, 40])
def test_positive_least_squares(on, rng, n_features):
    X, Y = correlated(rng, 200, n_features, n_targets=2)
    model = on.fit(X, Y, positive=True)
    for coef, y in zip(model.coef_, Y.T, strict=True):
        expected = scipy.optimize.nnls(X - X.mean(axis=0), y - y.mean())[0]
        assert_allclose(coef, expected, atol=1e-11)
        assert_array_equal(coef == 0, expected == 0)
    assert model.rank_ == n_features


def test_positive_keeps_the_accuracy_of_a_free_fit(on):
    x = np.arange(21.0)
    X = np.c_[x[:, None] ** np.arange(1, 6), np.cos(x)]
    y = 1 + X[:, :5].sum(axis=1) - 1e-3 * X[:, 5]
    coef, _ = exact_ridge(X[:, :5], y, 0)
    assert_allclose(on.fit(X, y, positive=True).coef_, [*coef, 0], rtol=1e-9)


def test_positive_ridge(on, rng):
    X, y = correlated(rng, 200, 8)
    stacked = np.vstack([X - X.mean(axis=0), 5 * np.eye(8)])
    expected = scipy.optimize.nnls(stacked, np.r_[y - y.mean(), np.zeros(8)])[0]
    assert 0 in expected
    assert_allclose(on.fit(X, y, kind=lw.Ridge, alpha=25, positive=True).coef_, expected)


def test_an_alpha_for_each_target(on, rng):
    X, y = correlated(rng, n_targets=3)
    alpha = np.array([100, 0, 100])
    assert_same_model(on.fit(X, y, kind=lw.Ridge, alpha=alpha), sk.Ridge(alpha).fit(X, y))


@pytest.mark.parametrize("kind", KINDS)
def test_no_penalty_is_least_squares(on, rng, kind):
    X, y = correlated(rng)
    X = np.c_[X, 10 * X[:, 0]]
    with pytest.warns(lw.RankWarning):
        assert_same_model(on.fit(X, y, kind=kind, alpha=0), on.fit(X, y))


@pytest.mark.parametrize("kind", KINDS)
def test_streams_and_digests_give_the_same_fit(on, rng, kind):
    X, y = correlated(rng)
    expected = theirs(kind, alpha=0.2).fit(X, y)
    batches = [(on.put(X[i : i + 70]), on.put(y[i : i + 70])) for i in range(0, 500, 70)]
    assert_same_model(kind(0.2).fit_batches(batches), expected, 1e-8)
    assert_same_model(kind(0.2, backend=on.name).fit_digest(lw.digest(X, y)), expected, 1e-8)
    model = kind(0.2)
    for batch in batches:
        model.partial_fit(*batch)
    assert_same_model(model, expected, 1e-8)


@pytest.mark.parametrize("kind", [lw.Lasso, lw.ElasticNet])
@pytest.mark.parametrize("alpha", [1, 1e3, 1e6])
def test_real_data_in_its_own_units(on, raw, kind, alpha):
    X, y = raw.arrays()
    assert_optimal(on.fit(X, y, kind=kind, alpha=alpha), X, y)


@pytest.mark.parametrize("rows", [slice(None), slice(30)])
def test_stopping_short_states_the_excess_loss(on, rows):
    X, y = load_diabetes(return_X_y=True)
    X = PolynomialFeatures(3).fit_transform(X)
    with pytest.warns(ConvergenceWarning, match="after 1 steps, with an excess loss of up to"):
        model = on.fit(X[rows], y[rows], kind=lw.Lasso, alpha=1e-5, max_iter=1)
    assert model.n_iter_ == 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lw.Ridge(-1), "alpha must be"),
        (lw.Ridge("big"), "alpha must be"),
        (lw.Ridge([1, 2]), "alpha has 2 values, but y has 1"),
        (lw.Lasso(np.nan), "alpha must be"),
        (lw.ElasticNet(l1_ratio=2), "l1_ratio must be"),
        (lw.Lasso(penalty_factor=[1, 1]), "has 2 values, but the model has 4"),
        (lw.Lasso(penalty_factor=[1, 1, -1, 1]), "penalty_factor must be"),
        (lw.Lasso(positive="yes"), "positive must be True or False"),
    ],
)
def test_bad_parameters(rng, model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(*correlated(rng))
