"""Building a Trainer: the user's settings, completed from the hardware."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning.fabric.plugins.environments import LightningEnvironment, SLURMEnvironment
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.accelerators import CPUAccelerator, CUDAAccelerator
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.plugins import MixedPrecision
from lightning.pytorch.strategies import DDPStrategy

from datamodules.cores import cores_per_rank, started_by_srun
from lightning_app.errors import CommandError
from lightning_app.training import hardware, internals
from lightning_app.training.callbacks.progress import RunProgress
from lightning_app.training.checkpoint_io import AtomicCheckpointIO
from modules.gpus import check_gpu_kernels, default_accelerator

HEAD_START_SECONDS = 5


def build_trainer(settings: dict[str, Any], callbacks: list[Callback]) -> Trainer:
    settings = dict(settings)
    for name in ("use_distributed_sampler", "num_sanity_val_steps", "overfit_batches"):
        if settings[name]:
            raise CommandError(f"--trainer.{name} cannot be used: livefair shards and scores by itself.")

    callbacks = _as_list(settings["callbacks"]) + callbacks
    settings["enable_checkpointing"] = any(isinstance(callback, Checkpoint) for callback in callbacks)
    if settings["accelerator"] == "auto":
        settings["accelerator"] = default_accelerator()
    accelerator = "cuda" if settings["accelerator"] in ("gpu", "cuda") else "cpu"
    if accelerator == "cuda":
        if not torch.cuda.is_available():
            raise CommandError(
                "torch finds no GPU. Run `livefair doctor`, or pass --trainer.accelerator cpu."
            )
        check_gpu_kernels()
    if layout := hardware.launcher_layout():
        defaults = {"devices": "auto", "num_nodes": 1}
        settings |= {name: value for name, value in layout.items() if settings[name] == defaults[name]}

    plugins = [*_as_list(settings["plugins"]), AtomicCheckpointIO()]
    if started_by_srun():
        plugins.append(SLURMEnvironment(auto_requeue=False))  # its requeue would keep a second checkpoint
    elif not layout and "SLURM_NTASKS" in os.environ:
        plugins.append(LightningEnvironment())
    settings["precision"] = settings["precision"] or hardware.native_precision(accelerator)
    if accelerator == "cpu" and str(settings["precision"]) in ("16", "16-mixed"):  # Lightning would use bf16
        plugins.append(MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu")))
        settings["precision"] = None
    if settings["benchmark"] is None and not settings["deterministic"]:
        settings["benchmark"] = True  # training shapes never change
    settings["enable_progress_bar"] = _shows_lightnings_bar(settings["enable_progress_bar"], callbacks)

    try:
        processes = _processes_per_node(accelerator, settings["devices"])
        if settings["strategy"] in ("auto", "ddp") and processes * settings["num_nodes"] > 1:
            settings["strategy"] = DDPStrategy(gradient_as_bucket_view=True)
        if processes > 1 and "OMP_NUM_THREADS" not in os.environ:
            torch.set_num_threads(cores_per_rank(processes))
        settings |= {"plugins": plugins, "callbacks": callbacks}
        return Trainer(**settings)
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise CommandError(f"The trainer's settings do not work here: {error}") from error


@contextmanager
def running(trainer: Trainer) -> Iterator[None]:
    """Keep standard output for results, and take the other ranks down with this one."""
    sys.stdout.flush()
    python_stdout, saved = sys.stdout, os.dup(1)
    os.dup2(2, 1)  # gloo and NCCL print from C++
    sys.stdout = sys.stderr
    try:
        yield
    except BaseException as error:
        internals.kill_other_ranks(trainer)
        if not trainer.is_global_zero:  # launchers kill all ranks when one exits; the first must speak before
            time.sleep(HEAD_START_SECONDS)
        if isinstance(error, torch.OutOfMemoryError):
            raise CommandError("The GPU ran out of memory. Lower --data.batch_size.") from error
        raise
    finally:
        sys.stdout = python_stdout
        os.dup2(saved, 1)
        os.close(saved)


def _shows_lightnings_bar(asked: bool | None, callbacks: list[Callback]) -> bool:
    """A `RunProgress` draws the bar in its place, unless the user has configured one."""
    if any(isinstance(callback, ProgressBar) for callback in callbacks):
        return asked is not False
    wanted = sys.stderr.isatty() if asked is None else asked
    for callback in callbacks:
        if isinstance(callback, RunProgress):
            callback.as_bar = wanted and sys.stderr.isatty()
            return False
    return wanted


def _processes_per_node(accelerator: str, devices: Any) -> int:
    kind = CUDAAccelerator if accelerator == "cuda" else CPUAccelerator
    parsed = kind.parse_devices(kind.auto_device_count() if devices == "auto" else devices)
    return parsed if isinstance(parsed, int) else len(parsed or ())


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
