"""The registry, the fallback and the threads."""

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import assert_fits, correlated
from threadpoolctl import threadpool_info, threadpool_limits

import leastwise as lw
from leastwise._backends import registry


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))


@pytest.fixture
def _no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)


def test_cupy_is_imported_only_when_asked_for(tmp_path):
    (tmp_path / "cupy.py").write_text("raise SystemExit('imported')")
    fit = "import leastwise as lw; lw.LinearRegression({}).fit([[0], [1]], [0, 1]).predict([[2]])"
    for argument, output in (("", ""), ("backend='cupy'", "imported\n")):
        command = [sys.executable, "-c", fit.format(argument)]
        assert (
            subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr == output
        )


@pytest.mark.usefixtures("_no_cupy")
@pytest.mark.parametrize("name", ["cupy", "cupy:1"])
def test_falls_back_with_one_warning(kind, rng, name):
    X, y = correlated(rng)
    with pytest.warns(lw.BackendFallbackWarning, match="not installed.*pip install") as caught:
        model = kind(backend=name).fit(X, y)
    assert (len(caught), caught[0].filename, model.backend_) == (1, __file__, "numpy")
    assert pickle.loads(pickle.dumps(model)).score(X, y) == kind().fit(X, y).score(X, y)


@pytest.mark.usefixtures("_no_cupy")
def test_get_backend_does_not_fall_back():
    with pytest.raises(lw.BackendUnavailableError, match="CuPy is not installed"):
        lw.get_backend("cupy")
    assert lw.available_backends() == ["numpy", "strict"]


@pytest.mark.parametrize("name", ["gpu", "cupy:first", "numpy:0"])
def test_unknown_name_lists_the_known_ones(rng, name):
    with pytest.raises(
        ValueError, match=f"Unknown backend '{name}'.*'numpy', 'cupy', 'torch', 'strict'"
    ):
        lw.LinearRegression(backend=name).fit(*correlated(rng))


@pytest.mark.parametrize("name", ["auto", "numpy", "cupy:2"])
def test_built_in_names_cannot_be_taken(name):
    with pytest.raises(ValueError, match="built in"):
        lw.register_backend(name, lambda: lw.get_backend("numpy"))


class SilentCholesky:
    """NumPy, but failing as CuPy does."""

    def __getattr__(self, name):
        return self if name == "linalg" else getattr(np.linalg, name, None) or getattr(np, name)

    def cholesky(self, matrix):
        try:
            return np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            return np.full_like(matrix, np.nan)


def test_cholesky_that_returns_nan(kind):
    backend = lw.Backend("silent", SilentCholesky(), "cpu")
    lw.register_backend("silent", lambda: backend)
    assert backend.cholesky(np.ones((2, 2))) is None
    x = np.tile([-1.0, 0, 1], 3000)
    X = np.c_[x, x, np.full(len(x), 0.1), 0 * x]
    with pytest.warns(lw.RankWarning, match="columns 0 and 1"):
        model = kind(backend="silent").fit(X, 2 * x + 1)
    assert_allclose([*model.coef_, model.intercept_], [1, 1, 0, 0, 1], atol=1e-12)


def test_overlapping_fits_are_right_and_restore_blas_threads(on, rng):
    problems = [correlated(rng, 30_000, 20) for _ in range(6)]
    with threadpool_limits(2), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        models = list(pool.map(lambda problem: on.fit(*problem), problems))
        with pytest.raises(ValueError, match="NaN"):
            on.fit(problems[0][0] * np.nan, problems[0][1])
        assert threadpool_info() == before
    for model, problem in zip(models, problems, strict=True):
        assert_fits(model, *problem)


def test_thread_count_follows_blas_and_does_not_change_the_answer(rng):
    X, y = correlated(rng, 400_000)
    coefs = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            assert lw.get_backend("numpy").workers == threads
            coefs.append(lw.LinearRegression().fit(X, y).coef_)
    assert np.array_equal(*coefs)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_fit_in_a_forked_child(rng):
    X, y = correlated(rng, 400_000)
    model = lw.LinearRegression().fit(X, y)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_fits(pool.apply_async(model.fit, (X, y)).get(timeout=60), X, y)


def test_a_factory_that_returns_nothing_is_named(monkeypatch):
    monkeypatch.setattr("leastwise._backends.registry._registered", {})
    lw.register_backend("bad", lambda: None)
    with pytest.raises(TypeError, match="backend 'bad' must return a Backend"):
        lw.get_backend("bad")
