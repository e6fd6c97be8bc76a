"""`RidgeCV`'s `scoring` and `store_cv_results`."""

import numpy as np
import pytest
import sklearn.linear_model as sk
from numpy.testing import assert_allclose, assert_equal
from problems import assert_same_model, correlated
from scipy import sparse
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.model_selection import ShuffleSplit

import leastwise as lw

ALPHAS = [30, 0.1, 300, 3]  # in no order
MAE = "neg_mean_absolute_error"


@pytest.mark.parametrize("scoring", [None, MAE, make_scorer(mean_pinball_loss, alpha=0.9)])
@pytest.mark.parametrize("shape", [(60, 4), (60, 4, 2), (12, 30), (12, 30, 2)])
@pytest.mark.parametrize("weighted", [False, True])
def test_leave_one_out(on, rng, scoring, shape, weighted):
    X, y = correlated(rng, *shape)
    weights = rng.uniform(1, 3, len(X)) if weighted else None
    per_target = weighted and y.ndim == 2
    options = {"scoring": scoring, "store_cv_results": True, "alpha_per_target": per_target}
    model = on.fit(X, y, weights, kind=lw.RidgeCV, alphas=ALPHAS, **options)
    expected = sk.RidgeCV(ALPHAS, **options).fit(X, y, weights)
    assert_allclose(model.cv_results_, expected.cv_results_, rtol=1e-7, strict=True)
    assert_equal(model.alpha_, expected.alpha_)
    assert_same_model(model, expected, 1e-8)
    if scoring is not None:
        assert_allclose(model.best_score_, expected.best_score_, rtol=1e-9)


@pytest.mark.parametrize("scoring", [MAE, "neg_max_error", "r2"])
@pytest.mark.parametrize("cv", [3, ShuffleSplit(2, random_state=0)])
def test_folds(on, rng, scoring, cv):
    X, y = correlated(rng, 40, 12, 2 if scoring == MAE else None)
    model = on.fit(X, y, kind=lw.RidgeCV, alphas=ALPHAS, scoring=scoring, cv=cv)
    expected = sk.RidgeCV(ALPHAS, scoring=scoring, cv=cv).fit(X, y)
    assert model.alpha_ == expected.alpha_
    assert_allclose(model.best_score_, expected.best_score_, rtol=1e-9)
    assert_same_model(model, expected, 1e-8)


def test_a_tie_goes_to_the_first_alpha_given(rng):
    assert lw.RidgeCV(ALPHAS, scoring=lambda *_: 1).fit(*correlated(rng)).alpha_ == ALPHAS[0]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_weighted_folds_of_which_one_has_no_weight(on, rng, form):
    X, y = correlated(rng, 40)
    weights = rng.uniform(1, 3, 40) * (np.arange(40) >= 12)
    cv = [(np.delete(np.arange(40), test), test) for test in np.arange(40).reshape(4, 10)]
    model = lw.RidgeCV([5], scoring=MAE, cv=cv, backend=on.name).fit(form(X), y, weights)
    fits = [(sk.Ridge(5).fit(X[it], y[it], weights[it]), test) for it, test in cv[1:]]
    errors = [np.average(abs(it.predict(X) - y)[test], weights=weights[test]) for it, test in fits]
    assert_allclose(model.best_score_, -np.mean(errors), rtol=1e-9)


@pytest.mark.parametrize("scoring", [None, "neg_max_error"])
@pytest.mark.parametrize("shape", [(60, 4), (12, 30)])
def test_dropped_rows_keep_their_places(on, rng, tmp_path, scoring, shape):
    X, y = correlated(rng, *shape)
    X[0, 0] = np.nan
    options = {"scoring": scoring, "store_cv_results": True}
    lw.save(on.fit(X, y, kind=lw.RidgeCV, missing="drop", **options), tmp_path / "model")
    model = lw.load(tmp_path / "model")
    expected = sk.RidgeCV(model.alphas_[:3], **options).fit(X[1:], y[1:])
    assert_allclose(model.cv_results_[1:, :3], expected.cv_results_, rtol=1e-6)
    assert_equal(model.cv_results_[0], np.nan if scoring else 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: lw.RidgeCV(scoring="best").fit(X, y), "not a valid scoring"),
        (lambda X, y: lw.RidgeCV(scoring=["r2"]).fit(X, y), "one scorer"),
        (lambda X, y: lw.RidgeCV(scoring=lambda *_: np.nan).fit(X, y), "NaN for every alpha"),
        (lambda X, y: lw.RidgeCV(scoring=MAE).fit_batches([(X, y)]), "rows in memory"),
        (lambda X, y: lw.RidgeCV(scoring=MAE).fit_digest([lw.digest(X, y)] * 2), "rows in memory"),
        (lambda X, y: lw.RidgeCV(store_cv_results=True, cv=3).fit(X, y), "for leave-one-out"),
    ],
)
def test_errors(rng, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(*correlated(rng))
