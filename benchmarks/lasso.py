"""The lasso beside glmnet, adelie, scikit-learn, skglm and celer, all on the same alphas."""

import warnings
from functools import partial

import numpy as np
import scipy.sparse
import skglm
import sklearn.linear_model as sk
from sklearn.datasets import load_diabetes

import leastwise as lw

from .harness import largest_alpha, ms, one_hot, race, shape_label, times
from .outside import in_other_python, in_r

R_SETUP = """
suppressMessages(library(glmnet))
y <- given("y"); alphas <- given("alphas"); ratio <- given("ratio"); folds <- given("folds")
X <- if (file.exists("X")) matrix(given("X"), length(y)) else
  Matrix::sparseMatrix(given("i"), given("j"), x = given("values"), dims = given("shape"))
"""
R_PATH = (
    "coef(cv.glmnet(X, y, alpha = ratio, lambda = alphas, foldid = folds, standardize = FALSE),"
    ' s = "lambda.min")[-1]'
)
R_ONE = "glmnet(X, y, alpha = ratio, lambda = alphas, standardize = FALSE)$beta"
PYTHON_SETUP = """
import os, scipy.sparse
y, alphas, (ratio,) = given("y"), given("alphas"), given("ratio")
if os.path.exists("X"):
    X = given("X").reshape(-1, len(y)).T
else:
    places = given("i").astype(int) - 1, given("j").astype(int) - 1
    X = scipy.sparse.csc_matrix((given("values"), places), given("shape").astype(int))
"""
CELER_SETUP = f"{PYTHON_SETUP}import celer"
CELER_PATH = "celer.ElasticNetCV(alphas=alphas, l1_ratio=ratio, cv=5).fit(X, y).coef_"
CELER_ONE = "celer.ElasticNet(alphas[0], l1_ratio=ratio).fit(X, y).coef_"
ADELIE_SETUP = f"""{PYTHON_SETUP}
import adelie
X = adelie.matrix.sparse(X, method="naive") if scipy.sparse.issparse(X) else X
glm, options = adelie.glm.gaussian(y), dict(alpha=ratio, progress_bar=False, early_exit=False)

def path():
    share, size = alphas[-1] / alphas[0], len(alphas)
    found = adelie.cv_grpnet(X, glm, n_folds=5, min_ratio=share, lmda_path_size=size, **options)
    return one(found.lmdas[: found.best_idx + 1])

def one(alphas):
    return adelie.grpnet(X, glm, lmda_path=alphas, **options).betas[-1].toarray()
"""


def twenty_true(n_rows, n_features, correlation=0.0):
    """Neighbouring columns have this correlation. The noise has a standard deviation of 3."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features))
    for j in range(1, n_features if correlation else 0):
        X[:, j] = correlation * X[:, j - 1] + (1 - correlation**2) ** 0.5 * X[:, j]
    used = rng.choice(n_features, 20, replace=False)
    return X, X[:, used] @ rng.standard_normal(20) + 3 * rng.standard_normal(n_rows)


def mixed_units(n_rows):
    X, y = twenty_true(n_rows, 100)
    return X * np.geomspace(1e-3, 1e3, 100), y / y.std()


PROBLEMS = {
    "tall": (partial(twenty_true, 200_000, 100), 1),
    "correlated": (partial(twenty_true, 5000, 1000, 0.9), 1),
    "wide": (partial(twenty_true, 200, 10_000), 1),
    "wider": (partial(twenty_true, 1000, 20_000), 1),
    "one-hot": (partial(one_hot, 100_000, 20_000), 1),
    "mixed units, elastic net": (partial(mixed_units, 34), 0.5),
    "diabetes": (partial(load_diabetes, return_X_y=True), 1),
}


def objective(X, y, coef, alpha, ratio):
    penalty = ratio * np.abs(coef).sum() + (1 - ratio) * coef @ coef / 2
    return np.var(y - X @ coef) / 2 + alpha * penalty


def outside_peers(X, y, alphas, ratio):
    arrays = {"y": y, "alphas": alphas, "ratio": [ratio], "X": X}
    arrays["folds"] = 1 + np.arange(len(y)) * 5 // len(y)
    if scipy.sparse.issparse(X):
        entries = arrays.pop("X").tocoo()
        arrays |= {"i": entries.row + 1, "j": entries.col + 1}
        arrays |= {"values": entries.data, "shape": X.shape}
    is_path = len(alphas) > 1
    found = {
        "glmnet": in_r(R_SETUP, R_PATH if is_path else R_ONE, **arrays),
        "adelie": in_other_python(ADELIE_SETUP, "path()" if is_path else "one(alphas)", **arrays),
        "celer": in_other_python(CELER_SETUP, CELER_PATH if is_path else CELER_ONE, **arrays),
    }
    return {name: result for name, result in found.items() if result is not None}


def contest(name, X, y, alphas, ratio):
    if is_path := len(alphas) > 1:
        settings = {"alphas": alphas, "l1_ratio": ratio, "cv": 5}
        kinds = {"leastwise": lw.ElasticNetCV, "scikit-learn": sk.ElasticNetCV}
        if X.shape[0] * X.shape[1] > 10**7 and X.shape[1] > 10**4:  # it would take minutes
            del kinds["scikit-learn"]
    else:
        settings = {"alpha": alphas[0], "l1_ratio": ratio}
        kinds = {"leastwise": lw.ElasticNet, "scikit-learn": sk.ElasticNet}
        kinds["skglm"] = skglm.ElasticNet
    given = scipy.sparse.csc_matrix(X) if scipy.sparse.issparse(X) else X
    calls = {label: partial(kind(**settings).fit, given, y) for label, kind in kinds.items()}
    with warnings.catch_warnings(action="ignore"):
        if "skglm" in calls:
            calls["skglm"]()  # compiles it
        best, fitted = race(calls)
    coefs, ours = {label: model.coef_ for label, model in fitted.items()}, fitted["leastwise"]
    for label, (seconds, coef) in outside_peers(X, y, alphas, ratio).items():
        best[label], coefs[label] = seconds, coef
    alpha = ours.alpha_ if is_path else ours.alpha
    losses = {label: objective(X, y, coef, alpha, ratio) for label, coef in coefs.items()}
    if losses["leastwise"] > min(losses.values()) * (1 + 1e-12):
        raise AssertionError(f"a peer has a lower objective: {losses}")
    seconds = best.pop("leastwise")
    return {
        "Data": f"{shape_label(*X.shape)}, {name}",
        "Work": "5 folds" if is_path else "one alpha",
        "leastwise": ms(seconds),
        "Peers": "; ".join(f"{label} {ms(best[label])}" for label in sorted(best, key=best.get)),
        "Gain on the fastest": times(min(best.values()) / seconds) if best else "",
    }


def lasso(names=PROBLEMS):
    """The lasso, in ms: 100 alphas with 5 folds, and the alpha halfway down that path"""
    for name in names:
        make, ratio = PROBLEMS[name]
        X, y = make()
        share = 0.01 if X.shape[0] < X.shape[1] else 0.001
        alphas = largest_alpha(X, y) / ratio * np.geomspace(1, share, 100)
        yield contest(name, X, y, alphas, ratio)
        yield contest(name, X, y, alphas[50:51], ratio)
