"""Spaces validations out where the dev set would cost much of the run."""

import math

from lightning.pytorch import Callback, LightningModule, Trainer

from datamodules.face_data import FaceDataModule

AUTOMATIC = 0  # as `check_val_every_n_epoch`
# A draw costs three forward passes or more, so validation stays under a tenth of the arithmetic.
DRAWS_PER_DEV_IMAGE = 3
FEWEST_VALIDATIONS = 10


def epochs_between_validations(draws_per_epoch: int, dev_images: int, epochs: float) -> int:
    cheap_enough = math.ceil(DRAWS_PER_DEV_IMAGE * dev_images / draws_per_epoch)
    return max(1, int(min(cheap_enough, epochs / FEWEST_VALIDATIONS)))


class ValidationSpacing(Callback):
    """Goes by sizes, never by the clock, so that a resumed run picks the same checkpoint."""

    def __init__(self, data: FaceDataModule) -> None:
        self._data = data

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if trainer.check_val_every_n_epoch != AUTOMATIC:
            return
        data, draws = self._data, len(self._data.training_set)
        callbacks = trainer.callbacks  # type: ignore[attr-defined]
        monitored = any(getattr(callback, "monitor", None) for callback in callbacks)
        within_epochs = trainer.val_check_interval != 1 or isinstance(trainer.val_check_interval, int)
        # A callback's patience counts validations, and published figures take the best of all epochs.
        if monitored or data.selected_on == "target" or within_epochs:
            trainer.check_val_every_n_epoch = 1
            return
        per_step = data.batch_size * trainer.world_size * trainer.accumulate_grad_batches
        limits = (trainer.max_epochs or -1, trainer.max_steps / math.ceil(draws / per_step))
        epochs = min((limit for limit in limits if limit >= 0), default=math.inf)
        trainer.check_val_every_n_epoch = epochs_between_validations(draws, len(data.dev_set), epochs)
