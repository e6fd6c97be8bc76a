"""Draw the README's chart from the tables in the docs: `python -m benchmarks.chart`."""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
# Each bar's label with the fastest peer, how its row starts, and the heading of its gain.
FASTEST, FASTER = "Gain on the fastest", "Gain on the faster"
BARS = [
    ("Least squares, 5M × 10 (intelex)", "| 5M × 10 | float64 |", FASTEST),
    ("Least squares, 1M × 100 (intelex)", "| 1M × 100 | float64 |", FASTEST),
    ("LassoCV, 200k × 100 (scikit-learn)", "| 200k × 100, tall | 5 folds", FASTEST),
    ("LassoCV, 200 × 10k (glmnet)", "| 200 × 10k, wide | 5 folds", FASTEST),
    ("LassoCV, sparse one-hot (glmnet)", "| 100k × 20k, one-hot | 5 folds", FASTEST),
    ("Ridge, 50,000 levels (scikit-learn)", "| 50,000 | `Ridge`", FASTEST),
    ("Worker and year effects, 10M rows (fixest)", "| 10M | Worker and year", FASTEST),
    ("Three effects, few movers, 1M rows (pyfixest)", "| 1M | Three, movers", FASTEST),
    ("20,000 groups, 2M × 5 (polars-ds)", "| 2M × 5 | 20,000 groups", FASTER),
    ("Rolling windows, 1M × 5 (polars-ds)", "| 1M × 5 | windows of 252", FASTER),
]


def cell(start, heading):
    for table in (DOCS / "benchmarks.md").read_text("utf-8").split("\n\n"):
        head, *rows = table.splitlines()
        headings = [name.strip() for name in head.split("|")]
        for row in rows:
            if row.startswith(start) and heading in headings:
                return row.split("|")[headings.index(heading)].strip()
    raise LookupError(f"no row starts with {start!r}")


if __name__ == "__main__":
    gains = [cell(start, heading) for _, start, heading in BARS]
    _, ax = plt.subplots(figsize=(8.5, 3.5), layout="constrained")
    bars = ax.barh([label for label, *_ in BARS], [float(gain[:-1]) for gain in gains], log=True)
    ax.bar_label(bars, gains, padding=3)
    ax.axvline(1, color="0.3", linewidth=0.8)
    ax.set(xlim=(0.5, 25), xlabel="Speed as a multiple of the fastest peer's, on two CPU cores")
    ax.set_xticks([1, 2, 5, 10, 20], ["1×", "2×", "5×", "10×", "20×"])
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    ax.figure.savefig(DOCS / "speed.png")
