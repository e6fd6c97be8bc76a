"""With little memory, a large problem is solved or refused at once, and never dies half way."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")

SCRIPT = """
import resource, psutil, numpy as np, scipy.sparse, leastwise as lw
from sklearn.model_selection import LeaveOneOut
rng = np.random.default_rng(0)
draw = lambda *shape: rng.random(shape, "f4")
lw.Ridge().fit(draw(90_000, 9), draw(90_000))  # threads and libraries take their addresses
{setup}
limit = psutil.Process().memory_info().vms + 600_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
try:
    print("solved", np.isfinite({call}).all())
except ValueError as error:
    print(error)
"""
CASES = {
    "wide leave-one-out": ("X, y = draw(100, 400_000), draw(100)", "lw.RidgeCV().fit(X, y).coef_"),
    "many targets": ("X, y = draw(60, 50), draw(60, 400_000)", "lw.RidgeCV(cv=5).fit(X, y).coef_"),
    "many alphas": (
        "X, y = draw(500, 50), draw(500)",
        "lw.RidgeCV(np.geomspace(1, 9, 10**6)).fit(X, y).coef_",
    ),
    "a long path": ("X, y = draw(500, 50), draw(500)", "lw.LassoCV(10**6).fit(X, y).coef_"),
    "a fold a row": (
        "X, y = draw(10_000, 5), draw(10_000)",
        "lw.LassoCV(cv=LeaveOneOut()).fit(X, y).coef_",
    ),
    "many clusters": (
        "X, y = draw(400_000, 200), draw(400_000); model = lw.LinearRegression().fit(X, y)",
        "model.summary(X, y, cov='cluster', groups=np.arange(len(y))).stderr",
    ),
    "many sparse folds": (
        "X = scipy.sparse.random_array((10**5, 10**4), density=1e-3, format='csr', rng=rng)",
        "lw.RidgeCV([1], cv=300).fit(X, draw(10**5)).coef_",
    ),
}


@pytest.mark.parametrize(("setup", "call"), CASES.values(), ids=CASES)
def test_solved_or_refused_with_the_size(setup, call):
    script = SCRIPT.format(setup=setup, call=call)
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output == "solved True\n" or " GB to compute" in output
