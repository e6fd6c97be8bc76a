"""Textbook gradient descent and the normal equations agree on three scaled features."""

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import leastwise as lw

np.random.seed(42)
X = np.random.randn(100, 3)
y = 2 + X @ [3, 1.5, -2] + np.random.normal(0, 0.5, 100)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=42)
scaler = StandardScaler().fit(X_train)
X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)

descent = lw.GDRegressor(
    learning_rate=0.06, max_iter=700, accelerate=False, standardize=False, tol=0
)
exact = lw.LinearRegression()
for model in (descent, exact):
    model.fit(X_train, y_train)
    print(f"{type(model).__name__}: coef {model.coef_}, intercept {model.intercept_:.6f}")
    print(f"  R2 on the test rows: {model.score(X_test, y_test):.6f}")
print(f"MSE fell from {descent.history_.loss[0]:.6f} to {descent.history_.loss[-1]:.6f}")

lw.plot.history(descent)[0].figure.savefig("two_solvers.png")
