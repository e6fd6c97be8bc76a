"""Correct digits on NIST's certified regressions: `python -m benchmarks.nist FOLDER`."""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np

import leastwise as lw

from .harness import print_table


def load(folder, name):
    """X, y and the certified values of one problem."""
    certified = json.loads((folder / "nist/certified.json").read_text())[name]
    table = np.loadtxt(folder / f"nist/{name}.csv", delimiter=",", skiprows=1)
    X = table[:, 1:] ** np.arange(1, (certified.get("degree") or 1) + 1)
    return X, table[:, 0], certified


def correct_digits(found, certified):
    """Of the worst coefficient, out of the 15 that are certified. The intercept comes first."""
    expected = np.array(certified["coef"], dtype=float)
    worst = np.max(np.abs(found[-len(expected) :] / expected - 1))
    return abs(np.log10(np.clip(worst, 1e-15, 1)))


def rows(folder):
    import statsmodels.api as sm
    from sklearn.linear_model import LinearRegression

    for name in json.loads((folder / "nist/certified.json").read_text()):
        X, y, certified = load(folder, name)
        found = {}
        for label, kind in (("leastwise", lw.LinearRegression), ("scikit-learn", LinearRegression)):
            model = kind(fit_intercept=certified["intercept"]).fit(X, y)
            found[label] = np.r_[model.intercept_, model.coef_]
        with warnings.catch_warnings(action="ignore"):
            design = sm.add_constant(X) if certified["intercept"] else X
            found["statsmodels"] = sm.OLS(y, design).fit().params
        digits = {label: f"{correct_digits(coef, certified):.1f}" for label, coef in found.items()}
        yield {"Problem": name} | digits


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the reference data; see docs/development.md")
    print_table("Correct digits of the worst coefficient", rows(parser.parse_args().folder))
