"""Keeps last.ckpt fresh, saves it on SIGTERM, and puts a resumed run back where it stopped."""

import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint

from datamodules.face_data import FaceDataModule
from lightning_app.errors import Preempted
from lightning_app.runs.checkpoints import KEY
from lightning_app.runs.records import Position, Provenance
from lightning_app.training import internals
from lightning_app.training.callbacks.divergence import DivergenceGuard
from lightning_app.training.callbacks.run_folder import RunFolder
from lightning_app.training.process import catch_sigterm
from lightning_app.training.votes import Votes

SECONDS_TO_NOTICE = 2


class ResumeCheckpoint(Checkpoint):
    """Watches no metric: a monitored checkpoint would stop being refreshed once dev stops improving.

    As a `Checkpoint` it is called last, so it sees an early stop that another callback has asked for.
    """

    def __init__(
        self, folder: RunFolder, guard: DivergenceGuard, data: FaceDataModule, about: Provenance
    ) -> None:
        self._folder, self._guard, self._data, self._about = folder, guard, data, about
        self._seconds = about.config["checkpoint_every_seconds"]
        self._saved_at = time.monotonic()
        self._terminated = False
        self._release_sigterm: Callable[[], object] = lambda: None
        self._votes = Votes(at_most_seconds_apart=min(self._seconds, SECONDS_TO_NOTICE))

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        internals.switch_off_sigterm_handling(trainer)
        self._release_sigterm = catch_sigterm(lambda: setattr(self, "_terminated", True))

    def teardown(self, *_: Any, **__: Any) -> None:
        self._release_sigterm()

    on_exception = teardown

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        # Here the step before is logged and validated, and no gradient is half accumulated.
        if batch_idx % trainer.accumulate_grad_batches == 0:
            self._save_if_due(trainer)
        # Dropout, too, depends on the place in the run alone.
        place = [self._data.seed, trainer.current_epoch, batch_idx, trainer.global_rank]
        torch.manual_seed(int(np.random.SeedSequence(place).generate_state(1)[0]))
        internals.align_logged_step(trainer)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        ends = trainer.global_step == trainer.max_steps or trainer.current_epoch + 1 == trainer.max_epochs
        if ends or trainer.should_stop:
            self._save(trainer)

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        epoch, batches = trainer.current_epoch, internals.batches_done(trainer)
        if batches >= trainer.num_training_batches:
            epoch, batches = epoch + 1, 0
        position = Position(epoch=epoch, draws=batches * self._data.batch_size * trainer.world_size)
        checkpoint[KEY] = asdict(replace(self._about, position=position))

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        """The position is in draws, so it holds for any number of devices."""
        position = checkpoint[KEY]["position"]
        accumulation = trainer.accumulate_grad_batches
        steps = position["draws"] // (self._data.batch_size * trainer.world_size * accumulation)
        self._data.resumed_at = position["epoch"], steps * accumulation
        internals.restate_position(checkpoint, *self._data.resumed_at)

    def _save_if_due(self, trainer: Trainer) -> None:
        terminated, due = self._terminated, time.monotonic() - self._saved_at >= self._seconds
        if trainer.world_size > 1:  # saving is collective, and a signal may reach only one rank
            terminated, due = self._votes.any(trainer, terminated, due)
        if terminated or due:
            self._save(trainer)
        if terminated:
            folder = self._folder.run.folder
            raise Preempted(
                f"Saved at step {trainer.global_step}. Continue with `livefair fit --resume {folder}`."
            )

    def _save(self, trainer: Trainer) -> None:
        self._guard.check_weights(trainer)
        for logger in trainer.loggers:
            logger.save()
        trainer.save_checkpoint(self._folder.run.last_checkpoint, weights_only=False)
        self._saved_at = time.monotonic()
