"""Fits by group and over windows, beside polars-ds and polars-ols."""

import warnings
from functools import partial

import numpy as np
import polars as pl
import polars_ds
import polars_ols

import leastwise as lw

from .harness import check, correlated, ms, race, shape_label, times


def frame(n_rows, n_features, n_groups=1):
    X, y = correlated(n_rows, n_features)
    groups = np.random.default_rng(1).permutation(n_rows) % n_groups
    return pl.from_numpy(X).with_columns(y=y, group=groups)


def by_group(rows, names):
    def with_polars(expression):
        return rows.group_by("group").agg(expression.alias("coef"))

    ds = {"add_bias": True, "singular_x_tol": 0}  # by default it takes 20 such columns for singular
    ols = {"add_intercept": True, "mode": "coefficients", "solve_method": "chol"}
    return {
        "leastwise": partial(lw.fit_groups, rows, "y", "group"),
        "polars-ds": partial(with_polars, polars_ds.lin_reg(*names, target="y", **ds)),
        "polars-ols": partial(with_polars, pl.col("y").least_squares.ols(*names, **ols)),
    }


def by_window(rows, names, window):
    ds = polars_ds.rolling_lin_reg(*names, target="y", window_size=window, add_bias=True)
    ols = polars_ols.compute_rolling_least_squares(
        "y",
        *names,
        add_intercept=True,
        mode="coefficients",
        rolling_kwargs=polars_ols.RollingKwargs(window_size=window),
    )
    return {
        "leastwise": partial(lw.fit_rolling, rows, "y", window, features=names),
        "polars-ds": partial(rows.select, ds),
        "polars-ols": partial(rows.select, ols),
    }


def many(widths=(2, 5, 20)):
    """Many small fits from a Polars frame, in ms. Only ours include standard errors and R²"""
    cases = [("groups", count) for count in (200, 20_000, 50_000)]
    cases += [("window", length) for length in (252, 2520)]
    for n_features, (kind, size) in ((width, case) for width in widths for case in cases):
        n_rows = 2_000_000 if kind == "groups" else 1_000_000
        rows = frame(n_rows, n_features, size if kind == "groups" else 1)
        names = rows.columns[:n_features]
        calls = by_group(rows, names) if kind == "groups" else by_window(rows, names, size)
        with warnings.catch_warnings(action="ignore", category=lw.RankWarning):
            best, answers = race(calls, rounds=3, budget=1)
        own = rows.filter(group=size - 1) if kind == "groups" else rows.tail(size)
        expected = np.linalg.lstsq(np.c_[own.select(names), np.ones(len(own))], own["y"])[0][:-1]
        check(answers["leastwise"].coef[-1], expected, "float64")
        theirs = answers["polars-ds"]
        last = (
            theirs.filter(group=size - 1)["coef"][0]
            if kind == "groups"
            else theirs[-1, 0]["coeffs"]
        )
        check(np.array(last)[:-1], expected, "float64", 1e-3)
        seconds = best.pop("leastwise")
        yield {
            "Shape": shape_label(n_rows, n_features),
            "Fits": f"{size:,} groups" if kind == "groups" else f"windows of {size:,}",
            "leastwise": ms(seconds),
            **{name: ms(it) for name, it in best.items()},
            "Gain on the faster": times(min(best.values()) / seconds),
        }
