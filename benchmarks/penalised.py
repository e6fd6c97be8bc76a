"""Tables for the penalised estimators, and for wide, many-target and sparse data."""

import warnings
from functools import partial

import celer
import glum
import numpy as np
import skglm
import sklearn.linear_model as sk
from sklearn.datasets import load_diabetes

import leastwise as lw

from .harness import (
    check,
    correlated,
    independent,
    largest_alpha,
    many_targets,
    ms,
    one_hot,
    race,
    shape_label,
    times,
)

GRID = np.logspace(-3, 6, 20)


def objective(X, y, model, alpha, kind):
    residuals, coef = y - model.predict(X), np.ravel(model.coef_)
    if kind is lw.Ridge:
        return residuals @ residuals + alpha * coef @ coef
    return np.mean(residuals**2) / 2 + alpha * np.abs(coef).sum()


def as_low(kind):
    """At the peer's alpha, our objective is as low as its own. Our fit is the one at our alpha."""

    def compare(X, y, ours, theirs):
        alpha, our_alpha = (float(getattr(it, "alpha_", None) or it.alpha) for it in (theirs, ours))
        check(ours.coef_, kind(our_alpha).fit(X, y).coef_, X.dtype, 1e-8)
        low, peers = (objective(X, y, it, alpha, kind) for it in (kind(alpha).fit(X, y), theirs))
        if low > peers * (1 + 1e-10):
            raise AssertionError(f"{theirs} has a lower objective: {peers} against {low}")

    return compare


def contest(work, X, y, ours, peers, compare):
    calls = {name: partial(model.fit, X, y) for name, model in ({"": ours} | peers).items()}
    with warnings.catch_warnings(action="ignore"):
        best, fitted = race(calls)
        for name in peers:
            compare(X, y, ours, fitted[name])
    return {
        "Work": work,
        "Shape": shape_label(*X.shape),
        "leastwise": ms(best[""]),
        "Peers": "; ".join(f"{name} {ms(best[name])}" for name in peers),
        "Gain on the fastest": times(min(map(best.get, peers)) / best[""]),
    }


def ridge(X, y, work="`Ridge`", **options):
    return contest(work, X, y, lw.Ridge(), {"scikit-learn": sk.Ridge(**options)}, as_low(lw.Ridge))


def ridge_cv(X, y, cv):
    work = f"`RidgeCV`, 20 alphas, {f'{cv} folds' if cv else 'leave-one-out'}"
    peers = {"scikit-learn": sk.RidgeCV(GRID, cv=cv)}
    return contest(work, X, y, lw.RidgeCV(GRID, cv=cv), peers, as_low(lw.Ridge))


def lasso_cv(X, y, work="`LassoCV`, 5 folds", **others):
    peers = {"scikit-learn": sk.LassoCV()} | others
    return contest(work, X, y, lw.LassoCV(), peers, as_low(lw.Lasso))


def penalised():
    """Penalised fits, in ms"""
    for X, y in (correlated(500_000, 100), load_diabetes(return_X_y=True)):
        yield ridge(X, y)
        alpha = largest_alpha(X, y) / 100
        peers = {
            "scikit-learn": sk.Lasso(alpha),
            "with `precompute`": sk.Lasso(alpha, precompute=True),
            "celer": celer.Lasso(alpha),
            "glum": glum.GeneralizedLinearRegressor(alpha=alpha, l1_ratio=1),
        }
        yield contest("`Lasso`", X, y, lw.Lasso(alpha), peers, as_low(lw.Lasso))
        yield lasso_cv(
            X, y, glum=glum.GeneralizedLinearRegressorCV(l1_ratio=1, min_alpha_ratio=1e-3)
        )
        yield ridge_cv(X, y, 5)
        yield ridge_cv(X, y, None)
    yield lasso_cv(*correlated(20_000, 1000))
    yield lasso_cv(*independent(20_000, 1000), "`LassoCV`, independent columns")


def shapes():
    """Wide data, many targets and sparse matrices, in ms"""

    def same_predictions(X, y, ours, theirs):
        check(ours.predict(X), theirs.predict(X), X.dtype, 1e-5)

    def same_fit_at_our_alphas(X, Y, ours, theirs):
        some = slice(None, None, 500)
        check(ours.coef_[some], sk.Ridge(ours.alpha_[some]).fit(X, Y[:, some]).coef_, X.dtype, 1e-8)

    X, y = independent(1000, 20_000)
    peers = {"scikit-learn": sk.LinearRegression()}
    yield contest("`LinearRegression`", X, y, lw.LinearRegression(), peers, same_predictions)
    yield ridge(X, y)
    alpha = largest_alpha(X, y) / 5
    peers = {
        "skglm": skglm.Lasso(alpha),
        "celer": celer.Lasso(alpha),
        "scikit-learn": sk.Lasso(alpha),
    }
    peers["skglm"].fit(X, y)  # compiles it
    yield contest("`Lasso`", X, y, lw.Lasso(alpha), peers, as_low(lw.Lasso))
    yield ridge_cv(X, y, None)

    X, Y = many_targets(20_000, 500, 5000)
    ours = lw.RidgeCV(GRID, cv=5, alpha_per_target=True)
    peers = {"scikit-learn's leave-one-out": sk.RidgeCV(GRID, alpha_per_target=True)}
    work = "`RidgeCV`, 5 folds, an alpha for each of 5,000 targets"
    yield contest(work, X, Y, ours, peers, same_fit_at_our_alphas)
    yield ridge(*one_hot(500_000, 100_000), "`Ridge`, sparse one-hot", tol=1e-9)
