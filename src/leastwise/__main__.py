"""`python -m leastwise` prints versions and the state of each backend, for bug reports."""

import platform
from importlib.metadata import distributions, version

from threadpoolctl import threadpool_info

from ._backends import BackendUnavailableError, backend_names, get_backend

_PACKAGES = ["leastwise", "numpy", "scipy", "scikit-learn", "array-api-compat", "narwhals"]


def main() -> None:
    print(f"Python {platform.python_version()} on {platform.platform()}")
    cupy_builds = sorted({d.name for d in distributions() if (d.name or "").startswith("cupy")})
    for package in _PACKAGES + cupy_builds:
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
