"""What each picture holds, read back from its axes."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import correlated
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

import leastwise as lw

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.usefixtures("pyplot")
OF_DATA = [lw.plot.actual_vs_predicted, lw.plot.residuals, lw.plot.fit_line]


def points(ax):
    return np.asarray(ax.collections[0].get_offsets()).T


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_actual_vs_predicted(on, rng):
    X, y = correlated(rng)
    model = on.fit(X, y)
    ax = lw.plot.actual_vs_predicted(model, on.put(X), on.put(y))
    predicted = X @ model.coef_ + model.intercept_
    assert_allclose(points(ax), [y, predicted], atol=1e-12)
    assert np.array_equal(*ax.lines[0].get_data())
    mse = np.mean((y - predicted) ** 2)
    assert ax.get_title() == f"R² = {1 - mse / y.var():.4f}    MSE = {mse:.4g}"


def test_residuals_of_one_of_several_targets(on, rng):
    X, Y = correlated(rng, n_targets=2)
    model = on.fit(X, Y)
    predicted = X @ model.coef_[1] + model.intercept_[1]
    ax = lw.plot.residuals(model, on.put(X), on.put(Y), target=1)
    assert_allclose(points(ax), [predicted, Y[:, 1] - predicted], atol=1e-12)
    with pytest.raises(ValueError, match="target= a number from 0 to 1"):
        lw.plot.residuals(model, X, Y)


def test_fit_line(on, rng):
    x = rng.uniform(2, 5, (50, 1))
    ax = lw.plot.fit_line(on.fit(x, 3 * x + 1), on.put(x), on.put(3 * x + 1))
    grid, line = ax.lines[0].get_data()
    assert_allclose([grid[0], grid[-1]], [x.min(), x.max()])
    assert_allclose(line, 3 * grid + 1)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_fit_line_of_a_pipeline_on_a_frame(on, rng, library):
    x = rng.uniform(-2, 2, 50)
    table = pytest.importorskip(library).DataFrame({"dose": x, "effect": x**3})
    X, y = table[["dose"]], table["effect"]
    model = make_pipeline(PolynomialFeatures(3), lw.LinearRegression(backend=on.name)).fit(X, y)
    ax = lw.plot.fit_line(model, X, y)
    grid, curve = ax.lines[0].get_data()
    assert_allclose(curve, grid**3, atol=1e-12)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("dose", "effect")


def test_pipeline_that_encodes_text(on):
    X, y = pd.DataFrame({"town": list("abab")}), [1.0, 5, 3, 7]
    encode = make_column_transformer((OneHotEncoder(drop="first", sparse_output=False), ["town"]))
    model = make_pipeline(encode, lw.LinearRegression(backend=on.name)).fit(X, y)
    assert_allclose(points(lw.plot.residuals(model, X, y)), [[2, 6, 2, 6], [-1, -1, 1, 1]])


@pytest.mark.parametrize("plot", OF_DATA)
@pytest.mark.parametrize("constant", [False, True])
def test_many_rows_become_a_density_that_counts_them_all(on, rng, pyplot, plot, constant):
    X, y = correlated(rng, 50_000, 1)
    y = 0 * y if constant else y
    ax = pyplot.subplots()[1]
    assert plot(on.fit(X, y), on.put(X), on.put(y), ax=ax) is ax
    assert ax.collections[0].get_array().sum() == 50_000
    assert len(pyplot.get_fignums()) == 1
    ax.figure.canvas.draw()


def test_density_puts_rows_where_they_are(rng):
    X, y = correlated(rng, 5000, 1)
    y[np.argmin(X)] = 1000
    counts = lw.plot.fit_line(lw.LinearRegression().fit(X, y), X, y).collections[0].get_array()
    assert (counts[-1, 0], counts[-1].sum()) == (1, 1)


@pytest.mark.parametrize(("kind", "step"), [(lw.GDRegressor, "Step"), (lw.SGDRegressor, "Epoch")])
def test_history(on, rng, pyplot, kind, step):
    model = on.fit(*correlated(rng), kind=kind, max_iter=30, tol=0)
    loss, weights = lw.plot.history(model)
    path = model.history_
    assert_allclose(loss.lines[0].get_data(), [path.iteration, path.loss])
    assert_allclose([line.get_ydata() for line in weights.lines], [*path.coef.T, path.intercept])
    assert legend(weights) == ["x0", "x1", "x2", "x3", "intercept"]
    assert loss.get_xlabel() == step
    ax = pyplot.subplots()[1]
    assert lw.plot.history(model, ax=ax) is ax
    assert len(ax.lines) == 1


def test_history_of_many_features_names_the_largest(rng):
    X = pd.DataFrame(rng.normal(size=(999, 200)), columns=[f"f{j}" for j in range(200)])
    model = make_pipeline(StandardScaler(), lw.GDRegressor()).fit(X, X @ 0.8 ** np.arange(200))
    _, weights = lw.plot.history(model)
    assert legend(weights) == [*X.columns[:10], "intercept", "190 smaller"]


@pytest.mark.parametrize("name", [r"$\nonsense$ and $", "_private"])
def test_names_stay_text(rng, name):
    X, y = correlated(rng, 50, 1)
    X, y = pd.DataFrame({name: X[:, 0]}), pd.Series(y, name=name)
    model = lw.GDRegressor().fit(X, y)
    axes = [plot(model, X, y) for plot in OF_DATA]
    assert all(name in ax.get_xlabel() for ax in axes)
    weights = lw.plot.history(model)[1]
    assert name in legend(weights)
    for ax in (*axes, weights):
        ax.figure.canvas.draw()  # a formula with an unknown symbol would raise


def test_bad_calls_are_named_and_draw_nothing(rng, pyplot):
    X, y = correlated(rng)
    model = lw.LinearRegression().fit(X, y)
    calls = {
        "LinearRegression has no history_": lambda: lw.plot.history(model),
        "X has 4 columns": lambda: lw.plot.fit_line(model, X, y),
        "X has 500 rows, but y has 9": lambda: lw.plot.residuals(model, X, y[:9]),
        "y contains NaN": lambda: lw.plot.residuals(model, X, y * np.nan),
        "indexes": lambda: lw.plot.residuals(model, pd.DataFrame(X), pd.Series(y)[::-1]),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()
    assert not pyplot.get_fignums()


def test_without_matplotlib(rng, monkeypatch):
    X, y = correlated(rng)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        lw.plot.residuals(lw.LinearRegression().fit(X, y), X, y)


@pytest.mark.parametrize("model", [lw.RidgeCV(cv=3), lw.ElasticNetCV([0.3, 1], alphas=9)])
def test_path_and_cv(on, rng, model):
    X, y = correlated(rng)
    model = model.set_params(backend=on.name).fit(pd.DataFrame(X, columns=list("ab$d")), y)
    ax = lw.plot.path(model)
    assert legend(ax) == list("ab$d")
    assert_allclose([line.get_ydata() for line in ax.lines[:4]], model.coef_path_)
    assert model.alpha_ in ax.lines[0].get_xdata()
    ax = lw.plot.cv(model)
    *curves, chosen = ax.lines[: -1 if hasattr(model, "alpha_1se_") else None]
    assert_allclose(np.squeeze([it.get_ydata() for it in curves]), model.mse_path_.mean(axis=-1))
    assert chosen.get_xdata()[0] == model.alpha_


def test_cv_of_one_of_several_targets(rng):
    model = lw.RidgeCV(alpha_per_target=True).fit(*correlated(rng, n_targets=2))
    assert_allclose(lw.plot.cv(model, target=1).lines[0].get_ydata(), model.mse_path_[1, :, 0])
    assert_allclose(lw.plot.path(model, target=1).lines[0].get_ydata(), model.coef_path_[1, 0])


def test_coefficients(on, rng):
    X, y = correlated(rng)
    model = on.fit(X, y)
    for source in (model, summary := model.summary()):
        ax = lw.plot.coefficients(source)
        segments = np.array(ax.collections[0].get_segments())
        assert_allclose(segments[..., 0], summary.conf_int[1:])
        assert [text.get_text() for text in ax.get_yticklabels()] == summary.names[1:]
    wide = on.fit(*correlated(rng, n_features=50))
    assert len(lw.plot.coefficients(wide).get_yticks()) == 30


def test_diagnostics_of_a_pipeline(on, rng):
    X, y = correlated(rng)
    pipeline = make_pipeline(StandardScaler(), lw.LinearRegression(backend=on.name)).fit(X, y)
    influence = lw.LinearRegression().fit(X, y).influence(X, y)
    by_fit, by_quantile, by_leverage = lw.plot.diagnostics(pipeline, X, y)
    assert_allclose(points(by_fit), [pipeline.predict(X), influence.studentized])
    assert_allclose(points(by_quantile)[1], np.sort(influence.studentized))
    assert_allclose(points(by_leverage)[0], influence.leverage)


@pytest.mark.parametrize("plot", [lw.plot.path, lw.plot.cv, lw.plot.coefficients])
def test_a_model_without_that_picture(rng, plot):
    with pytest.raises(ValueError, match="This Ridge has no"):
        plot(lw.Ridge().fit(*correlated(rng)))
