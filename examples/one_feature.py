"""A line through cubic data by gradient descent, and then the curve that fits."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import leastwise as lw

np.random.seed(0)
x = 2 - 3 * np.random.normal(0, 1, (100, 1))
y = x - 2 * x**2 + 0.5 * x**3 + np.random.normal(-3, 3, (100, 1))

line = lw.GDRegressor(learning_rate=0.02, max_iter=1000, accelerate=False, standardize=False, tol=0)
line.fit(x, y)
print(f"Line: slope {line.coef_.item():.6f}, intercept {line.intercept_.item():.6f}")
print(f"  slope after 10 steps: {line.history_.coef[10].item():.3f}")
print(f"  MSE: {lw.mean_squared_error(y, line.predict(x)):.6f}")

curve = make_pipeline(PolynomialFeatures(3), lw.LinearRegression()).fit(x, y)
print(f"Curve: R2 {curve.score(x, y):.3f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
lw.plot.fit_line(line, x, y, ax=left)
lw.plot.fit_line(curve, x, y, ax=right)
figure.savefig("one_feature.png")
