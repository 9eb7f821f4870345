"""How many CPU cores this process may use."""

import os


def usable_cores() -> int:
    """Counts a scheduler's allocation, not the whole node, where the system says what it is."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
