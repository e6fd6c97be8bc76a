"""Draw the README's chart from the tables in the docs: `python -m benchmarks.chart`."""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
# Each bar's label, how its row starts, and the heading of its gain.
BARS = [
    ("Least squares, 1M × 100", "| 1M × 100 | float64 |", "Gain on the fastest"),
    ("Ridge, 500k × 100", "| `Ridge` | 500k × 100 |", "Gain on the fastest"),
    ("Lasso, 500k × 100", "| `Lasso` | 500k × 100 |", "Gain on the fastest"),
    ("LassoCV, 500k × 100", "| `LassoCV`, 5 folds | 500k × 100 |", "Gain on the fastest"),
    ("RidgeCV, 500k × 100", "| `RidgeCV`, 20 alphas, leave-one-out | 500k", "Gain on the fastest"),
    ("Robust errors, 500k × 100", "| HC1 |", "Gain"),
    ("Wide least squares, 1000 × 20k", "| `LinearRegression` | 1000 × 20k", "Gain on the fastest"),
    ("Wide ridge, 1000 × 20k", "| `Ridge` | 1000 × 20k", "Gain on the fastest"),
    ("Sparse ridge, 500k × 100k", "| `Ridge`, sparse", "Gain on the fastest"),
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
    _, ax = plt.subplots(figsize=(7.5, 3.3), layout="constrained")
    bars = ax.barh([label for label, *_ in BARS], [float(gain[:-1]) for gain in gains], log=True)
    ax.bar_label(bars, gains, padding=3)
    ax.axvline(1, color="0.3", linewidth=0.8)
    ax.set(xlim=(0.5, 200), xlabel="Speed as a multiple of the fastest peer's, on two CPU cores")
    ax.set_xticks([1, 10, 100], ["1×", "10×", "100×"])
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    ax.figure.savefig(DOCS / "speed.png")
