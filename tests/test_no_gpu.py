"""Each lack of a GPU has its own cause and fix."""

import runpy
import sys
from types import SimpleNamespace

import array_api_compat
import numpy as np
import pytest
from problems import assert_fits, correlated

import leastwise as lw
from leastwise._backends import cupy_backend


def raising(error):
    def call(*_):
        raise error

    return call


def install(monkeypatch, count, opening=None):
    runtime = SimpleNamespace(getDeviceCount=count, getDevice=lambda: 0)
    monkeypatch.setitem(
        sys.modules, "cupy", count and SimpleNamespace(cuda=SimpleNamespace(runtime=runtime))
    )
    monkeypatch.setattr(cupy_backend, "CuPyBackend", opening)
    cupy_backend._try_out.cache_clear()


FAULTS = {
    "CuPy is not installed; run `pip install": (None,),
    "driver is missing or too old.*nvidia-smi": (
        raising(RuntimeError("cudaErrorInsufficientDriver")),
    ),
    "no GPU 0, as CUDA sees 0.*CUDA_VISIBLE_DEVICES": (raising(RuntimeError("cudaErrorNoDevice")),),
    r"CUDA libraries \(libcublas.*\[ctk\]": (lambda: 1, raising(ImportError("libcublas.so.13"))),
    r"CUDA libraries \(libnvrtc.*\[ctk\]": (lambda: 1, raising(RuntimeError("libnvrtc.so.13"))),
    "no free memory": (lambda: 1, raising(MemoryError())),
}


@pytest.mark.parametrize("message", FAULTS)
def test_fallback_and_report_name_the_cause(monkeypatch, capsys, rng, message):
    install(monkeypatch, *FAULTS[message])
    X, y = correlated(rng)
    with pytest.warns(lw.BackendFallbackWarning, match=message) as caught:
        model = lw.LinearRegression(backend="cupy").fit(X, y)
    assert (len(caught), model.backend_) == (1, "numpy")
    assert_fits(model, X, y)

    runpy.run_module("leastwise", run_name="__main__")
    report = capsys.readouterr().out
    assert f"leastwise {lw.__version__}\nnumpy {np.__version__}\n" in report
    assert "Backend numpy: ready" in report
    cause = report.split("Backend cupy: unavailable, because ")[1].splitlines()[0]
    assert cause in str(caught[0].message)


def test_gpu_that_is_not_there(monkeypatch):
    install(monkeypatch, lambda: 2)
    with pytest.raises(lw.BackendUnavailableError, match="no GPU 2, as CUDA sees 2"):
        lw.get_backend("cupy:2")


def test_gpu_array_without_cupy(monkeypatch):
    install(monkeypatch, None)
    for name in ("is_cupy_array", "is_array_api_obj"):
        monkeypatch.setattr(array_api_compat, name, lambda _: False)
    on_gpu = SimpleNamespace(__dlpack__=None, __dlpack_device__=lambda: (2, 1))
    with pytest.raises(ValueError, match="X is on a GPU, but CuPy is not installed"):
        lw.LinearRegression().fit(on_gpu, [1])


def test_torch_that_is_not_installed(monkeypatch, rng):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.warns(lw.BackendFallbackWarning, match="PyTorch is not installed"):
        assert lw.Ridge(backend="torch").fit(*correlated(rng)).backend_ == "numpy"
