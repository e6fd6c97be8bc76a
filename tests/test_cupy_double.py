"""The CuPy backend's own code, run against a double. A real GPU runs it in the other tests."""

import runpy
import sys

import array_api_compat
import cupy_double
import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import assert_fits, correlated

import leastwise as lw
from leastwise._backends import cupy_backend
from leastwise._backends.cuda import products as cuda_products
from leastwise._backends.cuda import upload as cuda_upload


@pytest.fixture
def install(monkeypatch):
    def install(**options):
        modules = cupy_double.modules(**options)
        for name, module in modules.items():
            monkeypatch.setitem(sys.modules, name, module)
        monkeypatch.setitem(vars(array_api_compat), "cupy", modules["array_api_compat.cupy"])
        return modules["cupy"]

    cupy_backend._try_out.cache_clear()
    yield install
    cupy_backend._try_out.cache_clear()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", ["cupy", "cupy:1"])
@pytest.mark.parametrize("weighted", [False, True])
def test_host_data_streams_through(install, rng, tmp_path, order, dtype, name, weighted):
    install()
    X, Y = correlated(rng, 50_001, 5, 2, dtype)
    np.save(tmp_path / "X.npy", np.asarray(X, order=order))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    weights = rng.uniform(size=len(X)) if weighted else None
    model = lw.LinearRegression(backend=name).fit(mapped, Y, weights)
    assert model.backend_ == name
    assert_fits(model, X, Y, weights, 1e-10 if dtype == np.float64 else 1e-4)
    predictions = model.predict(mapped)
    assert type(predictions) is np.ndarray
    assert_allclose(
        predictions, X @ model.coef_.T + model.intercept_, atol=200 * np.finfo(dtype).eps
    )


@pytest.mark.parametrize("gap", [1, 1e-5], ids=["exact fit", "weak direction"])
@pytest.mark.parametrize("unit", [1, 1e200])
def test_second_reads(install, rng, gap, unit):
    install()
    X, _ = correlated(rng, 20_000, 3)
    X[:, 2] = X[:, 1] + gap * X[:, 2]
    model = lw.LinearRegression(backend="cupy").fit(unit * X, unit * (X @ [1, 2, 3]))
    assert_allclose(model.coef_, [1, 2, 3], rtol=1e-9)


@pytest.mark.parametrize("eager_uploads", [False, True], ids=["late copies", "late arithmetic"])
def test_no_buffer_is_reused_too_early(install, tune, rng, eager_uploads):
    compute = install(eager_compute=False, eager_uploads=eager_uploads).cuda.get_current_stream()
    tune(upload_copy_bytes=100)
    sizes = [40, 40, 40, 40, 39, 10, 10, 60, 40, 40]
    sent, seen = [rng.normal(size=(n_rows, 3)) for n_rows in sizes], []
    uploader = cuda_upload.Uploader()
    for host in sent:
        block = uploader.upload(host)
        compute.enqueue(lambda block=block: seen.append(block.tolist()))
    assert len(seen) < len(sent)  # the host ran ahead
    compute.synchronize()
    assert seen == [host.tolist() for host in sent]


VIEWS = {
    "C order": (lambda a: a, False),
    "some columns": (lambda a: a[:, 1:4], False),
    "every other row": (lambda a: a[::2], False),
    "one column": (lambda a: a[:, 2:3], False),
    "rows of Fortran order": (lambda a: np.asfortranarray(a)[7:3007], False),
    "one column of Fortran order": (lambda a: np.asfortranarray(a)[7:3007, :1], False),
    "every other column": (lambda a: a[:, ::2], True),
    "every other row of Fortran order": (lambda a: np.asfortranarray(a)[::2], True),
    "reversed": (lambda a: a[::-1], True),
    "one row repeated": (lambda a: np.broadcast_to(a[0], a.shape), True),
}


