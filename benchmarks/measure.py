"""Timing and peak memory, each contender in a process of its own."""

import io
import multiprocessing
import os
import platform
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

from datamodules.cores import usable_cores

GIB = 1 << 30
PROJECT = Path(__file__).parents[1]


class Measured(NamedTuple):
    value: Any  # what the function returned
    peak_gib: float  # GPU memory if it used a GPU, else its largest process's resident memory

    def split(self) -> tuple[Any, ...]:
        """For a function that returned several values: the first with the peak, then the others."""
        return Measured(self.value[0], self.peak_gib), *self.value[1:]


def seconds(work: Callable[[], object], repeats: int = 3, warmups: int = 1) -> float:
    """The median time of `work`."""
    return statistics.median(timings(work, repeats, warmups))


def timings(work: Callable[[], object], repeats: int, warmups: int) -> list[float]:
    """Each repeat's seconds, waiting for the GPU if one is in use."""
    times = []
    for _ in range(warmups + repeats):
        start = time.perf_counter()
        work()
        if cuda := _cuda_in_use():
            cuda.synchronize()
        times.append(time.perf_counter() - start)
    return times[warmups:]


def isolated(function: Callable[..., Any], *arguments: Any) -> Measured:
    """Run a module-level function in a fresh process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def run_command(*arguments: object) -> None:
    """The command line in this process. What it prints is shown only if it fails."""
    from lightning_app import cli

    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as messages:
        status = cli.main([str(argument) for argument in arguments])
    if status:
        raise RuntimeError(f"`livefair {arguments[0]}` failed: {messages.getvalue().strip()}")


def run_python(*arguments: object) -> str:
    """What a new Python process, started in the project's folder, prints."""
    command = [sys.executable, *map(str, arguments)]
    finished = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(f"`{' '.join(command)}` failed: {finished.stderr.strip()}")
    return finished.stdout


def has_16_bits() -> bool:
    return default_precision() != "32-true"


def default_precision() -> str:
    """The one that `fit` takes here."""
    from lightning_app.training.hardware import native_precision
    from modules.gpus import default_accelerator

    return native_precision(default_accelerator())


def hardware() -> str:
    import torch

    cpu = _proc_field("/proc/cpuinfo", "model name") or platform.processor()
    gpu = f"{torch.cuda.get_device_name()}, " if torch.cuda.is_available() else ""
    return f"{gpu}{cpu}, {usable_cores()} cores, torch {torch.__version__}"


def _with_peak(function: Callable[..., Any], *arguments: Any) -> Measured:
    # A spawned process would spawn its workers too; the command line starts them the system's way.
    multiprocessing.set_start_method(None, force=True)
    os.environ["WANDB_MODE"] = "disabled"
    value = function(*arguments)
    if cuda := _cuda_in_use():
        return Measured(value, cuda.max_memory_allocated() / GIB)
    # VmHWM starts afresh in a spawned process; ru_maxrss would inherit the parent's.
    own = int(_proc_field("/proc/self/status", "VmHWM").split()[0])
    return Measured(value, max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) * 1024 / GIB)


def _cuda_in_use() -> Any:
    torch = sys.modules.get("torch")
    return torch.cuda if torch and torch.cuda.is_initialized() else None


def _proc_field(path: str, name: str) -> str:
    lines = Path(path).read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), "")
