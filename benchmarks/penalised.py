"""Tables for the penalised estimators."""

import warnings
from functools import partial

import celer
import glum
import numpy as np
import sklearn.linear_model as sk
from sklearn.datasets import load_diabetes

import leastwise as lw

from .harness import correlated, ms, race, shape_label, times


def objective(X, y, model, alpha, is_ridge):
    residuals, coef = y - model.predict(X), np.ravel(model.coef_)
    if is_ridge:
        return residuals @ residuals + alpha * coef @ coef
    return np.mean(residuals**2) / 2 + alpha * np.abs(coef).sum()


def largest_alpha(X, y):
    return np.abs((y - y.mean()) @ X).max() / len(y)


def contest(work, X, y, ours, peers, is_ridge=False):
    """Time the fits, and check that at each peer's alpha our objective is as low as its own."""
    calls = {name: partial(model.fit, X, y) for name, model in ({"": ours} | peers).items()}
    with warnings.catch_warnings(action="ignore"):
        best, fitted = race(calls)
    for name in peers:
        alpha = float(getattr(fitted[name], "alpha_", None) or fitted[name].alpha)
        refit = (lw.Ridge if is_ridge else lw.Lasso)(alpha).fit(X, y)
        low, theirs = (objective(X, y, it, alpha, is_ridge) for it in (refit, fitted[name]))
        if low > theirs * (1 + 1e-10):
            raise AssertionError(f"{name} has a lower objective: {theirs} against {low}")
    fastest = min(peers, key=best.get)
    return {
        "Work": work,
        "Shape": shape_label(*X.shape),
        "leastwise": ms(best[""]),
        "Peers": ", ".join(f"{name} {ms(best[name])}" for name in peers),
        "Gain on the fastest": times(best[fastest] / best[""]),
    }


def lasso_cv(X, y, work="`LassoCV`, 5 folds", others=True):
    peers = {"scikit-learn": sk.LassoCV(precompute=True)}
    if others:
        peers["celer"] = celer.LassoCV(cv=5)
        peers["glum"] = glum.GeneralizedLinearRegressorCV(l1_ratio=1, cv=5, min_alpha_ratio=1e-3)
    return contest(work, X, y, lw.LassoCV(), peers)


def penalised():
    """Penalised fits, in ms"""
    grid = np.logspace(-3, 6, 20)
    for X, y in (correlated(500_000, 100), load_diabetes(return_X_y=True)):
        alpha = largest_alpha(X, y) / 100
        peers = {
            "scikit-learn": sk.Ridge(),
            "glum": glum.GeneralizedLinearRegressor(alpha=1 / len(X), l1_ratio=0),
        }
        yield contest("`Ridge`", X, y, lw.Ridge(), {"scikit-learn": peers["scikit-learn"]}, True)
        peers = {
            "scikit-learn": sk.Lasso(alpha),
            "with `precompute`": sk.Lasso(alpha, precompute=True),
            "celer": celer.Lasso(alpha),
            "glum": glum.GeneralizedLinearRegressor(alpha=alpha, l1_ratio=1),
        }
        yield contest("`Lasso`", X, y, lw.Lasso(alpha), peers)
        yield lasso_cv(X, y, others=len(X) < 1000)
        for work, cv in (("5 folds", 5), ("leave-one-out", None)):
            peers = {"scikit-learn": sk.RidgeCV(grid, cv=cv)}
            yield contest(f"`RidgeCV`, {work}", X, y, lw.RidgeCV(grid, cv=cv), peers, True)
    yield lasso_cv(*correlated(20_000, 1000), others=False)
    yield lasso_cv(*independent(20_000, 1000), "`LassoCV`, independent columns", others=False)


def independent(n_rows, n_features):
    """The best case for coordinate descent. A tenth of the features, or at most 50, matter."""
    rng = np.random.default_rng(0)
    X, used = rng.standard_normal((n_rows, n_features)), min(n_features // 10, 50)
    y = X[:, :used] @ rng.standard_normal(used)
    return X, y + 0.65 * y.std() * rng.standard_normal(n_rows)
