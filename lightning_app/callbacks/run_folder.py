"""Chooses the run's folder once, shares it with all ranks, and points the loggers at it."""

import platform
import secrets
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import CSVLogger

from datamodules.face_data import FaceDataModule
from lightning_app.errors import CommandError
from lightning_app.runs import Run, new_run
from lightning_app.terminal import say
from lightning_app.tracking import wandb_logger

RECORDED_PACKAGES = ("livefair", "torch", "lightning", "timm", "torchmetrics", "albumentations", "numpy")


class RunFolder(Callback):
    """Works in `setup`, the first hook at which ranks can talk: they share no clock or parent."""

    run: Run

    def __init__(
        self, runs: Path, chosen: Run | None, resuming: bool, config: dict[str, Any], data: FaceDataModule
    ) -> None:
        self._runs, self._chosen, self._resuming = runs, chosen, resuming
        self._config, self._data = config, data
        self._lock: FileLock | None = None
        self._wandb: Any = None

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        folder = str(self._claim(trainer).folder) if trainer.is_global_zero else ""
        self.run = Run(Path(trainer.strategy.broadcast(folder)))
        # Every rank needs a logger, or they would disagree on when logged values are gathered.
        loggers = [CSVLogger(self.run.folder, name="logs", flush_logs_every_n_steps=20), *trainer.loggers]
        if trainer.is_global_zero and (logger := wandb_logger(self.run, self._config)):
            self._wandb = logger.experiment
            loggers.append(logger)
        trainer.loggers = loggers

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            self.run.update(finished=True, steps=trainer.global_step)

    def close(self, failed: bool) -> None:
        if self._wandb is not None:
            self._wandb.finish(exit_code=int(failed))
        if self._lock is not None:
            self._lock.release()

    def _claim(self, trainer: Trainer) -> Run:
        data = self._data
        run = self._chosen or new_run(self._runs, data.protocol_name)
        run.folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(run.folder / ".lock", timeout=0)
        try:
            self._lock.acquire()
        except Timeout:
            raise CommandError(f"Another `fit` is using {run.folder}. Stop it or let it finish.") from None
        if not (self._resuming and run.exists) and any(
            p.name != "config.yaml" or not self._resuming for p in run.folder.glob("[!.]*")
        ):
            raise CommandError(
                f"{run.folder} is taken. Choose another --name, or continue a run with --resume."
            )
        for leftover in run.last_checkpoint.parent.glob(".*.tmp"):
            leftover.unlink()
        global_batch = data.batch_size * trainer.world_size * trainer.accumulate_grad_batches
        record = {
            "task": data.task,
            "protocol": data.protocol_name,
            "has_test_sets": data.names_test_sets,
            "finished": False,
            "seed": data.seed,
            "devices": trainer.world_size,
            "global_batch": global_batch,
            "precision": trainer.precision,
            "versions": _versions(),
            "wandb_id": run.record["wandb_id"] if run.exists else secrets.token_hex(8),
        }
        run.start(self._config, record)
        devices = f"{trainer.world_size} x {trainer.strategy.root_device.type}"
        say(
            f"{run.folder}: {data.protocol_name}, {len(data.training_set):,} training samples, "
            f"global batch {global_batch} on {devices}, {trainer.precision}"
        )
        return run


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in RECORDED_PACKAGES:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:  # livefair itself, run from a checkout
            versions[package] = "not installed"
    return versions
