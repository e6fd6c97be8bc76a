"""`python -m leastwise` prints versions and the state of each backend, for bug reports."""

import platform
import re
from importlib.metadata import distributions, version

from threadpoolctl import threadpool_info

from . import __version__
from ._backends import BackendUnavailableError, backend_names, get_backend

_PACKAGES = ["numpy", "llvmlite", "scipy", "scikit-learn", "array-api-compat", "narwhals"]


def main() -> None:
    print(f"Python {platform.python_version()} on {platform.platform()}")
    print("leastwise", __version__)
    optional = {it.name for it in distributions() if re.match("cupy|torch$", it.name or "")}
    for package in _PACKAGES + sorted(optional):
        print(package, version(package))
    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            print("BLAS:", pool["internal_api"], pool["version"], pool.get("architecture", ""))
    for name in backend_names():
        try:
            state = f"ready, on {get_backend(name).describe()}"
        except BackendUnavailableError as error:
            state = f"unavailable, because {error}"
        print(f"Backend {name}: {state}")


if __name__ == "__main__":
    main()
