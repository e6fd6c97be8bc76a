"""The table for standard errors."""

from functools import partial

import numpy as np
import statsmodels.api as sm

import leastwise as lw

from .harness import check, correlated, ms, peak_megabytes, race, times


def ours(X, y, cov, groups):
    rows = () if cov == "classical" else (X, y)
    return lw.LinearRegression().fit(X, y).summary(*rows, cov=cov, groups=groups).stderr


def theirs(design, y, cov, groups):
    options = {} if groups is None else {"cov_kwds": {"groups": groups}}
    return sm.OLS(y, design).fit(cov_type=cov.replace("classical", "nonrobust"), **options).bse


def inference():
    """A fit and its standard errors at 500k × 100, in ms"""
    X, y = correlated(500_000, 100)
    design, labels = sm.add_constant(X), np.random.default_rng(0).integers(1000, size=len(X))
    for name, cov, groups in (
        ("Classical", "classical", None),
        ("HC1", "HC1", None),
        ("Clustered on 1,000 groups", "cluster", labels),
    ):
        calls = {
            "leastwise": partial(ours, X, y, cov, groups),
            "statsmodels": partial(theirs, design, y, cov, groups),
        }
        best, answers = race(calls)
        check(answers["leastwise"] / answers["statsmodels"], np.ones(101), X.dtype, 1e-8)
        yield (
            {"Covariance": name}
            | {contender: ms(seconds) for contender, seconds in best.items()}
            | {
                "Gain": times(best["statsmodels"] / best["leastwise"]),
                "Our MB beyond the input": peak_megabytes(calls["leastwise"]),
            }
        )
