"""Least squares in exact rational arithmetic, as an answer that owes nothing to our code."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

EPS = 2.2e-16


def fractions(values):
    return np.vectorize(lambda value: Fraction(float(value)), otypes=[object])(values)


def solve(matrix, right):
    """Gauss-Jordan elimination, for a positive definite matrix."""
    rows = np.column_stack([matrix, right])
    for i in range(len(rows)):
        rows[i] = rows[i] / rows[i, i]
        for j in range(len(rows)):
            if j != i:
                rows[j] = rows[j] - rows[j, i] * rows[i]
    return rows[:, -1]


@dataclass
class ExactFit:
    coef: np.ndarray
    intercept: float
    mse: float
    x_scale: np.ndarray
    y_scale: float
    condition: float

    def error(self, coef):
        """The worst error of the standardised coefficients, relative to max(1, the largest)."""
        to_standard = self.x_scale / self.y_scale
        worst = np.max(np.abs(coef - self.coef) * to_standard)
        return worst / max(1, np.max(np.abs(self.coef * to_standard)))

    def promised_error(self, dtype):
        kappa, unexplained = self.condition, np.sqrt(self.mse) / self.y_scale
        floor = 1e-4 if dtype == np.float32 else 1e-10
        return max(floor, 10 * EPS * kappa * (1 + kappa * unexplained))


def exact_fit(X, y, weights=None, fit_intercept=True):
    X, y = fractions(X), fractions(y)
    shares = fractions(np.ones(len(y)) if weights is None else weights)
    shares = shares / shares.sum()
    x_mean, y_mean = (shares @ X, shares @ y) if fit_intercept else (0 * X[0], 0)
    X, y = X - x_mean, y - y_mean
    gram, cross, y_variance = (X.T * shares) @ X, (X.T * shares) @ y, shares @ y**2
    coef = solve(gram, cross)
    x_scale = np.sqrt(np.diag(gram).astype(float))
    standardised = X.astype(float) * np.sqrt(shares.astype(float))[:, None] / x_scale
    return ExactFit(
        coef=coef.astype(float),
        intercept=float(y_mean - x_mean @ coef),
        mse=float(y_variance - cross @ coef),
        x_scale=x_scale,
        y_scale=float(y_variance) ** 0.5,
        condition=np.linalg.cond(standardised),
    )


def exact_ridge(X, y, penalties, weights=None, fit_intercept=True):
    """(coef, intercept) that minimise Σ weight·error² + Σ penalty·coef²."""
    X, y = fractions(X), fractions(y)
    weights = fractions(np.ones(len(y)) if weights is None else weights)
    x_mean, y_mean = (weights @ a / weights.sum() * fit_intercept for a in (X, y))
    X, penalties = X - x_mean, fractions(np.eye(X.shape[1]) * penalties)
    coef = solve((X.T * weights) @ X + penalties, (X.T * weights) @ (y - y_mean))
    return coef.astype(float), float(y_mean - x_mean @ coef)
