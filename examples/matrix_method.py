"""The normal equations on eight rows, with an intercept or with a column of ones."""

import numpy as np

import leastwise as lw

X = np.array([(1, 2), (2, 1), (3, 4), (4, 3), (5, 5), (6, 7), (7, 6), (8, 8)])
y = X.sum(axis=1, keepdims=True)

model = lw.LinearRegression().fit(X, y)
mse = lw.mean_squared_error(y, model.predict(X))
print(f"Intercept {model.intercept_.item():z.6f}, coef {model.coef_[0]}")
print(f"MSE {mse:.6f}, R2 {model.score(X, y):.6f}")

design = np.column_stack([np.ones(len(X)), X])
beta = lw.LinearRegression(fit_intercept=False).fit(design, y).coef_[0]
print("With a column of ones:", *(f"{value:z.6f}" for value in beta))

lw.plot.actual_vs_predicted(model, X, y).figure.savefig("matrix_method.png")
