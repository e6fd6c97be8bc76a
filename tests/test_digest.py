"""The digest, and what the pass costs in reads and memory."""

import tracemalloc

import numpy as np
import pytest
from exact import exact_fit
from numpy.testing import assert_allclose
from problems import assert_fits, correlated

import leastwise as lw
from leastwise._backends import numpy_backend
from leastwise._data import Intake, Table, as_dataset
from leastwise._digest import digest_dataset


def digest_of(on, X, y, weights=None):
    return digest_dataset(as_dataset(on.put(X), on.put(y), on.put(weights), Intake()), on.backend)


@pytest.mark.parametrize("shape", [(3, 7), (7, 7), (8, 7), (9001, 1), (9001, 3), (9001, 40)])
@pytest.mark.parametrize("n_targets", [1, 2, 11])
@pytest.mark.parametrize("order", "CF")
def test_is_the_same_problem_in_fewer_rows(on, rng, shape, n_targets, order):
    X, Y = correlated(rng, *shape, n_targets)
    weights = rng.exponential(size=len(X)) * (np.arange(len(X)) != 1)
    digest = digest_of(on, np.asarray(X, order=order), Y, weights)

    assert (digest.n_rows, len(digest.R) <= min(shape)) == (len(X) - 1, True)
    assert_allclose(digest.weight, weights.sum(), rtol=1e-13)
    assert_allclose(digest.x_mean, np.average(X, 0, weights), rtol=1e-13)
    W = rng.normal(size=(shape[1], n_targets))
    errors = X @ W + digest.intercept(W) - Y
    from_digest = np.sum((digest.R @ W - digest.C) ** 2, axis=0) + digest.rmse**2
    assert_allclose(from_digest, np.average(errors**2, 0, weights), rtol=1e-11)


def test_cannot_be_changed(on, rng):
    with pytest.raises(ValueError, match="read-only"):
        digest_of(on, *correlated(rng)).R[0, 0] = 0


@pytest.mark.parametrize(("dtype", "noise"), [(np.float64, 1e-9), (np.float32, 1e-4)])
def test_residual_of_a_close_fit_does_not_cancel(on, rng, dtype, noise):
    X, _ = correlated(rng, 200, dtype=dtype)
    y = (X @ [1, 2, 3, 4] + noise * rng.normal(size=200)).astype(dtype)
    assert_allclose(digest_of(on, X, y).rmse ** 2, exact_fit(X, y).mse, rtol=1e-5)


@pytest.fixture
def reads_of_x(monkeypatch):
    """Collects the share of X in each block that is read."""
    shares, block = [], Table.parts

    def counted(table, rows, backend):
        if table.label == "X":
            shares.append((rows.stop - rows.start) / table.n_rows)
        return block(table, rows, backend)

    monkeypatch.setattr(Table, "parts", counted)
    return shares


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("last_column", "reads"), [("free", 1), ("ones", 1), ("close", 2), ("copy", 2)]
)
@pytest.mark.filterwarnings("ignore::leastwise.RankWarning")
def test_reads_once_or_if_ill_conditioned_twice(
    on, kind, rng, reads_of_x, dtype, last_column, reads
):
    X, y = correlated(rng, 20_000, dtype=dtype)
    close = X[:, 0] + (3e-3 if dtype == np.float64 else 5e-2) * X[:, -1]
    X[:, -1] = {"free": X[:, -1], "ones": 1, "close": close, "copy": X[:, 0]}[last_column]
    on.fit(
        X,
        y,
        rng.uniform(size=len(X)),
        kind=kind,
        **({"tol": 1e-2} if kind is lw.GDRegressor else {}),
    )
    assert sum(reads_of_x) == pytest.approx(reads)


@pytest.mark.parametrize("threads", [2, 16])
@pytest.mark.parametrize(
    ("n_features", "dtype"), [(3, np.float32), (200, np.int16), (200, np.float32)]
)
def test_memory_beyond_the_input_is_under_64_mb(rng, monkeypatch, threads, n_features, dtype):
    monkeypatch.setattr(numpy_backend, "allowed_threads", lambda: threads)
    X = rng.integers(0, 999, (24_000_000 // n_features, n_features), np.int16).astype(dtype)
    X[:, -1] = X[:, 0]
    y = X[:, 1] + X[::-1, 0]
    tracemalloc.start()
    try:
        with pytest.warns(lw.RankWarning):
            model = lw.LinearRegression().fit(X, y, sample_weight=X[::-1, 1])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 64e6
    assert model.coef_[1] == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("n_features", [1, 2, 3, 5, 6, 7, 16, 33, 130])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_width_and_order(on, rng, n_features, order, dtype):
    X, y = correlated(rng, 1_000_000 // (n_features + 20) + 3, n_features, dtype=dtype)
    weights = rng.uniform(size=len(X))
    model = on.fit(np.asarray(X, order=order), y, weights)
    assert_fits(model, X, y, weights, 1e-10 if dtype == np.float64 else 1e-4)
