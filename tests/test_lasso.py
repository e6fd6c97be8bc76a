"""The lasso in any units, on wide and ill-conditioned data, and its choice of alpha."""

import numpy as np
import pytest
from exact import fractions, solve
from numpy.testing import assert_allclose
from problems import assert_optimal, correlated

import leastwise as lw


def sparse_truth(rng, n_rows, n_features):
    X = rng.normal(size=(n_rows, n_features))
    return X, X[:, :5] @ [3, -2, 1, 2, -1] + 0.1 * rng.normal(size=n_rows)


@pytest.mark.parametrize("unit", [1, 1e3, 1e7])
@pytest.mark.parametrize("n_features", [120, 400])
def test_optimality_is_relative_to_the_penalty(on, rng, unit, n_features):
    X, y = sparse_truth(rng, 40, n_features)
    model = on.fit(unit * X, unit * y, kind=lw.Lasso, alpha=0.01)
    assert np.count_nonzero(model.coef_) < 40
    # As the penalty vanishes, the answer tends to the exact fit of least l1 norm.
    assert_allclose(model.coef_, lw.Lasso(0.01 if unit == 1 else 1e-8).fit(X, y).coef_, atol=1e-5)
    assert_optimal(model, unit * X, unit * y)


def test_the_digits_are_those_of_least_squares_on_the_support(on, rng):
    x = rng.uniform(100, 200, 80)
    X, y = x[:, None] ** np.arange(1, 7), 1e3 * np.sin(0.08 * x) + rng.normal(size=80)
    coef = on.fit(X, y, kind=lw.Lasso, alpha=1e-3).coef_
    A, b = fractions(X[:, coef != 0]), fractions(y)
    A, b = A - A.sum(axis=0) / 80, b - b.sum() / 80
    exact = solve(A.T @ A / 80, A.T @ b / 80 - fractions(1e-3 * np.sign(coef[coef != 0])))
    assert np.count_nonzero(coef) >= 5
    assert_allclose(coef[coef != 0], exact.astype(float), rtol=1e-7)


@pytest.mark.parametrize("kind", [lw.LassoCV, lw.ElasticNetCV, lw.RidgeCV])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_default_grid_goes_on_past_a_plateau(on, rng, kind, standardize):
    year = rng.integers(1990, 2020, 1500) * 1.0
    X, y = np.c_[year, year**2], 0.2 * (year - 2005) ** 2 + year + rng.normal(size=1500)
    assert on.score(on.fit(X, y, kind=kind, standardize=standardize), X, y) > 0.99


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("shape", [(60, 700), (300, 280), (1500, 25)])
def test_a_path_is_the_fit_at_each_alpha(on, rng, shape, l1_ratio):
    X, y = sparse_truth(rng, *shape)
    X = (X + 0.8 * np.roll(X, 1, axis=1)) * 10 ** rng.uniform(-1.5, 1.5, shape[1])
    alphas, half = np.geomspace(30, 0.03, 24), len(y) // 2
    model = on.fit(X, y, kind=lw.ElasticNetCV, alphas=alphas, l1_ratio=l1_ratio, cv=2)
    for number in (0, 11, 17, 23):
        single = lw.ElasticNet(alphas[number], l1_ratio).fit(X, y)
        assert_optimal(single, X, y)
        assert_allclose(model.coef_path_[:, number], single.coef_, atol=1e-8)
        errors = single.fit(X[half:], y[half:]).predict(X[:half]) - y[:half]
        assert_allclose(model.mse_path_[number, 0], np.mean(errors**2), rtol=1e-7)


def test_the_one_standard_error_rule(on, rng):
    X, y = correlated(rng, 100, 12)
    least, sparser = (on.fit(X, y, kind=lw.LassoCV, rule=rule) for rule in ("min", "1se"))
    mean = least.mse_path_.mean(axis=1)
    limit = mean.min() + least.mse_path_[mean.argmin()].std(ddof=1) / 5**0.5
    assert least.alpha_1se_ == sparser.alpha_ == least.alphas_[mean <= limit].max() > least.alpha_
    assert_allclose(sparser.coef_, lw.Lasso(sparser.alpha_).fit(X, y).coef_, atol=1e-9)
    with pytest.raises(ValueError, match="rule must be 'min' or '1se'"):
        lw.LassoCV(rule="2se").fit(X, y)


@pytest.mark.parametrize("cv", [None, 4])
def test_ridge_takes_an_alpha_of_zero(on, rng, cv):
    X, y = sparse_truth(rng, 200, 5)
    model = on.fit(X, y, kind=lw.RidgeCV, alphas=[0, 100], cv=cv)
    assert model.alpha_ == 0
    assert_allclose(model.coef_, lw.LinearRegression().fit(X, y).coef_)


def test_plots_show_the_rule_and_standardised_coefficients(pyplot, rng):
    X = np.c_[1e4 * rng.normal(size=300), rng.random((300, 12)) < 0.3]
    y = X @ np.r_[1e-3, np.full(12, 0.5)] + rng.normal(size=300)
    model = lw.LassoCV(standardize=True).fit(X, y)
    assert lw.plot.cv(model).lines[-1].get_xdata()[0] == model.alpha_1se_
    ax = lw.plot.path(model)
    assert ax.get_legend().get_texts()[0].get_text() == "x0"
    assert_allclose(ax.lines[0].get_ydata(), model.coef_path_[0] * X[:, 0].std())


@pytest.mark.parametrize("unit", [1e7, 1e9])
def test_elastic_net_on_wide_data_in_large_units(on, rng, unit):
    """The penalty is then so slight that the answer is its minimum among the exact fits."""
    X = rng.normal(size=(40, 200))
    y = X[:, :3] @ [3, -2, 4] + 0.3 * rng.normal(size=40)
    coef = on.fit(X * unit, y * unit, kind=lw.ElasticNet).coef_
    X, used = X - X.mean(axis=0), coef != 0
    assert_allclose(X @ coef, y - y.mean(), atol=1e-9)
    slopes = (np.sign(coef) + coef)[used]
    pulls = X.T @ np.linalg.lstsq(X[:, used].T, slopes)[0]
    assert_allclose(pulls[used], slopes, atol=1e-5)
    assert np.abs(pulls[~used]).max() <= 1
