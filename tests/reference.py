"""Least squares and its covariances by the textbook's formulas, in extended precision."""

import numpy as np

LONG = np.longdouble


def orthonormal(A):
    """Q and R, by Gram-Schmidt done twice."""
    Q, R = np.array(A, LONG, order="F"), np.zeros((A.shape[1],) * 2, LONG)
    for j in range(A.shape[1]):
        for _ in range(2):
            parts = Q[:, j] @ Q[:, :j]
            Q[:, j] -= Q[:, :j] @ parts
            R[:j, j] += parts
        R[j, j] = np.sqrt(Q[:, j] @ Q[:, j])
        Q[:, j] /= R[j, j]
    return Q, R


def inverse_of(upper):
    inverse = np.eye(len(upper), dtype=LONG)
    for j in reversed(range(len(upper))):
        inverse[j] = (inverse[j] - upper[j, j + 1 :] @ inverse[j + 1 :]) / upper[j, j]
    return inverse


class Reference:
    """A fit with an intercept and a ridge penalty, on rows of positive weight."""

    def __init__(self, X, y, weights, alpha=0):
        X, y, self.weights = (np.asarray(it, LONG) for it in (X, y, weights))
        shares, roots, (n, p) = self.weights / self.weights.sum(), np.sqrt(self.weights), X.shape
        x_mean, y_mean = shares @ X, shares @ y
        A = np.c_[np.ones(n), X - x_mean] * roots[:, None]
        Q, R = orthonormal(np.r_[A, np.sqrt(LONG(alpha)) * np.eye(p + 1)[1:]])
        self.Q, self.inverse, target = Q[:n], inverse_of(R), (y - y_mean) * roots
        loads = target @ self.Q
        self.coef, self.residuals = (self.inverse @ loads)[1:], target - self.Q @ loads
        self.room, self.df = 1 - np.sum(self.Q**2, axis=1), n - p - 1
        self.cancelling = 1e3 * np.finfo(LONG).eps / max(self.room.min(), 1e-30)
        self.rmse = np.sqrt(self.residuals @ self.residuals / self.weights.sum())
        self.x_sd = np.sqrt(shares @ (X - x_mean) ** 2)
        self.y_sd = np.sqrt(shares @ (y - y_mean) ** 2)

    def error(self, coef):
        """Of standardised coefficients, relative to max(1, the largest)."""
        size = max(self.y_sd, np.max(np.abs(self.coef) * self.x_sd))
        return float(np.max(np.abs(coef - self.coef) * self.x_sd) / size)

    def stderr(self, cov, groups=None):
        """Of the slopes."""
        e, n, pulls = self.residuals, len(self.residuals), self.Q @ self.inverse[1:].T
        if cov == "classical":
            return np.sqrt(np.sum(pulls**2, axis=0) * (e @ e) / self.df).astype(float)
        power = {"HC2": 0.5, "HC3": 1}.get(cov, 0)
        scores, factor = (
            pulls * (e / self.room**power)[:, None],
            1 + (cov == "HC1") * (n / self.df - 1),
        )
        if cov == "cluster":
            scores = np.array([scores[groups == it].sum(axis=0) for it in np.unique(groups)])
            factor = len(scores) / (len(scores) - 1) * (n - 1) / self.df
        return np.sqrt(factor * np.sum(scores**2, axis=0)).astype(float)

    def left_out_mse(self):
        return float(np.sum((self.residuals / self.room) ** 2) / self.weights.sum())
