"""Generated regression problems."""

import numpy as np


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


def assert_fits(model, X, y, weights=None, tol=1e-10):
    coef, intercept = lapack_fit(X, y, weights, model.fit_intercept)
    np.testing.assert_allclose(model.coef_, coef, rtol=tol, atol=tol)
    np.testing.assert_allclose(model.intercept_, intercept, rtol=10 * tol, atol=10 * tol)


def assert_same_model(first, second, tol=1e-10):
    np.testing.assert_allclose(first.coef_, second.coef_, rtol=tol, atol=tol)
    np.testing.assert_allclose(first.intercept_, second.intercept_, rtol=tol, atol=tol)
