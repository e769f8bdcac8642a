"""Detection of the available memory."""

from contextlib import suppress
from functools import cache
from pathlib import Path

USABLE_MEMORY_FRACTION = 0.85  # the rest is reserved for the main process and the operating system


@cache
def get_usable_memory() -> float:
    """Return the bytes available to fits, respecting the cgroup memory limit."""
    import psutil

    total_bytes = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        total_bytes = min(total_bytes, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return USABLE_MEMORY_FRACTION * total_bytes
