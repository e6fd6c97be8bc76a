"""Refuse at once a problem whose factor cannot fit in memory."""

import math

from .._backends import Backend, free_host_bytes

# A fit holds about this many matrices of the factor's size at its peak.
_SQUARES = 10
# Under this, asking for the free memory would take a noticeable share of the fit.
_ALWAYS_FITS = 2**27

_OTHER_WAYS = (
    "Use SGDRegressor, which needs only a few numbers for each feature, or pass X as a sparse "
    "matrix if it is mostly zeros"
)


def factor_fits(n_rows: int, n_features: int, backend: Backend) -> bool:
    return _bytes_needed(n_rows, n_features, 1) <= _free_bytes(backend)


def check_factor_fits(
    n_rows: int,
    n_features: int,
    backend: Backend | None = None,
    remedy: str = _OTHER_WAYS,
    copies: int = 1,
) -> None:
    """`copies` is how many digests the work holds."""
    what = f"a factor of {min(n_rows, n_features):,} × {n_features:,}"
    check_memory(_bytes_needed(n_rows, n_features, copies), what, remedy, backend)


def check_memory(needed: int, what: str, remedy: str, backend: Backend | None = None) -> None:
    if needed > _ALWAYS_FITS and needed > (free := _free_bytes(backend)):
        raise ValueError(
            f"This needs {what}, which takes about {needed / 1e9:,.2f} GB to compute, "
            f"and {free / 1e9:,.2f} GB is free. {remedy}."
        )


def _bytes_needed(n_rows: int, n_features: int, copies: int) -> int:
    """With fewer rows than features, a digest is a copy of the rows, and the squares are n × n."""
    order = min(n_rows, n_features)
    return 8 * (_SQUARES * order**2 + copies * order * n_features)


def _free_bytes(backend: Backend | None) -> float:
    return min(free_host_bytes(), backend.free_bytes() if backend else math.inf)
