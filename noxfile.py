"""`nox` runs every check. `nox -s benchmark` prints the speed tables."""

from pathlib import Path

import nox

nox.options.sessions = ["tests", "lint", "types", "install", "cupy_wheel", "torch"]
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


@nox.session(reuse_venv=False)
def install(session):
    """From a built wheel and from a git URL, with no extras and outside the checkout."""
    root, folder = Path.cwd(), Path(session.create_tmp()).resolve()
    fits = (
        "import leastwise as lw\n"
        "for kind in (lw.LinearRegression, lw.GDRegressor):\n"
        "    assert abs(kind().fit([[0], [1], [2]], [1, 3, 5]).coef_[0] - 2) < 1e-5"
    )
    session.run("python", "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ".")
    session.chdir(folder)
    for source in (next(folder.glob("leastwise-*.whl")), f"git+{root.as_uri()}"):
        session.install(str(source))
        session.run("python", "-c", fits)
        session.run("python", "-m", "pip", "uninstall", "-qy", "leastwise")


@nox.session
def lowest(session):
    """The tests, on the lowest versions that pyproject.toml allows."""
    project = nox.project.load_toml("pyproject.toml")["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["test"]
    session.install("-e", ".", *(requirement.replace(">=", "==") for requirement in wanted))
    session.run("pytest", *session.posargs)


@nox.session
def cupy_wheel(session):
    """Check our CuPy calls and our CUDA kernel against the real wheels, with no driver."""
    session.install("-e", ".[test]", "cupy-cuda13x", "cuda-toolkit[cublas,cusparse,nvrtc]==13.*")
    session.run("pytest", "tests/test_cupy_wheel.py")


@nox.session
def torch(session):
    """Every backend's tests, on CPU tensors."""
    session.install("-e", ".[test]", "torch==2.13.0")
    session.run("pytest", "-n", "2", "--backend=torch", *session.posargs)
    session.run("pytest", "tests/test_device.py", "-k", "tensor")


@nox.session
def benchmark(session):
    session.install("-e", ".[benchmark]")
    # These two would pin OpenBLAS to a slower kernel.
    unset = {"OPENBLAS_CORETYPE": None, "OPENBLAS_L2_SIZE": None}
    session.run("python", "-m", "benchmarks.cpu", *session.posargs, env=unset)
