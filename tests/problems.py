"""Generated regression problems, and checks on their solutions."""

import numpy as np
from sklearn.metrics import r2_score
from sklearn.model_selection import PredefinedSplit, train_test_split

import leastwise as lw
from leastwise._digest import Runs

# Those that need no parameters.
ESTIMATORS = [
    it for it in vars(lw).values() if hasattr(it, "fit") and not hasattr(it, "instruments")
]


def correlated(rng, n_rows=500, n_features=4, n_targets=None, dtype=np.float64):
    """Correlated columns with means away from 0, and a noisy linear target."""
    X = rng.normal(size=(n_rows, n_features)) + rng.normal(size=(n_rows, 1))
    X += rng.uniform(2, 9, n_features)
    shape = () if n_targets is None else (n_targets,)
    y = X @ rng.normal(size=(n_features, *shape)) + 3 + rng.normal(size=(n_rows, *shape))
    return X.astype(dtype), y.astype(dtype)


def conditioned(rng, n_rows, n_features, log_condition, log_noise):
    """Columns near 0 with a spread near 1 and about this condition number, and a target."""
    rotation = np.linalg.qr(rng.normal(size=(n_features, n_features)))[0]
    X = (
        rng.normal(size=(n_rows, n_features))
        * np.logspace(0, -log_condition, n_features)
        @ rotation
    )
    return X, X @ rng.normal(size=n_features) + 10.0**log_noise * rng.normal(size=n_rows)


def lapack_fit(X, y, weights=None, fit_intercept=True):
    """(coef, intercept) from NumPy's SVD solver, a safe reference on well-scaled data."""
    X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
    root = np.sqrt(np.ones(len(X)) if weights is None else weights)
    A = np.column_stack([np.full(len(X), float(fit_intercept)), X])
    solution = np.linalg.lstsq((A.T * root).T, (y.T * root).T)[0]
    return solution[1:].T, solution[0]


def standardised_lstsq(X, y):
    """LAPACK's solution of least norm, in standardised units, and those units."""
    X, y = X.astype(float), y.astype(float)
    sd = np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    coef = np.linalg.lstsq((X - X.mean(axis=0)) / sd, (y - y.mean()) / y.std(), rcond=1e-9)[0]
    return coef, sd / y.std()


def lapack_r2(X, y, X_test=None, y_test=None):
    """Of least squares on columns in any units, by default on the rows that were fitted."""
    X_test, y_test = (X, y) if X_test is None else (X_test, y_test)
    X, y, X_test, y_test = (np.asarray(it, float) for it in (X, y, X_test, y_test))
    coef, units = standardised_lstsq(X, y)
    return r2_score(y_test, y.mean() + (X_test - X.mean(axis=0)) @ (coef / units))


def split_with_category(raw):
    """X, X_test, y and y_test of a real table, and the R² of least squares on the test rows."""
    import pandas as pd

    X = raw.X.astype({raw.category: "category"})
    *split, dummies, dummies_test = train_test_split(
        X, raw.y, pd.get_dummies(X), test_size=0.2, random_state=0
    )
    return *split, lapack_r2(dummies, split[2], dummies_test, split[3])


def assert_fits(model, X, y, weights=None, tol=1e-10):
    coef, intercept = lapack_fit(X, y, weights, model.fit_intercept)
    np.testing.assert_allclose(model.coef_, coef, rtol=tol, atol=tol)
    np.testing.assert_allclose(model.intercept_, intercept, rtol=10 * tol, atol=10 * tol)


def assert_same_model(first, second, tol=1e-10):
    np.testing.assert_allclose(first.coef_, second.coef_, rtol=tol, atol=tol)
    np.testing.assert_allclose(first.intercept_, second.intercept_, rtol=tol, atol=tol)


def record_fold_sizes(monkeypatch):
    """A list that gets the sizes of the folds into which a stream is cut."""
    sizes, cut = [], Runs.cut

    def recorded(runs, starts):
        folds = cut(runs, starts)
        sizes[:] = [fold.n_rows for fold in folds]
        return folds

    monkeypatch.setattr(Runs, "cut", recorded)
    return sizes


def consecutive_folds(sizes):
    """Each edge must be within an eighth of a fold of `KFold`'s."""
    exact = np.cumsum(list(map(len, np.array_split(np.arange(sum(sizes)), len(sizes)))))
    assert np.abs(np.cumsum(sizes) - exact).max() <= sum(sizes) / len(sizes) / 8
    return PredefinedSplit(np.repeat(np.arange(len(sizes)), sizes))


def assert_optimal(model, X, y, weights=None, tol=1e-9):
    """An elastic net's optimality conditions, checked on the rows, in standardised units."""
    shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    X, y = (a - shares @ a * model.fit_intercept for a in (X, y))
    scale, coef = np.sqrt(shares @ X**2), model.coef_
    strength = model.alpha * (1 if model.penalty_factor is None else model.penalty_factor)
    units = scale if model.standardize else 1
    l1, l2 = strength * model.l1_ratio * units, strength * (1 - model.l1_ratio) * units**2
    pull = (shares * (y - X @ coef)) @ X - l2 * coef
    at_zero = np.maximum((pull if model.positive else abs(pull)) - l1, 0)
    slopes = np.where(coef == 0, at_zero, pull - l1 * np.sign(coef))
    size = np.sqrt(shares @ y**2)
    assert np.all(abs(slopes) <= scale * (tol * size + 1e-14 * abs(coef) @ scale))
    assert coef.min() >= 0 or not model.positive
