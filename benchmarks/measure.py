"""Timing and peak memory, each contender in a process of its own."""

import multiprocessing
import platform
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import psutil

GIB = 1 << 30


class Measured(NamedTuple):
    value: Any  # what the function returned
    peak_gib: float  # GPU memory if it used a GPU, else the process's resident memory


def seconds(work: Callable[[], object], repeats: int = 3, warmups: int = 1) -> float:
    """The median time of `work`, waiting for the GPU if one is in use."""
    times = []
    for _ in range(warmups + repeats):
        start = time.perf_counter()
        work()
        if cuda := _cuda_in_use():
            cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warmups:])


def isolated(function: Callable[..., Any], *arguments: Any) -> Measured:
    """Run a module-level function in a fresh process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def hardware() -> str:
    import torch

    cpu = _proc_field("/proc/cpuinfo", "model name") or platform.processor()
    gpu = f"{torch.cuda.get_device_name()}, " if torch.cuda.is_available() else ""
    return f"{gpu}{cpu}, {psutil.cpu_count()} cores, torch {torch.__version__}"


def _with_peak(function: Callable[..., Any], *arguments: Any) -> Measured:
    value = function(*arguments)
    if cuda := _cuda_in_use():
        return Measured(value, cuda.max_memory_allocated() / GIB)
    # VmHWM starts afresh in a spawned process; ru_maxrss would inherit the parent's.
    return Measured(value, int(_proc_field("/proc/self/status", "VmHWM").split()[0]) * 1024 / GIB)


def _cuda_in_use() -> Any:
    torch = sys.modules.get("torch")
    return torch.cuda if torch and torch.cuda.is_initialized() else None


def _proc_field(path: str, name: str) -> str:
    lines = Path(path).read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), "")
