"""Chooses the run's folder once, shares it with all ranks, and points the loggers at it."""

import platform
import secrets
from contextlib import ExitStack
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import CSVLogger

from datamodules.face_data import FaceDataModule
from lightning_app.reports.terminal import say
from lightning_app.runs.folder import Destination, Run
from lightning_app.runs.records import FORMAT_VERSION, Config, RunRecord
from lightning_app.tracking.logger import UploadLogger
from lightning_app.tracking.wandb_runs import run_upload

RECORDED_PACKAGES = ("livefair", "torch", "lightning", "timm", "torchmetrics", "albumentations", "numpy")


class RunFolder(Callback):
    """Works in `setup`, the first hook at which ranks can talk: they share no clock or parent."""

    run: Run

    def __init__(
        self, destination: Destination, config: Config, data: FaceDataModule, held: ExitStack
    ) -> None:
        """`held` is given the folder's lock, to free it when the fit has ended."""
        self._destination, self._config, self._data, self._held = destination, config, data, held
        self._has_stepped = False

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        folder = str(self._start(trainer).folder) if trainer.is_global_zero else ""
        self.run = Run(Path(trainer.strategy.broadcast(folder)))
        # Every rank needs a logger, or they would disagree on when logged values are gathered.
        logs = self.run.log_folder
        loggers = [CSVLogger(logs.parent, name=logs.name, flush_logs_every_n_steps=20), *trainer.loggers]
        if trainer.is_global_zero and (upload := run_upload(self.run, self._config)):
            loggers.append(UploadLogger(upload))
        trainer.loggers = loggers

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        if trainer.is_global_zero and not self._has_stepped:
            self.run.drop_results()  # they are those of earlier weights
        self._has_stepped = True

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            self.run.update(finished=True, steps=trainer.global_step)

    def _start(self, trainer: Trainer) -> Run:
        data = self._data
        run = self._held.enter_context(self._destination.claimed(data.protocol_name))
        global_batch = data.batch_size * trainer.world_size * trainer.accumulate_grad_batches
        record = RunRecord(
            task=data.task,
            protocol=data.protocol_name,
            seed=data.seed,
            finished=False,
            format_version=FORMAT_VERSION,
            has_test_sets=data.names_test_sets,
            devices=trainer.world_size,
            global_batch=global_batch,
            precision=trainer.precision,
            versions=_versions(),
            wandb_id=secrets.token_hex(8),
        )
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
