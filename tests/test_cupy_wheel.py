"""Every CuPy name and signature that we use, against the real wheel. No driver is needed."""

import ast
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import leastwise as lw
from leastwise._backends.cuda.fused import Variant

pytest.importorskip("cupy", reason="needs the CuPy wheel: `nox -s cupy_wheel`")

ROOT = Path(__file__).parents[1]
SOURCES = [
    *(it for it in Path(lw.__file__).parent.rglob("*.py") if "torch" not in it.name),
    *ROOT.glob("benchmarks/gpu*.py"),
]
PREFIXES = {
    r"(\w+\.)*xp\.": "array_api_compat.cupy.",
    r"(?=cupyx?\.)": "",
    r"(?=cublas\.|runtime\.)": "cupy.cuda.",
    r"(?=solve_triangular$)": "cupyx.scipy.linalg.",
    r"(?=csr_matrix$)": "cupyx.scipy.sparse.",
}


def uses():
    """Each dotted name of CuPy's in our code, with the call that it is part of, if any."""
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            call = node if isinstance(node, ast.Call) else None
            if call or isinstance(node, ast.Attribute):
                text = ast.unparse(call.func if call else node)
                for pattern, prefix in PREFIXES.items():
                    if re.fullmatch(r"[\w.]+", text) and (match := re.match(pattern, text)):
                        yield prefix + text[match.end() :], call


def signature(function):
    """Cython's functions give theirs in the first line of the docstring, with C types."""
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        pass
    if not (match := re.match(r"[\w.]+\((.*)\)", function.__doc__ or "")):
        return None
    names = [part.partition("=") for part in match[1].replace("\\", "").split(", ") if part]
    parameters = ", ".join(name.split()[-1] + (default and "=0") for name, _, default in names)
    return inspect.signature(eval(f"lambda {parameters}: 0"))


def test_names_exist_and_calls_fit():
    bound = set()
    for name, call in uses():
        found = pkgutil.resolve_name(name)
        if call is None or any(isinstance(argument, ast.Starred) for argument in call.args):
            continue
        if (expected := signature(found)) is not None:
            expected.bind(*call.args, **{keyword.arg: None for keyword in call.keywords})
            bound.add(name.rpartition(".")[2])
    assert bound >= {"gemmStridedBatchedEx", "empty_pinned", "solve_triangular", "eye", "Stream"}


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("cupy.ndarray.get", ["order"]),
        ("cupy.ndarray.set", ["stream"]),
        ("cupy.ndarray.copy", ["order"]),
        ("cupy.ndarray.view", []),
        ("cupy.ndarray.mT", []),
        ("cupy.ndarray.strides", []),
        ("cupy.ndarray.itemsize", []),
        ("cupyx.scipy.sparse.coo_matrix.get", []),
        ("cupyx.scipy.sparse.csr_matrix.__matmul__", []),
        ("cupy.cuda.MemoryPointer.ptr", []),
        ("cupy.cuda.MemoryPool.free_bytes", []),
        ("cupy.cuda.Device.id", []),
        ("cupy.cuda.Stream.record", []),
        ("cupy.cuda.Stream.wait_event", ["event"]),
        ("cupy.cuda.Event.synchronize", []),
    ],
)
def test_members_of_objects(name, keywords):
    member = pkgutil.resolve_name(name)
    assert member is not None
    assert not keywords or set(keywords) <= set(signature(member).parameters)


def test_out_of_memory_is_a_memory_error():
    assert issubclass(pkgutil.resolve_name("cupy.cuda.memory.OutOfMemoryError"), MemoryError)


def test_real_fallback_names_its_cause():
    if "cupy" in lw.available_backends():
        pytest.skip("this machine has a GPU")
    with pytest.warns(lw.BackendFallbackWarning, match="nvidia-smi"):
        model = lw.LinearRegression(backend="cupy").fit([[0], [1]], [1, 3])
    assert model.backend_ == "numpy"


VARIANTS = [
    Variant("d", "d", "d", None, 3, 1, False),
    Variant("f", "f", "d", "d", 15, 1, True),
    Variant("d", "d", "d", "d", 32, 1, False),
    Variant("d", "h", "?", "l", 38, 1, True),
    Variant("f", "f", "f", None, 39, 0, False),
]


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize("architecture", [75, 90, "newest"])
def test_the_fused_kernel_compiles_with_no_spill(variant, architecture):
    from cupy.cuda import nvrtc

    architecture = max(nvrtc.getSupportedArchs()) if architecture == "newest" else architecture
    program = nvrtc.createProgram(variant.source(), "moments.cu", (), ())
    nvrtc.compileProgram(program, ["-std=c++17", f"-arch=sm_{architecture}", "--ptxas-options=-v"])
    log = nvrtc.getProgramLog(program)
    assert "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in log, log