@pytest.mark.parametrize(("view", "copied"), VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_products_follow_any_strides(install, rng, view, copied, dtype):
    install()
    backend = lw.get_backend("cupy")
    block = backend.asarray(view(rng.integers(-9, 9, (5000, 6)).astype(dtype)))
    other = backend.asarray(rng.integers(-9, 9, (2, len(block))).astype(dtype).T)
    for left, right in ((block, block), (other, block), (block, other)):
        assert np.array_equal(backend.cross(left, right), left.T @ right)
    assert (cuda_products._operand(block).array is not block) == copied


def test_operand_that_spans_too_many_elements_is_copied(monkeypatch):
    monkeypatch.setattr(cuda_products, "_INT32_LIMIT", 5000)
    operand = cuda_products._operand(np.ones((1000, 6), order="F")[:100])
    assert (operand.array.flags.f_contiguous, operand.transposed, operand.leading) == (
        True,
        False,
        100,
    )


def test_blocks_follow_free_memory(install):
    install(free_bytes=8 * 10**6)
    assert lw.get_backend("cupy").block_bytes == 10**6
    install(free_bytes=80 * 2**30)
    assert lw.get_backend("cupy").block_bytes == 240 * 2**20


@pytest.mark.parametrize("free_bytes", [2**23, 2**33], ids=["several blocks", "one block"])
def test_running_out_of_memory_shrinks_the_block(install, rng, free_bytes):
    install(free_bytes=free_bytes)
    xp = lw.get_backend("cupy").xp
    xp.most_bytes = 100_000
    X, y = correlated(rng, 60_000)
    model = lw.LinearRegression(backend="cupy").fit(X, y)
    assert_fits(model, X, y)
    assert_allclose(model.predict(X), X @ model.coef_ + model.intercept_, atol=1e-12)
    assert 0 < xp.refusals < 20


def raising(error):
    def call(*_):
        raise error

    return call


FAULTS = {
    "CuPy is not installed; run `pip install": (None, None, None),
    "driver is missing or too old.*nvidia-smi": (
        "runtime", "getDeviceCount", raising(RuntimeError("cudaErrorInsufficientDriver: ..."))
    ),
    "no GPU 0, as CUDA sees 0.*CUDA_VISIBLE_DEVICES": (
        "runtime", "getDeviceCount", raising(RuntimeError("cudaErrorNoDevice: ..."))
    ),
    r"CUDA libraries \(libcublas.*\[ctk\]": ("xp", "eye", raising(ImportError("libcublas.so.13"))),
    r"CUDA libraries \(libnvrtc.*\[ctk\]": ("xp", "eye", raising(RuntimeError("libnvrtc.so.13"))),
    "no free memory": ("xp", "eye", raising(MemoryError())),
}  # fmt: skip


@pytest.mark.parametrize("message", FAULTS)
def test_each_lack_of_a_gpu_has_its_own_cause_and_fix(install, monkeypatch, capsys, rng, message):
    cupy = install()
    part, name, replacement = FAULTS[message]
    if part is None:
        monkeypatch.setitem(sys.modules, "cupy", None)
    else:
        setattr(
            cupy.cuda.runtime if part == "runtime" else array_api_compat.cupy, name, replacement
        )
    X, y = correlated(rng)
    with pytest.warns(lw.BackendFallbackWarning, match=message) as caught:
        model = lw.LinearRegression(backend="cupy").fit(X, y)
    assert (len(caught), model.backend_) == (1, "numpy")
    assert_fits(model, X, y)

    runpy.run_module("leastwise", run_name="__main__")
    cause = capsys.readouterr().out.split("Backend cupy: unavailable, because ")[1].splitlines()[0]
    assert cause in str(caught[0].message)


def test_gpu_that_is_not_there(install):
    install()
    with pytest.raises(lw.BackendUnavailableError, match="no GPU 2, as CUDA sees 2"):
        lw.get_backend("cupy:2")


def test_report_for_bugs(install, capsys):
    install()
    runpy.run_module("leastwise", run_name="__main__")
    report = capsys.readouterr().out
    assert f"leastwise {lw.__version__}\nnumpy {np.__version__}\n" in report
    assert "Backend numpy: ready" in report
    assert "Backend cupy: ready, on A double with 8 GiB" in report


class OnSecondGPU:
    """Stands for another library's CUDA tensor."""

    def __init__(self, values):
        self.__dlpack__ = values.__dlpack__

    def __dlpack_device__(self):
        return (2, 1)


def test_cuda_tensor_is_used_where_it_lies(install, monkeypatch, rng):
    install()
    monkeypatch.setattr(array_api_compat, "is_cupy_array", lambda _: False)
    X, y = correlated(rng, 9000)
    with monkeypatch.context() as patch:
        patch.delattr(cuda_upload.Uploader, "upload")
        model = lw.LinearRegression(backend="cupy").fit(OnSecondGPU(X), OnSecondGPU(y))
    assert model.backend_ == "cupy:1"
    assert_fits(model, X, y)

    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ValueError, match="X is on a GPU, but CuPy is not installed"):
        model.predict(OnSecondGPU(X))
