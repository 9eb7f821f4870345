"""Changes to the whole process, made once where a process that trains or scores begins."""

import ctypes
import logging
import os
import platform
import signal
import threading
import warnings
from collections.abc import Callable

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h
# Lightning's advice that does not apply here: loaders shard, resume and size themselves.
SILENCED_WARNINGS = (
    "does not have many workers",
    "dataloader is not resumable",
    "smaller than the logging interval",
    "in eval mode at the start of training",
    "LeafSpec",
    "'dev/.*sync_dist=True",  # every rank has the whole dev set's figures
    "GPU available but not used",
    "`srun` command is available",
    "exists and is not empty",
    "LightningCLI's args parameter",
    "Changing class_path from",  # jsonargparse keeps the settings given so far, as we want
    "only one JsonargparseDeprecationWarning",
)


def set_up_process() -> None:
    for name in ("lightning.pytorch.utilities.rank_zero", "lightning.fabric.utilities.seed"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for text in SILENCED_WARNINGS:
        warnings.filterwarnings("ignore", f"(?s).*{text}")
    # glibc hands large blocks back to the system, so each step would fault its activations in afresh.
    if platform.libc_ver()[0] == "glibc" and "MALLOC_MMAP_MAX_" not in os.environ:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, -1)  # never


def catch_sigterm(notice: Callable[[], None]) -> Callable[[], object]:
    """Call `notice` instead of dying, until the returned function is called."""
    if threading.current_thread() is not threading.main_thread():
        return lambda: None
    earlier = signal.signal(signal.SIGTERM, lambda *_: notice())
    return lambda: signal.signal(signal.SIGTERM, earlier)
