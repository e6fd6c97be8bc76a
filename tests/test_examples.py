"""The examples and the benchmark run, and print the right numbers."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import leastwise as lw

ROOT = Path(__file__).parents[1]


def test_quickstart(capsys):
    runpy.run_path(ROOT / "examples/quickstart.py")
    output = capsys.readouterr().out
    assert output.count("R2 = 0.517748422") == 2
    assert float(re.search(r"true coefficient: (\S+)", output)[1]) < 0.02


def test_readme_example():
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S):
        exec(code, names)
    assert round(names["model"].score(names["X"], names["y"]), 4) == 0.5177


def run_module(*arguments):
    return subprocess.run(
        [sys.executable, "-m", *arguments], cwd=ROOT, capture_output=True, text=True
    )


def test_gpu_command_on_numpy(tmp_path):
    output = tmp_path / "results.md"
    options = ["--backend=numpy", "--rows=2e-5", f"--output={output}", "tests/test_metrics.py"]
    run = run_module("benchmarks.gpu", *options)
    assert run.returncode == 0, run.stdout + run.stderr
    results = output.read_text("utf-8")
    for expected in ("numpy on", "4k × 10 float32", "split-K", "from the host", "tests passed"):
        assert expected in results
    assert "not run" not in results


@pytest.mark.parametrize("command", [["benchmarks.gpu"], ["pytest", "--backend=cupy"]])
def test_gpu_commands_fail_without_a_gpu(command):
    if "cupy" in lw.available_backends():
        pytest.skip("this machine has a GPU")
    run = run_module(*command)
    assert run.returncode != 0
    assert "CuPy" in run.stderr or "GPU" in run.stderr
