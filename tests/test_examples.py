"""The examples and the benchmark run, and print the right numbers."""

import re
import runpy
from pathlib import Path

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
