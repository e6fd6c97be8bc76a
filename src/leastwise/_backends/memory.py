"""How much memory this process may still take."""

import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

if TYPE_CHECKING:
    from .base import Backend

# Under this, asking for the free memory would take a noticeable share of the fit.
_ALWAYS_FITS = 2**27
# A container's limit, under control groups of version 2 and of version 1.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_host_bytes() -> float:
    process = psutil.Process()
    used, free = process.memory_info(), [psutil.virtual_memory().available]
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(limit - used.vms)
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            # Pages of mapped files can be dropped.
            free.append(int(Path(path).read_text()) - used.rss + getattr(used, "shared", 0))
    return float(max(min(free), 0))


def free_bytes(backend: "Backend | None") -> float:
    """On the host and on this backend's device, whichever has less."""
    return min(free_host_bytes(), backend.free_bytes() if backend else math.inf)


def check_memory(needed: float, what: str, remedy: str, backend: "Backend | None" = None) -> None:
    """Refuse at once what cannot fit."""
    if needed > _ALWAYS_FITS and needed > (free := free_bytes(backend)):
        raise ValueError(
            f"This needs {what}, which takes about {needed / 1e9:,.2f} GB to compute, "
            f"and {free / 1e9:,.2f} GB is free. {remedy}."
        )
