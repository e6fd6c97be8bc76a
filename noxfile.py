"""`nox` runs every check. `nox -s benchmark` prints the speed tables."""

import nox

nox.options.sessions = ["tests", "lint", "types", "cupy_wheel"]
nox.options.default_venv_backend = "venv"
nox.options.reuse_venv = "yes"


@nox.session
def tests(session):
    session.install("-e", ".[test]")
    session.run("pytest", *session.posargs)


@nox.session
def lint(session):
    session.install("-e", ".[lint]")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports")


@nox.session
def types(session):
    session.install("-e", ".[lint]")
    session.run("mypy", "src")


@nox.session
def cupy_wheel(session):
    """Check our CuPy calls against the real wheel, which imports without a driver."""
    session.install("-e", ".[test]", "cupy-cuda13x", "cuda-toolkit[cublas]==13.*")
    session.run("pytest", "tests/test_cupy_wheel.py")


@nox.session
def benchmark(session):
    session.install("-e", ".[benchmark]")
    # These two would pin OpenBLAS to a slower kernel.
    unset = {"OPENBLAS_CORETYPE": None, "OPENBLAS_L2_SIZE": None}
    session.run("python", "-m", "benchmarks.cpu", *session.posargs, env=unset)
