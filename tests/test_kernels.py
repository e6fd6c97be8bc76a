"""Each backend's operations against their portable definitions, and the compiled ones' safety."""

import ctypes
import mmap
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llvmlite import binding
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise._backends import Anchored, Block, Codes, Iterate, Pace, Pairs, Shifted
from leastwise._backends.compiled import compiler, descent, groups, products, projection, tiles
from leastwise._backends.compiled.compiler import Processor
from leastwise._backends.compiled.matrices import Storage

PORTABLE = lw.Backend("portable", np, "cpu")
X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
# Each with a multiply-add on whole registers, as it is written in assembly.
PROCESSORS = {
    "SSE2": (Processor(X86, "x86-64", "+sse2"), r"mulp[sd].*xmm"),
    "AVX2": (Processor(X86, "haswell", "+avx,+avx2,+fma"), r"vfmadd\d+p[sd].*ymm"),
    "AVX-512": (Processor(X86, "skylake-avx512", "+avx512f"), r"vfmadd\d+p[sd].*zmm"),
    "NEON": (Processor(ARM, "generic", "+neon"), r"fmla\s+v\d+\.(2d|4s)"),
}
LAYOUTS = {
    "C": lambda a: [a],
    "Fortran": lambda a: [np.asfortranarray(a)],
    "strided": lambda a: [a.repeat(2, axis=1)[:, ::2]],
    "reversed": lambda a: [a[::-1].copy()[::-1]],
    "columns": lambda a: [column.copy()[:, None] for column in a.T],
}


