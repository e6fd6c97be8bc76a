"""Both solvers on the diabetes data, then a large fit on the best backend present."""

import time

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes

import leastwise as lw

X, y = load_diabetes(return_X_y=True)
exact = lw.LinearRegression().fit(X, y)
descent = lw.GDRegressor().fit(X, y)
print(f"Diabetes, normal equations: R2 = {exact.score(X, y):.9f}")
print(f"Diabetes, gradient descent: R2 = {descent.score(X, y):.9f} in {descent.n_iter_} steps")

figure, (loss, weights, predictions) = plt.subplots(1, 3, figsize=(13, 3.6), layout="constrained")
lw.plot.history(descent, ax=(loss, weights))
lw.plot.actual_vs_predicted(exact, X, y, ax=predictions)
figure.savefig("quickstart.png")
print("Saved quickstart.png")

rng = np.random.default_rng(0)
X = rng.random((2_000_000, 32))
coef = rng.normal(size=32)
y = X @ coef + rng.normal(size=len(X))

backend = "cupy" if "cupy" in lw.available_backends() else "numpy"
model = lw.LinearRegression(backend=backend).fit(X, y)  # a GPU compiles kernels on first use
start = time.perf_counter()
model.fit(X, y)
seconds = time.perf_counter() - start
print(f"{len(X):,} rows of {X.shape[1]} features on {model.backend_}: {seconds:.3f} s")
print(f"Largest distance from a true coefficient: {np.abs(model.coef_ - coef).max():.4f}")
