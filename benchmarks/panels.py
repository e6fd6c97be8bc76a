"""Fixed effects beside R's fixest and pyfixest."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pyfixest

import leastwise as lw

from .harness import check, ms, peak_megabytes, race, shape_label, times
from .outside import in_r

FEATURES = [f"x{j}" for j in range(10)]
R_SETUP = """
suppressMessages(library(fixest)); setFixest_nthreads(parallel::detectCores())
rows <- as.data.frame(matrix(given("rows"), ncol = 14))
names(rows) <- c(paste0("x", 0:9), "y", "worker", "firm", "year")
for (name in c("worker", "firm", "year")) rows[[name]] <- as.integer(rows[[name]])
"""


def movers(rng, worker, year):
    """Firms of very unequal sizes. A worker rarely moves, and then mostly to a neighbour."""
    n_rows, n_workers = len(worker), worker[-1] + 1
    edges = np.cumsum(rng.pareto(1.2, n_workers // 8) + 1)
    place = (rng.random(n_workers)[worker] + rng.normal(0, 0.002, n_rows)) % 1
    place = np.where(rng.random(n_rows) < 0.02, rng.random(n_rows), place)
    starts_job = (year == 0) | (rng.random(n_rows) < 0.03)
    last_start = np.maximum.accumulate(np.arange(n_rows) * starts_job)
    return np.searchsorted(edges, place * edges[-1])[last_start]


def panel(n_rows, kind):
    """Workers are seen for ten years. Except among movers, there is a firm for every 23."""
    rng, (worker, year), n_firms = (
        np.random.default_rng(0),
        np.divmod(np.arange(n_rows), 10),
        n_rows // 230,
    )
    if kind == "movers":
        firm = movers(rng, worker, year)
    elif kind == "ring":
        firm = np.arange(n_rows) % n_firms
    elif kind == "band":
        firm = np.clip(worker // 23 + rng.integers(-10, 11, n_rows), 0, n_firms - 1)
    else:
        firm = rng.integers(n_firms, size=n_rows)
    effects = rng.normal(size=worker[-1] + 1)[worker] + rng.normal(size=firm.max() + 1)[firm]
    columns = {name: rng.normal(size=n_rows) + effects for name in FEATURES}
    y = sum(j * it for j, it in enumerate(columns.values(), 1)) + effects + year / 10
    labels = {"worker": worker, "firm": firm, "year": year}
    return pd.DataFrame(columns | {"y": y + rng.normal(size=n_rows)} | labels)


PANELS = {
    "Worker": ("mixed", "worker"),
    "Worker and year": ("mixed", "worker + year"),
    **{f"Three, {it}": (it, "worker + firm + year") for it in ("mixed", "ring", "band", "movers")},
}


def by_pyfixest(formula, rows, demeaner):
    options = {"lean": True, "copy_data": False, "store_data": False}
    return pyfixest.feols(formula, rows, vcov="iid", demeaner=demeaner, **options).coef().to_numpy()


def panels(sizes=(1_000_000, 10_000_000), names=PANELS):
    """Fixed effects, with 10 features and classical errors, from a frame, in ms"""
    for n_rows, name in ((n_rows, name) for n_rows in sizes for name in names):
        kind, effects = PANELS[name]
        rows, formula = panel(n_rows, kind), f"y ~ {' + '.join(FEATURES)} | {effects}"
        calls = {"leastwise": lambda formula=formula, rows=rows: lw.ols(formula, rows).coef}
        calls["pyfixest (LSMR)"] = partial(by_pyfixest, formula, rows, pyfixest.LsmrDemeaner())
        # Alternating projections take many minutes on a thin panel, and fixest's on a large one.
        projects = kind == "mixed" or n_rows <= 1_000_000
        if kind == "mixed":
            calls["pyfixest (MAP)"] = partial(by_pyfixest, formula, rows, pyfixest.MapDemeaner())
        with warnings.catch_warnings(action="ignore"):
            best, answers = race(calls, rounds=3)
        if projects and (found := in_r(R_SETUP, f"coef(feols({formula}, rows, 'iid'))", rows=rows)):
            best["fixest"], answers["fixest"] = found
        seconds, ours = best.pop("leastwise"), answers.pop("leastwise")
        check(ours, answers["pyfixest (LSMR)"], "float64", 1e-8)
        yield {
            "Rows": shape_label(n_rows, 10).split()[0],
            "Effects": name,
            "leastwise": ms(seconds),
            "Peers": "; ".join(f"{peer} {ms(best[peer])}" for peer in sorted(best, key=best.get)),
            "Gain on the fastest": times(min(best.values()) / seconds),
            "Our MB beyond the input": peak_megabytes(calls["leastwise"]),
        }
