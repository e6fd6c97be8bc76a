"""How much memory this process may still take."""

from contextlib import suppress
from pathlib import Path

import psutil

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
