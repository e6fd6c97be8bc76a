"""Peers that need a process of their own: R's, and those whose requirements clash with ours.

R is the `Rscript` on the PATH. `LEASTWISE_PEER_PYTHON` names a Python that has the others.
Each script times only its own work, takes the best of a few runs, and returns its answer.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

# A peer that takes longer is left out.
_MOST_SECONDS = 45
_R = """
given <- function(name) readBin(name, "double", file.size(name) / 8)
{setup}
best <- Inf; spent <- 0; runs <- 0
while (spent < 3 && runs < 20) {{
  start <- Sys.time(); answer <- {call}; seconds <- as.numeric(Sys.time() - start, units = "secs")
  best <- min(best, seconds); spent <- spent + seconds; runs <- runs + 1
}}
writeBin(c(best, as.numeric(answer)), "result")
"""
_PYTHON = """
import time
import numpy as np
given = np.fromfile
{setup}
seconds = []
while len(seconds) < 2 or (sum(seconds) < 3 and len(seconds) < 20):
    start = time.perf_counter()
    answer = {call}
    seconds.append(time.perf_counter() - start)
    if seconds[0] > 10:
        break
np.r_[min(seconds), np.ravel(answer)].tofile("result")
"""


def in_r(setup, call, **arrays):
    """The time and the answer, or None without R. `given(name)` reads an array, by columns."""
    return _run(shutil.which("Rscript"), _R.format(setup=setup, call=call), arrays)


def in_other_python(setup, call, **arrays):
    program = os.environ.get("LEASTWISE_PEER_PYTHON")
    return _run(program, _PYTHON.format(setup=setup, call=call), arrays)


def _run(program, script, arrays):
    if program is None:
        return None
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for label, values in arrays.items():
            np.asarray(values, float).T.tofile(folder / label)
        (folder / "script").write_text(script)
        options = {"cwd": folder, "capture_output": True, "text": True, "timeout": _MOST_SECONDS}
        try:
            done = subprocess.run([program, "script"], **options)
        except subprocess.TimeoutExpired:
            return None
        if done.returncode:
            raise RuntimeError(f"{program} failed:\n{done.stderr}")
        result = np.fromfile(folder / "result")
    return result[0], result[1:]
