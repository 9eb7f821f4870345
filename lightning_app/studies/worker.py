"""A cell's process. It leads a process group, so that its ranks and loaders can be stopped with it."""

import multiprocessing
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path

from lightning_app.cli import TERMINATED, main

SECONDS_TO_SAVE = 120
# Imported once by a fork server, which spares each cell several seconds.
PRELOADED = [
    "lightning_app.testing",
    "datamodules.liveness.augmentation",
    "datamodules.liveness.datamodule",
    "datamodules.recognition.datamodule",
    "modules.ldcformer_fas",
    "modules.pct_fair_fr",
]


def start(
    commands: Sequence[list[str]], log: Path, environment: Mapping[str, str], ranks: int
) -> BaseProcess:
    """Run `livefair` commands in turn, until one fails. Their output is added to `log`."""
    # On GPUs each cell starts afresh: it must have its CUDA_VISIBLE_DEVICES before any library asks CUDA.
    forks = sys.platform == "linux" and not environment["CUDA_VISIBLE_DEVICES"] and ranks == 1
    if forks:
        multiprocessing.set_forkserver_preload(PRELOADED)
    context = multiprocessing.get_context("forkserver") if forks else multiprocessing.get_context("spawn")
    process = context.Process(target=_work, args=(commands, log, dict(environment), ranks))
    process.start()
    return process


def send(process: BaseProcess, number: int) -> None:
    """Signal the process and all that it started."""
    assert process.pid is not None
    try:
        os.killpg(process.pid, number)
    except (ProcessLookupError, PermissionError):  # it has ended, or has not yet made its group
        if process.is_alive():
            with suppress(ProcessLookupError):
                os.kill(process.pid, number)


def _work(commands: Sequence[list[str]], log: Path, environment: dict[str, str], ranks: int) -> None:
    os.setsid()
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    os.environ.clear()
    os.environ.update(environment)
    multiprocessing.set_start_method(None, force=True)  # loader workers start as they do under `fit`
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(int(environment["OMP_NUM_THREADS"].partition(",")[0]))
    for command in commands:
        print("$", shlex.join(["livefair", *command]), flush=True)
        if status := main(command) if ranks == 1 else _in_subprocess(command):
            sys.exit(status)


def _in_subprocess(command: list[str]) -> int:
    """DDP starts the command line again for each rank. On SIGTERM, this waits while the ranks save."""
    stopped = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopped.set())
    status = subprocess.run([sys.executable, "-m", "lightning_app", *command], check=False).returncode
    return TERMINATED if stopped.is_set() else status


def _stop_with_parent() -> None:
    """For an `ablate` that was killed outright, or lost its terminal."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.killpg(0, signal.SIGTERM)
    time.sleep(SECONDS_TO_SAVE)
    os.killpg(0, signal.SIGKILL)
