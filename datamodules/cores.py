"""The CPU cores that this process may use."""

import os
from functools import cache
from pathlib import Path


def usable_cores() -> int:
    """Counts a scheduler's allocation, not the whole node, where the system says what it is."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def cpu_has_bfloat16() -> bool:
    """Natively. Torch is not asked, since running an exported model must not need it."""
    features = Path("/proc/cpuinfo")
    return features.exists() and "avx512_bf16" in features.read_text()
