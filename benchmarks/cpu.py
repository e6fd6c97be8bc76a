"""Speed and memory on the CPU: `python -m benchmarks.cpu [table ...]`."""

import argparse
import io
import itertools
import subprocess
import sys
import warnings
from functools import partial
from importlib.metadata import version

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge, SGDRegressor
from threadpoolctl import threadpool_info

import leastwise as lw

from .harness import (
    check,
    correlated,
    descent_over_rows,
    error,
    ms,
    peak_megabytes,
    print_table,
    race,
    shape_label,
    times,
)
from .inference import inference
from .lasso import lasso
from .many import many
from .panels import panels
from .penalised import penalised, shapes
from .sources import sources, stream
from .survey import growth, survey
from .tables import categories, lazy, missing, one_row

PEERS = {"Ridge": partial(Ridge, 1e-9), "LinearRegression": LinearRegression}
try:
    import sklearnex.linear_model
except ImportError:
    print("scikit-learn-intelex is not installed, so the fastest peer is missing.")
else:
    PEERS = {"intelex": sklearnex.linear_model.LinearRegression} | PEERS

TALL = [(5_000_000, 10), (2_000_000, 32), (1_000_000, 100)]


def problems(shapes):
    for shape, dtype in itertools.product(shapes, ["float64", "float32"]):
        yield {"Shape": shape_label(*shape), "Type": dtype}, *correlated(*shape, dtype)


def coef_of(make, *arguments):
    return lambda: make().fit(*arguments).coef_


def reference(X, y, weights=None):
    """Centred normal equations in float64, which are safe on this well-conditioned data."""
    return Ridge(1e-12).fit(X.astype(float), y.astype(float), weights).coef_


def peak_flops(dtype):
    square = np.ones((3000, 3000), dtype)
    return 2 * 3000**3 / race({"": partial(np.dot, square, square.copy())}, 3)[0][""]