@pytest.fixture(params=["host", "SSE2", "AVX2", "wide vectors", "many registers"])
def compiled(request, monkeypatch):
    """The NumPy backend, compiling for each processor that this machine can stand in for.

    LLVM splits vectors that are too wide, so AVX-512's and NEON's shapes of code run anywhere.
    """
    host = compiler.host()
    if request.param in PROCESSORS:
        processor = PROCESSORS[request.param][0]._replace(triple=host.triple)
        if not set(processor.features.split(",")) <= set(host.features.split(",")):
            pytest.skip(f"this machine has no {request.param}")
        monkeypatch.setattr(compiler, "host", lambda: processor)
    elif request.param != "host":

        class Shaped(Processor):
            vector_bytes, n_registers = (64 if request.param == "wide vectors" else 16), 32

        shaped = Shaped(host.triple, host.name, host.features + "," * (Shaped.vector_bytes // 16))
        monkeypatch.setattr(compiler, "host", lambda: shaped)
    return lw.get_backend("numpy").for_size(10**9)


def assert_operations_agree(backend, X, Y, weights, precision):
    """The arguments are on the host, with X as a list of parts."""
    rng, (n_rows, k), p = np.random.default_rng(0), Y.shape, sum(part.shape[1] for part in X)
    centre, matrix = rng.integers(9, size=p + k) * 1.0, rng.normal(size=(1 + p, k))
    codes, order = rng.integers(7, size=n_rows), rng.permutation(n_rows)

    def results(backend):
        put, get = backend.asarray, backend.to_numpy
        features = [Shifted(list(map(put, X)), centre[:p])]
        factors = None if weights is None else put(weights)
        block = Block(features, [Shifted([put(Y)], centre[p:])], factors, precision)
        with backend.activate():
            yield from backend.moments_to_numpy(backend.moments(block))
            yield get(backend.project(features, matrix, precision))
            yield get(backend.group_sums(features, factors, Codes(codes, 8)))
            if len(X) == 1:
                scaled = [features[0]._replace(scale=np.full(p, 0.1))]
                block = block._replace(features=scaled, precision=np.float64)
                start = Iterate(put(matrix[1:]), put(0 * matrix[1:]), 1.0)
                end = backend.descend(block, order, Pace(50, None, 0.5, 50.0 * p), start)
                yield from (get(end.coef), get(end.total), end.stiffness)

    tol = 1e-13 if precision is np.float64 else 1e-5
    for found, expected in zip(results(backend), results(PORTABLE), strict=True):
        assert_allclose(found, expected, rtol=0, atol=tol * (1 + np.abs(expected).max()))


problems = given(
    seed=st.integers(0, 2**30),
    shape=st.tuples(st.integers(1, 1500), st.integers(1, 23), st.integers(1, 5)),
    dtype=st.sampled_from(["f8", "f4", "f8", "f4", "i8", "i2", "u1"]),
    layout=st.sampled_from(list(LAYOUTS)),
    weighted=st.booleans(),
)


def problem(seed, shape, dtype, layout, weighted):
    rng, (n_rows, p, k) = np.random.default_rng(seed), shape
    X = LAYOUTS[layout](rng.uniform(0, 20, (n_rows, p)).astype(dtype))
    Y = rng.normal(size=(n_rows, k)).astype(rng.choice(["f4", "f8"]))
    weights = (rng.exponential(size=(n_rows, 1)) * rng.integers(3, size=(n_rows, 1))).astype(
        Y.dtype
    )
    return X, Y, weights if weighted else None, np.float32 if dtype == "f4" else np.float64


@problems
def test_every_backend_follows_the_definitions(on, seed, shape, dtype, layout, weighted):
    assert_operations_agree(
        on.backend.for_size(10**9), *problem(seed, shape, dtype, layout, weighted)
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("dtype", "p"), [("f8", 15), ("f4", 3), ("f4", 15)])
def test_every_processor_follows_the_definitions(compiled, layout, dtype, p):
    assert_operations_agree(compiled, *problem(0, (1111, p, 1), dtype, layout, p > 3))


@pytest.mark.parametrize(("p", "k"), [(0, 1), (5, 2), (26, 27)])
def test_every_processor_follows_the_definitions_of_many_fits(compiled, rng, p, k):
    pairs, weights = Pairs(p, k), rng.uniform(size=603) * (np.arange(603) % 9 > 0)
    Z, anchors = rng.normal(size=(2, 603, p + k)), rng.normal(size=(3, p + k))
    Z[:, weights == 0], codes = np.nan, Codes(np.arange(603) // 250, 3)
    entering, leaving = (Anchored([it], weights, codes, anchors) for it in Z)

    def results(backend):
        yield (totals := backend.group_moments(entering, pairs))
        yield (sums := backend.running_moments(entering, leaving, totals, pairs))
        yield from backend.solve_many(sums, anchors[codes.codes].T, pairs, has_constant=k == 1)

    with PORTABLE.activate():
        for found, expected in zip(results(compiled), results(PORTABLE), strict=True):
            assert_allclose(found, expected, rtol=0, atol=1e-12 * np.abs(expected).max(initial=0))


def test_the_definition_of_moments(rng):
    X, Y, weights = rng.normal(size=(9000, 3)), rng.normal(size=(9000, 2)), rng.uniform(size=9000)
    weights[:5] = 0
    block = Block([Shifted([X], np.ones(3))], [Shifted([Y], np.full(2, 2.0))], weights[:, None])
    found, Z = PORTABLE.moments(block), np.c_[np.ones(9000), X - 1, Y - 2]
    assert_allclose(found.products, (Z.T * weights @ Z)[:4], rtol=1e-13)
    assert_allclose(found.squares, weights @ Z[:, 4:] ** 2, rtol=1e-13)
    assert_allclose([found.n_rows, found.log_weight], [8995, np.log(weights[5:]).sum()])


@pytest.mark.parametrize("name", PROCESSORS)
@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_each_processor_gets_vector_code(name, precision):

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    (processor, multiply_add), dtype = PROCESSORS[name], np.dtype(precision)

    def assembly(kernel, *variant):
        module, machine = kernel.build(processor, *variant)
        return machine.emit_assembly(module)

    assert len(re.findall(multiply_add, assembly(products._multiply, precision))) >= 22
    assert re.search(multiply_add, assembly(descent._descend, dtype))
    assert re.search(
        multiply_add, assembly(projection._add_part, Storage(dtype, True, 1), precision, 1, True)
    )
    assert "sqrt" in assembly(products._weigh, dtype, precision, True)
    assert "sub" in assembly(tiles._read, Storage(dtype, False, 2), precision, True, True)
    assert "add" in assembly(groups._add_by_group, np.dtype(np.int64))


class Fenced:
    """Memory between two pages that may not be touched."""

    def __init__(self, size=2**20):
        self.size, self.memory = size, mmap.mmap(-1, size + 2 * mmap.PAGESIZE)
        start = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))
        for page in (start, start + mmap.PAGESIZE + size):
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(page), mmap.PAGESIZE, 0) == 0

    def holding(self, values, order, at_end):
        offset = mmap.PAGESIZE + at_end * (self.size - values.nbytes)
        array = np.ndarray(values.shape, values.dtype, self.memory, offset, order=order)
        array[...] = values
        return array


@pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("dtype", "p"), [("f8", 1), ("f8", 3), ("f8", 13), ("f4", 3), ("f4", 13)])
def test_no_read_past_an_array(compiled, order, dtype, p):
    fences = [Fenced() for _ in range(3)]
    around_tiles = [tile + rest for tile in (128, 256, 512, 1024) for rest in (-1, 0, 1, 17)]
    for n_rows in [*range(1, 19), *around_tiles]:
        (X,), *others, precision = problem(n_rows, (n_rows, p, 1), dtype, "C", True)
        pairs = zip(fences, (X, *(it.astype(dtype) for it in others)), strict=True)
        X, Y, weights = (fence.holding(it, order, at_end=n_rows != 17) for fence, it in pairs)
        assert_operations_agree(compiled, [X], Y, weights, precision)


@pytest.mark.parametrize(("dtype", "tile"), [("f8", 256), ("f4", 512)])
def test_every_count_of_leftover_rows(rng, dtype, tile):
    backend, X = lw.get_backend("numpy").for_size(10**9), rng.integers(9, size=(3 * tile, 13))
    A, stored = np.c_[np.ones(len(X)), X], X.astype(dtype)
    for n_rows in range(tile, 3 * tile + 1):
        block = Block([Shifted.as_is(stored[:n_rows])], [], None, stored.dtype.type)
        assert np.array_equal(backend.moments(block).gram, A[:n_rows].T @ A[:n_rows])


def test_long_sums_of_recurring_values_stay_accurate():
    X = np.tile([[0.1], [0.7]], (4_000_000, 1))
    found = lw.get_backend("numpy").for_size(X.size).moments(Block([Shifted.as_is(X)], []))
    assert_allclose(found.gram[1, 1], 4_000_000 * (0.1**2 + 0.7**2), rtol=2e-14)


def test_only_large_fits_compile_and_they_write_no_file(tmp_path):
    script = (
        "import sys, numpy as np, leastwise as lw\n"
        "for n_rows in (2000, 50_000):\n"
        "    X = np.random.default_rng(0).normal(size=(n_rows, 10))\n"
        "    model = lw.LinearRegression().fit(X, X[:, 0] ** 2)\n"
        "    model.score(X, model.predict(X)), model.summary(X, X[:, 0] ** 2, cov='HC3')\n"
        "    print('llvmlite' in sys.modules)"
    )
    shutil.copytree(Path(lw.__file__).parent, tmp_path / "leastwise")
    before, home = set(tmp_path.rglob("*")), {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-B", "-c", script]
    run = subprocess.run(command, cwd=tmp_path, env=os.environ | home, capture_output=True)
    assert (run.stdout.split(), run.stderr) == ([b"False", b"True"], b"")
    assert set(tmp_path.rglob("*")) == before


def test_the_answer_does_not_depend_on_what_ran_before(rng):
    small, large = rng.normal(size=(3000, 9)), rng.normal(size=(90_000, 9))
    fits = [lw.Ridge().fit(X[:, 1:], X[:, 0]).coef_ for X in (small, large, small, large)]
    assert np.array_equal(fits[:2], fits[2:])


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_moments_drop_the_rows_that_hold_a_nan(compiled, rng, dtype):
    Z = rng.integers(9, size=(1301, 6)).astype(dtype)
    Z[rng.uniform(size=Z.shape) < 0.03] = Z[-1, 0] = np.nan
    X, Y = ([Shifted.as_is(it)._replace(has_gaps=True)] for it in (Z[:, :5], Z[:, 5:]))
    A = np.c_[np.ones(1301), Z][~np.isnan(Z).any(axis=1)]
    for backend in (compiled, PORTABLE):
        found = backend.moments(Block(X, Y, None, Z.dtype.type, drops_gaps=True))
        assert np.array_equal(found.products, (A.T @ A)[:6])
        assert (found.n_rows, found.log_weight) == (len(A), 0)
