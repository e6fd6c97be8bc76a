"""Generated data, side-by-side timing and Markdown tables."""

import time

import numpy as np


def correlated(n_rows, n_features, dtype="float64", seed=0):
    """Columns with a correlation of 0.5 and means of 3 to 35 standard deviations; R² near 0.7."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_features))
    X += rng.standard_normal((n_rows, 1))
    X += rng.uniform(5, 50, n_features)
    y = X @ rng.standard_normal(n_features)
    y += 0.65 * y.std() * rng.standard_normal(n_rows)
    return X.astype(dtype, copy=False), y.astype(dtype, copy=False)


def descent_over_rows(xp, X, y, rate, steps):
    """The textbook loop, and its coefficients after each step."""
    coef, intercept = xp.zeros(X.shape[1], X.dtype), 0.0
    path = [coef]
    for _ in range(steps):
        residual = X @ coef + intercept - y
        coef = coef - rate / len(X) * (residual @ X)
        intercept = intercept - rate * residual.mean()
        path.append(coef)
    return xp.stack(path)


def race(contenders, rounds=5, pause=0.15, budget=2.0):
    """Each contender's best time in seconds, and its answer.

    They take turns, so that a busy spell hits all alike. The pause lets the last one's threads
    stop spinning. A quick one is repeated for 0.1 s a turn; a slow one stops at `budget` seconds.
    """
    best, answers, spent = {}, {}, dict.fromkeys(contenders, 0.0)
    for _ in range(rounds):
        for name, run in contenders.items():
            if spent[name] > budget:
                continue
            time.sleep(pause)
            turn = 0.0
            while turn == 0 or turn < min(pause, 0.1):
                start = time.perf_counter()
                answers[name] = run()
                seconds = time.perf_counter() - start
                best[name] = min(best.get(name, seconds), seconds)
                turn += seconds
            spent[name] += turn
    return best, answers


def error(found, expected):
    """The worst difference, relative to the largest value."""
    return float(np.abs(found - expected).max() / np.abs(expected).max())


def check(found, expected, dtype):
    """A time counts only if the answer is right."""
    if not (off := error(found, expected)) < (1e-4 if dtype == "float32" else 1e-10):
        raise AssertionError(f"the answer is off by {off:.1e}")


def ms(seconds):
    return f"{seconds * 1e3:,.0f}" if seconds > 0.01 else f"{seconds * 1e3:.2f}"


def times(ratio):
    return f"{ratio:.0f}×" if ratio >= 10 else f"{ratio:.2f}×"


def shape_label(n_rows, n_features):
    return f"{n_rows} × {n_features}".replace("000000 ", "M ").replace("000 ", "k ")


def print_table(title, rows, file=None):
    """Print dictionaries as the rows of a table, as they come."""
    print(f"\n### {title}\n", file=file)
    for number, row in enumerate(rows):
        if number == 0:
            print("|", " | ".join(row), "|", file=file)
            print("|" + "---|" * len(row), file=file)
        print("|", " | ".join(map(str, row.values())), "|", file=file, flush=True)
