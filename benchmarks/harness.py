"""Generated data, side-by-side timing and Markdown tables."""

import time
import tracemalloc

import numpy as np
import scipy.sparse


def correlated(n_rows, n_features, dtype="float64", seed=0):
    """Columns with a correlation of 0.5 and means of 3 to 35 standard deviations; R² near 0.7."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_features))
    X += rng.standard_normal((n_rows, 1))
    X += rng.uniform(5, 50, n_features)
    y = X @ rng.standard_normal(n_features)
    y += 0.65 * y.std() * rng.standard_normal(n_rows)
    return X.astype(dtype, copy=False), y.astype(dtype, copy=False)


def independent(n_rows, n_features):
    """The best case for coordinate descent. A tenth of the features, or at most 50, matter."""
    rng = np.random.default_rng(0)
    X, used = rng.standard_normal((n_rows, n_features)), min(n_features // 10, 50)
    y = X[:, :used] @ rng.standard_normal(used)
    return X, y + 0.65 * y.std() * rng.standard_normal(n_rows)


def one_hot(n_rows, n_features, n_columns=10):
    """Sparse codes of categorical columns, in which a level's frequency is 1 / its rank."""
    rng, n_levels = np.random.default_rng(0), n_features // n_columns
    frequencies = 1 / np.arange(1, n_levels + 1)
    levels = rng.choice(n_levels, (n_rows, n_columns), p=frequencies / frequencies.sum())
    features = (levels + n_levels * np.arange(n_columns)).astype(np.int32).ravel()
    starts = np.arange(0, features.size + 1, n_columns, dtype=np.int32)
    X = scipy.sparse.csr_array((np.ones(features.size), features, starts), (n_rows, n_features))
    return X, X @ rng.standard_normal(n_features) + rng.standard_normal(n_rows)


def many_targets(n_rows, n_features, n_targets):
    """From almost no noise to mostly noise, so that the targets want different penalties."""
    X, rng = correlated(n_rows, n_features)[0], np.random.default_rng(1)
    Y = rng.standard_normal((n_rows, n_targets)) * np.geomspace(1, 1000, n_targets)
    Y += X @ rng.standard_normal((n_features, n_targets))
    return X, Y


def largest_alpha(X, y):
    return float(abs((y - y.mean()) @ X).max()) / len(y)


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.0f}"


def descent_over_rows(xp, X, y, rate, steps):
    """The textbook loop, and its coefficients after each step."""
    coef, intercept = xp.zeros(X.shape[1], dtype=X.dtype), 0.0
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


def check(found, expected, dtype, tol=1e-10):
    """A time counts only if the answer is right."""
    if not (off := error(found, expected)) < (1e-4 if dtype == "float32" else tol):
        raise AssertionError(f"the answer is off by {off:.1e}")


def ms(seconds):
    return f"{seconds * 1e3:,.0f}" if seconds > 0.01 else f"{seconds * 1e3:.2f}"


def times(ratio):
    if ratio < 0.01:
        return "under 0.01×"
    return f"{ratio:.0f}×" if ratio >= 10 else f"{ratio:.2f}×"


def shape_label(n_rows, n_features):
    def short(count):
        for size, suffix in ((10**6, "M"), (1000, "k")):
            if count % size == 0 and count > 1000:
                return f"{count // size}{suffix}"
        return str(count)

    return f"{short(n_rows)} × {short(n_features)}"


def print_table(title, rows, file=None):
    """Print dictionaries as the rows of a table, as they come."""
    print(f"\n### {title}\n", file=file)
    for number, row in enumerate(rows):
        if number == 0:
            print("|", " | ".join(row), "|", file=file)
            print("|" + "---|" * len(row), file=file)
        print("|", " | ".join(map(str, row.values())), "|", file=file, flush=True)
