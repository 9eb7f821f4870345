"""Spreading a study's cells over the devices present."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

import torch

from datamodules.cores import usable_cores
from lightning_app.errors import CommandError, Preempted
from lightning_app.reports.tables import cell_text
from lightning_app.reports.terminal import progress_bar, say
from lightning_app.studies import worker
from lightning_app.studies.cells import Cell, job
from lightning_app.studies.plan import Plan

LOG_TAIL_BYTES = 4000


def device_slots(accelerator: str, devices_per_cell: int, cells_per_device: int) -> list[str]:
    """CUDA_VISIBLE_DEVICES for each cell that can run at once. It is empty for the CPU."""
    count = 0 if accelerator == "cpu" else torch.cuda.device_count()
    if not count:
        return [""] * cells_per_device
    if count < devices_per_cell:
        raise CommandError(f"--devices_per_cell is {devices_per_cell}, but torch finds {count} GPUs.")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = [name.strip() for name in visible.split(",")] if visible else list(map(str, range(count)))
    starts = range(0, count - devices_per_cell + 1, devices_per_cell)
    return [",".join(gpus[start : start + devices_per_cell]) for start in starts] * cells_per_device


def run_cells(plan: Plan, slots: list[str]) -> int:
    """Run what is unfinished, and return how many cells that was. Failures go to `plan.problems`."""
    waiting = [cell for cell in plan.cells if plan.state(cell) in ("waiting", "started")]
    total, free = len(waiting), list(slots)
    threads = max(1, usable_cores() // (len(slots) * plan.shared["trainer"]["devices"]))
    running: dict[Cell, tuple[BaseProcess, str]] = {}
    with progress_bar(plan.study.name) as show, _stopping(running):
        while waiting or running:
            show(total - len(waiting) - len(running), total)
            for cell in list(waiting):
                if cell.needs in plan.problems:
                    waiting.remove(cell)
                    plan.problems[cell] = "Its auxiliary net could not be trained."
                elif free and cell.needs not in running and cell.needs not in waiting:
                    waiting.remove(cell)
                    slot = free.pop(0)
                    running[cell] = _start(plan, cell, slot, threads), slot
            if running:
                wait([process.sentinel for process, _ in running.values()])
            for cell, (process, slot) in list(running.items()):
                if not process.is_alive():
                    worker.send(process, signal.SIGKILL)  # whatever a crash left behind
                    del running[cell]
                    free.append(slot)
                    if not plan.finished(cell):
                        plan.problems[cell] = _failure(cell, process.exitcode)
                    outcome = f"failed: {plan.problems[cell]}" if cell in plan.problems else "finished"
                    say(cell_text(f"[{total - len(waiting) - len(running)}/{total}] {cell.name} {outcome}"))
                    process.close()
    return total


def _start(plan: Plan, cell: Cell, gpus: str, threads: int) -> BaseProcess:
    say(f"Starting {cell.name}" + (f" on GPU {gpus}" if gpus else ""))
    environment = {"OMP_NUM_THREADS": str(threads), **os.environ, "CUDA_VISIBLE_DEVICES": gpus}
    work = job(cell, plan.shared, plan.study.name)
    return worker.start(work, cell.log, environment, plan.shared["trainer"]["devices"])


def _failure(cell: Cell, status: int | None) -> str:
    """The command's own message, or else the last line that it wrote."""
    if status is not None and status < 0:
        return f"It was killed ({signal.strsignal(-status)})."
    if not cell.log.is_file():
        return f"It ended with status {status}."
    with cell.log.open("rb") as log:
        log.seek(max(0, cell.log.stat().st_size - LOG_TAIL_BYTES))
        output = log.read().decode(errors="replace").rpartition(worker.STEP_MARK)[2].strip()
    _, found, message = output.rpartition("\nerror: ")
    return " ".join(message.split()) if found else output.rpartition("\n")[2]


@contextmanager
def _stopping(running: dict[Cell, tuple[BaseProcess, str]]) -> Iterator[None]:
    """However the block ends, the cells that still run are told to save, and none outlives it."""

    def preempt(*_: object) -> None:
        raise Preempted("Stopped. Repeat the command to continue.")

    handles_signals = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGTERM, preempt) if handles_signals else None
    try:
        yield
    finally:
        processes = [process for process, _ in running.values()]
        try:
            for process in processes:
                worker.send(process, signal.SIGTERM)
            if processes:
                say("Waiting for the running cells to save. Ctrl-C ends them at once.")
            deadline = time.monotonic() + worker.SECONDS_TO_SAVE
            for process in processes:
                process.join(max(0, deadline - time.monotonic()))
        finally:
            for process in processes:
                worker.send(process, signal.SIGKILL)
            if handles_signals:
                signal.signal(signal.SIGTERM, previous)