def fit():
    """`fit`, in ms"""
    sizes = [(20_000, 18), (10_000_000, 3), *TALL, (400_000, 200), (100_000, 1000)]
    peaks = {dtype: peak_flops(dtype) for dtype in ("float64", "float32")}
    for row, X, y in problems(sizes):
        ones = np.ones(X.size // 100, X.dtype)
        limits = {"read": partial(np.dot, X.reshape(100, -1), ones), "XᵀX": partial(np.dot, X.T, X)}
        makers = {"leastwise": lw.LinearRegression} | PEERS
        calls = {name: coef_of(make, X, y) for name, make in makers.items()}
        best, answers = race(limits | calls, budget=1)
        expected, fastest = reference(X, y), min(PEERS, key=best.get)
        check(answers["leastwise"], expected, X.dtype)
        limit = max(best.pop("read"), X.size * (X.shape[1] + 1) / peaks[row["Type"]])
        errors = (error(answers[name], expected) for name in ("leastwise", fastest))
        yield (
            row
            | {"Limit": ms(limit)}
            | {name: ms(seconds) for name, seconds in best.items()}
            | {
                "Gain on the fastest": times(best[fastest] / best["leastwise"]),
                "Our error; its": "; ".join(f"{it:.0e}" for it in errors),
            }
        )


def first_call():
    """A process's first `fit`, which compiles, beside its best, in ms"""
    script = (
        "import sys, timeit, numpy, leastwise\n"
        "X = numpy.random.default_rng(0).random(tuple(map(int, sys.argv[1:])))\n"
        "fit = lambda y=X[:, 0] ** 2: leastwise.LinearRegression().fit(X, y)\n"
        "print(*timeit.repeat(fit, number=1))"
    )
    for shape in TALL:
        command = [sys.executable, "-c", script, *map(str, shape)]
        first, *later = map(float, subprocess.check_output(command).split())
        yield {"Shape": shape_label(*shape), "First": ms(first), "Best": ms(min(later))}


def ridge():
    """`Ridge`, in ms"""
    makers = {"leastwise": lw.Ridge, "scikit-learn": Ridge}
    makers |= {"intelex": sklearnex.linear_model.Ridge} if "intelex" in PEERS else {}
    for row, X, y in problems(TALL):
        best, answers = race({name: coef_of(make, X, y) for name, make in makers.items()}, budget=1)
        check(answers["leastwise"], Ridge().fit(X.astype(float), y.astype(float)).coef_, X.dtype)
        yield row | gain(best, min(list(makers)[1:], key=best.get))


def variants():
    """Other inputs, as multiples of the time for plain C order"""
    for row, X, y in problems(TALL):
        weights = np.random.default_rng(1).uniform(0.5, 2, len(X)).astype(X.dtype)
        collinear = X.copy()
        collinear[:, -1] = X[:, 0]
        inputs = {
            "plain": (X, y),
            "Fortran order": (np.asfortranarray(X), y),
            "Weights": (X, y, weights),
            "One collinear column": (collinear, y),
        }
        with warnings.catch_warnings(action="ignore", category=lw.RankWarning):
            best, answers = race(
                {k: coef_of(lw.LinearRegression, *v) for k, v in inputs.items()}, 9
            )
        check(answers["Fortran order"], answers["plain"], X.dtype)
        check(answers["Weights"], reference(X, y, weights), X.dtype)
        check(answers["One collinear column"][1:-1], reference(X[:, :-1], y)[1:], X.dtype)
        plain = best.pop("plain")
        yield row | {name: times(seconds / plain) for name, seconds in best.items()}


def descent():
    """700 plain gradient steps, in ms"""
    for row, X, y in problems([(500_000, 100)]):
        rate = 1 / float(np.mean(X[:1000] ** 2) * X.shape[1])
        plain = {"accelerate": False, "standardize": False, "tol": 0}
        model = lw.GDRegressor(learning_rate=rate, max_iter=700, **plain)
        best, answers = race(
            {
                "leastwise": lambda model=model, X=X, y=y: model.fit(X, y).history_.coef,
                "NumPy loop": partial(descent_over_rows, np, X, y, rate, 700),
            }
        )
        check(answers["leastwise"], answers["NumPy loop"], X.dtype)
        yield row | gain(best, "NumPy loop")


def stochastic():
    """SGD at 500k × 100: ours on raw data, scikit-learn's on data standardised beforehand"""
    X, y = correlated(500_000, 100)
    standardised, scaled_y = (X - X.mean(axis=0)) / X.std(axis=0), (y - y.mean()) / y.std()
    contenders = {
        "leastwise": (lw.SGDRegressor(random_state=0), X, y),
        "scikit-learn": (SGDRegressor(random_state=0), standardised, scaled_y),
        "scikit-learn, `average=True, max_iter=1, eta0=0.003`": (
            SGDRegressor(average=True, max_iter=1, eta0=0.003, tol=None, random_state=0),
            standardised,
            scaled_y,
        ),
    }
    best, _ = race({k: partial(model.fit, *rows) for k, (model, *rows) in contenders.items()})
    least = 1 - Ridge(1e-12).fit(X, y).score(X, y)
    for name, (model, *rows) in contenders.items():
        yield {
            "SGDRegressor": name,
            "ms": ms(best[name]),
            "Multiple of our time": times(best[name] / best["leastwise"]),
            "MSE above the least": f"{(1 - model.score(*rows)) / least - 1:.3%}",
        }


def plots():
    """A plot of 10M rows, predicted, drawn and saved as PNG"""
    import matplotlib.pyplot as plt

    def draw(plot):
        figure = plot(model, X, y).figure
        figure.savefig(io.BytesIO())
        plt.close(figure)

    plt.switch_backend("agg")
    for plot, n_features in (
        (lw.plot.fit_line, 1),
        (lw.plot.actual_vs_predicted, 10),
        (lw.plot.residuals, 10),
    ):
        X, y = correlated(10_000_000, n_features)
        model = lw.LinearRegression().fit(X, y)
        best, _ = race({"": partial(draw, plot)})
        yield {"Plot": f"`{plot.__name__}`", "Features": n_features, "ms": ms(best[""])}


def predict():
    """`predict` and `score`: our ms, and the gain on scikit-learn"""
    for row, X, y in problems(TALL):
        models = [it().fit(X[:9999], y[:9999]) for it in (lw.LinearRegression, LinearRegression)]
        for method, arguments in (("predict", (X,)), ("score", (X, y))):
            calls = (partial(getattr(model, method), *arguments) for model in models)
            best, answers = race(dict(enumerate(calls)))
            check(answers[0], answers[1], X.dtype)
            row[f"`{method}`"] = f"{ms(best[0])} ({times(best[1] / best[0])})"
        yield row


def gain(best, peer):
    cells = {name: ms(seconds) for name, seconds in best.items()}
    return cells | {"Gain": times(best[peer] / best["leastwise"])}


def memory():
    """Peak memory of `fit` beyond the input"""
    for row, X, y in problems([(500_000, 10), (20_000_000, 10), (100_000, 200), (1_000_000, 200)]):
        yield row | {"MB": peak_megabytes(partial(lw.LinearRegression().fit, X, y))}


TABLES = {
    table.__name__: table
    for tables in (
        (fit, first_call, variants, ridge, penalised, lasso, inference, panels, many, shapes),
        (descent, stochastic, predict, categories, missing, one_row, lazy),
        (sources, stream, survey, growth, plots, memory),
    )
    for table in tables
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; by default all")
    names = parser.parse_args().tables or TABLES
    blas = next((pool for pool in threadpool_info() if pool["user_api"] == "blas"), {})
    print(*(f"{name} {version(name)}" for name in ("numpy", "scikit-learn")), sep=", ")
    print(*(f"{key}: {blas.get(key)}" for key in ("internal_api", "architecture", "num_threads")))
    for name in names:
        print_table(TABLES[name].__doc__, TABLES[name]())


if __name__ == "__main__":
    main()
