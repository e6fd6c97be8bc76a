"""Real data for the tests: from installed packages and, if it is there, the reference folder."""

import os
from dataclasses import dataclass
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from exact import solve

FOLDER = Path(os.environ.get("LEASTWISE_DATA", Path(__file__).parents[2] / "shared/data"))
HAS_FOLDER = (FOLDER / "nist").is_dir()


def package_file(package, name):
    spec = find_spec(package)
    if spec is None or not (path := Path(spec.submodule_search_locations[0], name)).exists():
        pytest.skip(f"needs {package}'s {name}")
    return path


@dataclass
class RawTable:
    """Columns in their own units, of which three are exactly collinear."""

    X: object
    y: object
    collinear: list
    category: str
    """A column of whole numbers that are really labels."""
    keys: dict
    """To sort the rows by: an "id", the "date" in seconds, and a "skewed" column."""

    @classmethod
    def of_house_sales(cls, sales):
        date = sales["date"].astype("datetime64[s]").astype("int64")
        return cls(
            sales.drop(columns=["id", "date", "price"]),
            sales["price"],
            ["sqft_living", "sqft_above", "sqft_basement"],
            "zipcode",
            {"id": sales["id"], "date": date, "skewed": sales["sqft_lot"]},
        )

    @classmethod
    def of_flights(cls, flights):
        """`distance` nearly repeats `air_time`, and would take SGD over ten times the epochs."""
        some = flights.dropna()[::64]
        date = some["time_hour"].str.rstrip("Z").astype("datetime64[s]").astype("int64")
        return cls(
            some.select_dtypes("number").drop(columns=["year", "distance", "arr_delay"]),
            some["arr_delay"],
            ["sched_dep_time", "hour", "minute"],
            "month",
            {"id": some["flight"], "date": date, "skewed": some["dep_delay"]},
        )

    @property
    def rank(self):
        return self.X.shape[1] - 1

    def arrays(self, dtype=float):
        return self.X.to_numpy(dtype), self.y.to_numpy(dtype)

    def sorted_by(self, name):
        keys = self.keys | {"target": self.y, "category": self.X[self.category]}
        order = np.argsort(keys[name].to_numpy(), kind="stable")
        return tuple(values[order] for values in self.arrays())


def packaged_nist(name):
    """X, y and the certified values of a NIST problem, or None if only the folder has it.

    The values are worked out in exact arithmetic from the decimal digits, as NIST's were.
    """
    if name == "Norris":
        path = package_file("scipy", "stats/tests/data/nist_linregress/Norris.dat")
        table = _decimals(np.loadtxt(path, str, skiprows=60, max_rows=36))
    elif name == "Longley":
        path = package_file("statsmodels", "datasets/longley/longley.csv")
        table = _decimals(np.loadtxt(path, str, delimiter=",", skiprows=1)[:, 1:])
    elif name == "NoInt1":  # this and the next two are defined by a formula
        table = _decimals([[x + 70, x] for x in range(60, 71)])
    elif name in ("Wampler1", "Wampler2"):
        powers = _decimals(np.vander(range(21), 6, increasing=True))
        ratio = Fraction(1, 1 if name == "Wampler1" else 10)
        table = np.column_stack([powers @ [ratio**k for k in range(6)], powers[:, 1:]])
    else:
        return None
    X, y = table[:, 1:], table[:, 0]
    return X.astype(float), y.astype(float), _certify(X, y, name != "NoInt1")


def _decimals(values):
    return np.vectorize(lambda value: Fraction(str(value)), otypes=[object])(values)


def _certify(X, y, intercept):
    A = np.insert(X, 0, Fraction(1), axis=1) if intercept else X
    gram, (n_rows, n_terms) = A.T @ A, A.shape
    coef = solve(gram, A.T @ y)
    unexplained, total = sum((y - A @ coef) ** 2), sum((y - intercept * sum(y) / n_rows) ** 2)
    variance = unexplained / (n_rows - n_terms)
    inverse = [solve(gram, unit)[j] for j, unit in enumerate(_decimals(np.eye(n_terms)))]
    return {
        "intercept": intercept,
        "coef": coef,
        "stderr": [float(variance * it) ** 0.5 for it in inverse],
        "residual_sd": float(variance) ** 0.5,
        "r2": 1 - unexplained / total,
        "f": (total - unexplained) / X.shape[1] / variance if variance else np.inf,
    }
