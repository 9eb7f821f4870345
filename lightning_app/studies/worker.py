"""A cell's process. It leads a process group, so that its ranks and loaders can be stopped with it."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NamedTuple

from lightning_app.errors import TERMINATED
from lightning_app.runs.classes import allow_configured, load_plugins
from lightning_app.runs.folder import Destination, Run
from lightning_app.tracking.uploads import exit_after_uploads
from lightning_app.training.process import set_up_process

SECONDS_TO_SAVE = 120
STEP_MARK = "Starting to "  # in a cell's log
# Imported once by a fork server, which spares each cell several seconds.
PRELOADED = [
    "lightning_app.training.fitting",
    "lightning_app.training.scoring",
    "datamodules.augmentation",
    "datamodules.liveness.datamodule",
    "datamodules.recognition.datamodule",
    "modules.ldcformer_fas",
    "modules.pct_fair_fr",
]


class Job(NamedTuple):
    """Plain values, so that it can reach every rank as JSON."""

    folder: str
    configs: list[dict[str, Any]]  # `fit`'s
    placement: dict[str, Any]  # `test`'s
    plugins: list[str]
    fits: bool
    tests: bool


def start(job: Job, log: Path, environment: Mapping[str, str], ranks: int) -> BaseProcess:
    """Fit and then test, unless that fails. The output is added to `log`."""
    # On GPUs each cell starts afresh: it must have its CUDA_VISIBLE_DEVICES before any library asks CUDA.
    forks = sys.platform == "linux" and not environment["CUDA_VISIBLE_DEVICES"] and ranks == 1
    if forks:
        multiprocessing.set_forkserver_preload(PRELOADED)
    context = multiprocessing.get_context("forkserver") if forks else multiprocessing.get_context("spawn")
    process = context.Process(target=_work, args=(job, log, dict(environment), ranks))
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


def _work(job: Job, log: Path, environment: dict[str, str], ranks: int) -> None:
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
    for step, is_due in (("fit", job.fits), ("test", job.tests)):
        if is_due:
            print(STEP_MARK + step, flush=True)
            if status := _run_step(step, job) if ranks == 1 else _in_subprocess(step, job):
                sys.exit(status)


def _run_step(step: str, job: Job) -> int:
    set_up_process()
    from lightning_app.runs.trained import TrainedRun
    from lightning_app.training.fitting import fit
    from lightning_app.training.scoring import score_run

    def work() -> None:
        folder = Path(job.folder)
        load_plugins(map(Path, job.plugins))
        allow_configured(job.configs)
        if step == "fit":
            fit(job.configs, Destination(folder.parent, Run(folder), may_resume=True))
        else:
            score_run(TrainedRun.find(folder), [job.placement], folder.parent)

    return exit_after_uploads(work)


def _in_subprocess(step: str, job: Job) -> int:
    """DDP starts the command line again for each rank. On SIGTERM, this waits while the ranks save."""
    stopped = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopped.set())
    status = subprocess.run(
        [sys.executable, "-m", __name__, step, json.dumps(job, default=str)], check=False
    ).returncode
    return TERMINATED if stopped.is_set() else status


def _stop_with_parent() -> None:
    """For an `ablate` that was killed outright, or lost its terminal."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.killpg(0, signal.SIGTERM)
    time.sleep(SECONDS_TO_SAVE)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(_run_step(sys.argv[1], Job(*json.loads(sys.argv[2]))))
