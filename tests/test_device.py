"""Data that lies on a device: used in place, with few trips to the host."""

import array_api_strict
import numpy as np
import pytest
from exact import exact_fit
from numpy.testing import assert_allclose
from problems import assert_fits, correlated

import leastwise as lw
from leastwise._backends import registry


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("mean", [0, 1000])
@pytest.mark.parametrize("steps", [(1, 1), (2, 1), (1, 2), (-1, -1)])
def test_any_strides(on, rng, order, mean, steps):
    X, y = correlated(rng, 9001, 6)
    X = np.asarray(X + mean, order=order)
    if on.name == "torch" and steps[0] < 0:
        pytest.skip("a tensor cannot have negative strides")
    view = np.s_[:: steps[0], :: steps[1]]
    model = lw.LinearRegression().fit(on.put(X)[view], on.put(y)[view[0]])
    assert model.backend_ == on.name
    assert_fits(model, X[view], y[view[0]], tol=1e-9 if mean else 1e-10)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_array_that_speaks_only_dlpack(on, rng):
    X, y = correlated(rng, 9000)
    model = lw.LinearRegression().fit(OnlyDLPack(on.put(X)), OnlyDLPack(on.put(y)))
    assert model.backend_ == ("cupy" if on.name == "cupy" else "numpy")
    assert_fits(model, X, y)


def test_pytorch_tensor(on, rng):
    torch = pytest.importorskip("torch")
    if on.name == "cupy" and not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    X, y = correlated(rng, 9000)
    tensors = [torch.asarray(a, device="cuda" if on.name == "cupy" else "cpu") for a in (X, y)]
    model = lw.LinearRegression().fit(*tensors)
    assert_fits(model, X, y)
    predictions = model.predict(tensors[0])
    assert predictions.device == tensors[0].device
    assert_allclose(predictions.cpu().numpy(), X @ model.coef_ + model.intercept_, atol=1e-12)


@pytest.mark.parametrize(
    ("dtype", "mean", "shifts_x"),
    [("f8", 5, False), ("f8", 50, True), ("f4", 1, False), ("f4", 5, True)],
)
def test_small_means_need_no_shift(on, rng, monkeypatch, dtype, mean, shifts_x):
    X = rng.normal(mean, 1, (300, 3)).astype(dtype)
    y = (X @ [1, 2, 3] + rng.normal(size=300)).astype(dtype)
    shifted, moments = set(), type(on.backend).moments

    def recorded(backend, block):
        shifted.add(block.features[0].centre.any())
        return moments(backend, block)

    monkeypatch.setattr(type(on.backend), "moments", recorded)
    exact = exact_fit(X, y)
    assert exact.error(on.fit(X, y).coef_) < exact.promised_error(X.dtype) / 10
    if on.backend.most_unshifted_loss and not on.backend.works_in_place(4):
        assert shifted == {shifts_x}


def test_sample_that_overstates_the_spread(on, rng):
    """The sampled rows alone vary much, so the means are not as small as they look."""
    X, y = correlated(rng, 63_000, 2, dtype=np.float32)
    X[:, 0] = 1.3 + 1e-4 * X[:, 0]
    X[500::1000, 0] += rng.normal(size=63).astype(np.float32)
    X[499::1000, 0] += rng.normal(size=63).astype(np.float32)
    assert_fits(on.fit(X, y), X, y, tol=1e-5)


@pytest.fixture
def host_reads(monkeypatch):
    """Each of these would make a GPU finish its queue."""
    calls, array_type = [], type(array_api_strict.ones(1))
    for name in ("__bool__", "__int__", "__float__", "__index__", "__dlpack__"):

        def counted(*arguments, read=getattr(array_type, name), **options):  # noqa: B008
            calls.append(read)
            return read(*arguments, **options)

        monkeypatch.setattr(array_type, name, counted)
    return calls


def reads_of(call, host_reads, *arrays):
    placed = [lw.get_backend("strict").asarray(array) for array in arrays]
    host_reads.clear()
    call(*placed)
    return len(host_reads)


