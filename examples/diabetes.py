"""On the diabetes data, 1,000 textbook steps stop short of the answer that the defaults reach."""

from sklearn.datasets import load_diabetes

import leastwise as lw

X, y = load_diabetes(return_X_y=True)
models = {
    "Normal equations": lw.LinearRegression(),
    "Textbook descent": lw.GDRegressor(
        learning_rate=1, max_iter=1000, accelerate=False, standardize=False, tol=0
    ),
    "Default descent": lw.GDRegressor(),
}
for name, model in models.items():
    mse = lw.mean_squared_error(y, model.fit(X, y).predict(X))
    print(f"{name}: intercept {model.intercept_:.6f}, MSE {mse:.6f}, R2 {model.score(X, y):.6f}")

lw.plot.actual_vs_predicted(models["Normal equations"], X, y).figure.savefig("diabetes.png")
