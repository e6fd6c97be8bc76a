"""The CuPy backend's own code. These need CuPy to run."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import assert_fits, assert_same_model, correlated
from sklearn.model_selection import GroupKFold

import leastwise as lw
from leastwise._backends import Block, Shifted, cupy_backend
from leastwise._backends.cuda import fused, products


@pytest.fixture(autouse=True)
def cupy(on):
    if on.name != "cupy":
        pytest.skip("needs a GPU")
    return pytest.importorskip("cupy")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("dtype", "width"), [("f8", 1), ("f4", 7), ("i2", 14), ("f8", 32), ("f4", 38)]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_the_fused_kernel_gives_the_defined_sums(on, rng, order, dtype, width, weighted):
    host, precision = lw.get_backend("numpy"), np.float32 if dtype == "f4" else np.float64
    for n_rows in (1, 127, 257, 6145):
        X = np.asarray(rng.normal(50, 9, (n_rows, width)), dtype, order=order)
        y, weights = rng.normal(size=(n_rows, 1)), rng.exponential(size=(n_rows, 1)).round(1)

        def block(put, X=X, y=y, weights=weights):
            features, targets = Shifted([put(X)], np.full(width, 50.0)), Shifted.as_is(put(y))
            return Block([features], [targets], put(weights) if weighted else None, precision)

        found = on.backend.moments_to_numpy(fused.fused_moments(on.backend, block(on.put)))
        for ours, expected in zip(found, host.moments(block(np.asarray)), strict=True):
            assert_allclose(ours, expected, atol=1e3 * n_rows * np.finfo(precision).eps)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(("width", "weighted"), [(32, False), (32, True), (100, False)])
def test_x_is_read_once_with_a_dummy_among_its_columns(
    on, monkeypatch, rng, dtype, width, weighted
):
    X = rng.normal(20, 1, (6000, width)).astype(dtype)
    X[:, 0] = rng.random(6000) < 0.3
    y, read, moments = X[:, 1] + rng.normal(size=6000), [], cupy_backend.CuPyBackend.moments
    arguments = X, y, rng.uniform(size=6000) if weighted else None
    on.fit(*arguments)  # the kernel's check reads rows of its own

    def counted(backend, block):
        read.append(len(block.features[0].parts[0]))
        return moments(backend, block)

    monkeypatch.setattr(cupy_backend.CuPyBackend, "moments", counted)
    assert_fits(on.fit(*arguments), *arguments, tol=1e-4)
    assert sum(read) == len(X)


def test_a_kernel_that_fails_its_check_is_not_used(on, monkeypatch, rng):
    source = fused.Variant.source
    monkeypatch.setattr(fused, "_kernels", {})
    monkeypatch.setattr(
        fused.Variant, "source", lambda it: source(it).replace("row < length", "row < 9")
    )
    X, y = correlated(rng, 5000)
    with pytest.warns(RuntimeWarning, match="differ from cuBLAS's"):
        assert_fits(on.fit(X, y), X, y)
    assert_fits(on.fit(X, y), X, y)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_host_data_streams_through(rng, tmp_path, order, dtype):
    X, Y = correlated(rng, 50_001, 5, 2, dtype)
    np.save(tmp_path / "X.npy", np.asarray(X, order=order))
    mapped, weights = np.load(tmp_path / "X.npy", mmap_mode="r"), rng.uniform(size=len(X))
    model = lw.LinearRegression(backend="cupy").fit(mapped, Y, weights)
    assert_fits(model, X, Y, weights, 1e-10 if dtype == np.float64 else 1e-4)
    predictions, expected = model.predict(mapped), X @ model.coef_.T + model.intercept_
    assert (model.backend_, type(predictions)) == ("cupy", np.ndarray)
    assert_allclose(predictions, expected, atol=200 * np.finfo(dtype).eps)


VIEWS = {
    "C order": (lambda a: a, False),
    "some columns": (lambda a: a[:, 1:4], False),
    "every other row": (lambda a: a[::2], False),
    "one column": (lambda a: a[:, 2:3], False),
    "rows of Fortran order": (lambda a: a.copy(order="F")[7:3007], False),
    "one column of Fortran order": (lambda a: a.copy(order="F")[7:3007, :1], False),
    "every other column": (lambda a: a[:, ::2], True),
    "every other row of Fortran order": (lambda a: a.copy(order="F")[::2], True),
    "reversed": (lambda a: a[::-1], True),
}


@pytest.mark.parametrize(("view", "copied"), VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_library_products_follow_any_strides(on, rng, view, copied, dtype):
    block = view(on.put(rng.integers(-9, 9, (5000, 6)).astype(dtype)))
    other = on.put(rng.integers(-9, 9, (2, len(block))).astype(dtype).T)
    on.backend.fuses = False
    for left, right in ((block, block), (other, block), (block, other)):
        assert np.array_equal(on.backend.cross(left, right).get(), left.get().T @ right.get())
    assert (products._operand(block).array is not block) == copied


def test_operand_that_spans_too_many_elements_is_copied(cupy, monkeypatch):
    monkeypatch.setattr(products, "_INT32_LIMIT", 5000)
    operand = products._operand(cupy.ones((1000, 6), order="F")[:100])
    assert (operand.array.flags.f_contiguous, operand.leading) == (True, 100)


def test_running_out_of_memory_shrinks_the_block(cupy, tune, rng):
    tune(gpu_block_bytes=2**25)
    X, y = correlated(rng, 60_000, 50)
    pool = cupy.cuda.MemoryPool()
    pool.set_limit(size=2**23)
    with cupy.cuda.using_allocator(pool.malloc):
        assert_fits(lw.LinearRegression(backend="cupy").fit(X, y), X, y)


def test_device_arrays_as_groups_folds_and_numbers(on, cupy, rng):
    X, y = correlated(rng)
    groups, halves = np.arange(500) % 7, np.split(np.arange(500), 2)
    for cv, labels in ((GroupKFold(3), groups), ([halves, halves[::-1]], None)):
        expected = lw.LassoCV(cv=cv).fit(X, y, groups=labels)
        given = cv if labels is not None else [tuple(map(on.put, pair)) for pair in cv]
        assert_same_model(
            lw.LassoCV(cv=given).fit(on.put(X), on.put(y), groups=on.put(labels)), expected
        )
    found = lw.Ridge(cupy.array(3.0)).fit(on.put(X), on.put(y), cupy.array(2.0))
    assert_same_model(found, lw.Ridge(1.5).fit(X, y))


def test_cluster_sums_stay_on_the_device(on, monkeypatch, rng):
    X, y = correlated(rng, 40_000)
    groups, model = (np.arange(40_000) % 50, np.arange(40_000) // 9000), on.fit(X, y)
    expected = lw.LinearRegression().fit(X, y).summary(X, y, cov="cluster", groups=groups)
    arguments = {"X": on.put(X), "y": on.put(y), "groups": tuple(map(on.put, groups))}
    fetched, to_numpy = [], cupy_backend.CuPyBackend.to_numpy
    monkeypatch.setattr(
        cupy_backend.CuPyBackend,
        "to_numpy",
        lambda self, it: fetched.append(it.size) or to_numpy(self, it),
    )
    assert_allclose(model.summary(cov="cluster", **arguments).stderr, expected.stderr)
    assert sum(fetched) < 4000


def test_a_failed_factorisation_is_known_by_its_status(on):
    assert on.backend.cholesky(on.put([[1.0, 2], [2, 1]])) is None