@pytest.mark.parametrize("weighted", [False, True])
def test_host_reads_do_not_grow_with_the_rows(rng, host_reads, weighted):
    model, counts = lw.LinearRegression(), set()
    for n_rows in (5000, 100_000):
        X, y = correlated(rng, n_rows)
        fit = reads_of(model.fit, host_reads, X, y, *[np.ones(n_rows)] * weighted)
        counts.add((fit, reads_of(model.predict, host_reads, X)))
    ((fit, predict),) = counts
    assert fit <= 11
    assert predict == 1


def test_descent_reads_once_in_64_steps(rng, host_reads):
    X, y = correlated(rng, 5000)
    few, many = (
        reads_of(lw.GDRegressor(max_iter=n, tol=0).fit, host_reads, X, y) for n in (300, 940)
    )
    assert many - few == 10


@pytest.fixture
def cupy(on, monkeypatch):
    if on.name != "cupy":
        pytest.skip("needs a GPU")
    import cupy

    monkeypatch.undo()  # blocks of the real size
    return cupy


@pytest.mark.parametrize("order", "CF")
def test_past_two_billion_elements(cupy, order):
    n_rows, n_features, step = 2_200_000, 1000, 100_000
    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    if cupy.cuda.runtime.memGetInfo()[0] < 12e9:
        pytest.skip("needs 12 GB of free GPU memory")
    X, y = cupy.empty((n_rows, n_features), "f4", order), cupy.empty(n_rows, "f4")
    generator, gram, cross = cupy.random.default_rng(0), 0, 0
    for start in range(0, n_rows, step):
        rows = generator.standard_normal((step, n_features), dtype="f4")
        # Only the last rows, which lie past 2³¹, depend on the last feature.
        target = rows[:, 0] + (22 * rows[:, -1] if start + step == n_rows else 0)
        X[start : start + step], y[start : start + step] = rows, target
        rows = rows.astype("f8")
        gram, cross = gram + rows.T @ rows, cross + rows.T @ target.astype("f8")
    expected = np.linalg.solve(gram.get(), cross.get())
    del rows, target
    pool.free_all_blocks()
    before = pool.total_bytes()

    model = lw.LinearRegression(fit_intercept=False).fit(X, y)
    assert pool.total_bytes() - before < 1.5e9
    assert_allclose(model.coef_, expected, atol=1e-4)
    assert_allclose(float(model.predict(X)[-1]), X[-1].get() @ expected, atol=1e-3)


def test_gpu_that_is_not_the_current_one(cupy, rng):
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    X, y = correlated(rng, 9000)
    second = lw.get_backend("cupy:1")
    for name, place in (("cupy:1", np.asarray), ("cupy:1", cupy.asarray), ("auto", second.asarray)):
        model = lw.LinearRegression(backend=name).fit(place(X), place(y))
        assert model.backend_ == "cupy:1"
        assert_fits(model, X, y)
        assert model.predict(place(X)).device == place(X).device
    assert cupy.cuda.runtime.getDevice() == 0


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_tensors_of_any_float_type_that_require_gradients(on, rng, dtype):
    torch = pytest.importorskip("torch")
    X, y = correlated(rng, 9000)
    device = "cuda" if on.name in ("cupy", "torch") and torch.cuda.is_available() else "cpu"
    tensor = torch.tensor(X, dtype=getattr(torch, dtype), device=device, requires_grad=True)
    X = tensor.detach().double().cpu().numpy()
    with torch.autocast(device):
        model = lw.LinearRegression(backend=on.name).fit(tensor, y)
    assert_fits(model, X, y, tol=1e-4 if dtype == "float32" else 1e-10)
    assert_allclose(model.predict(tensor).cpu(), X @ model.coef_ + model.intercept_, atol=1e-4)


def test_a_small_digest_is_solved_on_the_host(rng, host_reads):
    class Remote(lw.Backend):
        least_order = 16

    strict = lw.get_backend("strict")
    lw.register_backend("remote", lambda: Remote("remote", strict.xp, strict.device))
    reads = {}
    for width in (8, 20):
        X, y = correlated(rng, 5000, width)
        host_reads.clear()
        assert_fits(lw.GDRegressor(backend="remote", tol=1e-9).fit(X, y), X, y, tol=1e-6)
        reads[width] = len(host_reads)
    del registry._registered["remote"]
    assert reads[8] == 1 < reads[20]
