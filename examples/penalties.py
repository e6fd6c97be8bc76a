"""Choose a penalty by cross-validation, and compare it with plain least squares."""

import numpy as np
from sklearn.datasets import load_diabetes

import leastwise as lw

diabetes = load_diabetes()
X, y = diabetes.data, diabetes.target

lasso = lw.LassoCV().fit(X, y)
print(f"Lasso: alpha {lasso.alpha_:.3g}, {np.count_nonzero(lasso.coef_)} of 10 features")

# A CV estimator chooses its alpha afresh inside each fold, so these scores are fair.
for model in (lw.LinearRegression(), lw.RidgeCV(), lasso):
    print(f"{type(model).__name__}: R2 {lw.cv_scores(model, X, y).r2.mean():.3f}")

lw.plot.path(lasso).figure.savefig("penalties_path.png")
lw.plot.cv(lasso).figure.savefig("penalties_cv.png")
