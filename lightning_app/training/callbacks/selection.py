"""Keeps the weights that did best on the dev set."""

import math
from dataclasses import asdict, replace
from typing import Any

import lightning
from lightning.pytorch import Callback, LightningModule, Trainer

from lightning_app.runs.checkpoints import KEY, load_checkpoint
from lightning_app.runs.records import Provenance
from lightning_app.training.callbacks.run_folder import RunFolder
from lightning_app.training.callbacks.scores import Scores
from lightning_app.training.checkpoint_io import IN_BACKGROUND

RANKED_BY = ("eer", "log_loss")  # source dev sets saturate, so the EER alone would tie


class BestCheckpoint(Callback):
    def __init__(self, folder: RunFolder, scores: Scores, about: Provenance) -> None:
        self._folder, self._scores, self._about = folder, scores, about
        self._best = [math.inf] * len(RANKED_BY)

    @property
    def kept(self) -> dict[str, float]:
        """The dev figures of best.ckpt, if there is one."""
        return {name: one for name, one in zip(RANKED_BY, self._best, strict=True) if one < math.inf}

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # From the file itself, which can be newer than the last.ckpt that the run resumes from.
        path = self._folder.run.best_checkpoint
        if trainer.is_global_zero and path.is_file():
            self._best = load_checkpoint(path).about.best_dev or self._best
        self._best = trainer.strategy.broadcast(self._best)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        """The final weights are always a candidate, even if the run ends between two validations."""
        last_epoch = trainer.current_epoch + 1 == trainer.max_epochs
        if trainer.global_step == trainer.max_steps or (last_epoch and trainer.is_last_batch):
            trainer.check_val_every_n_epoch = 1
            trainer.should_stop = True

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        rank = [self._scores.dev[name] for name in RANKED_BY]
        if rank < self._best:
            self._best = rank
            # Put together here, since Lightning calls no callback for a checkpoint of weights alone.
            checkpoint = {
                "epoch": trainer.current_epoch,
                "global_step": trainer.global_step,
                "pytorch-lightning_version": lightning.__version__,
                "state_dict": pl_module.state_dict(),
                "hyper_parameters": dict(pl_module.hparams),
                KEY: asdict(replace(self._about, best_dev=rank)),
            }
            trainer.strategy.save_checkpoint(checkpoint, self._folder.run.best_checkpoint, IN_BACKGROUND)
