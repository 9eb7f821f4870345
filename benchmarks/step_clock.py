"""Callbacks that time part of `fit` or `test`, loading included, and carry the reading out."""

import time
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer

from benchmarks.measure import run_command


class Timed(Exception):
    """Carries a clock's reading out of the command, before it validates or saves anything."""


def timed_command(*arguments: object) -> Any:
    """The reading of the clock that `arguments` name as a callback."""
    try:
        run_command(*arguments)
    except Timed as timed:
        return timed.args[0]
    raise RuntimeError(f"`livefair {arguments[0]}` ended before it was timed.")


class StepClock(Callback):
    """Reads seconds per training step."""

    def __init__(self, warmups: int, steps: int) -> None:
        self.warmups, self.steps, self.start = warmups, steps, 0.0

    def on_train_batch_start(self, trainer: Trainer, model: Any, batch: Any, batch_idx: int) -> None:
        if batch_idx == self.warmups:
            self.start = _now(model)
        elif batch_idx == self.warmups + self.steps:
            raise Timed((_now(model) - self.start) / self.steps)


class StepsTotal(Callback):
    """Adds up the time in training steps, from the forward pass to the optimiser. It ends nothing."""

    seconds, images = 0.0, 0  # on the class, since the command builds the instance

    def on_train_start(self, trainer: Trainer, model: Any) -> None:
        step = model.training_step

        # Not `on_train_batch_start`, which would count the checkpoints that later callbacks write there.
        def started(*arguments: Any) -> Any:
            self.start = time.perf_counter()
            return step(*arguments)

        model.training_step = started

    def on_train_batch_end(
        self, trainer: Trainer, model: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        # Waiting for the GPU after every step would slow the run.
        end = _now(model) if trainer.is_last_batch else time.perf_counter()
        StepsTotal.seconds += end - self.start
        StepsTotal.images += len(batch.images)


class EmbeddingClock(Callback):
    """Reads the seconds and images of the first test set. The dev set before it is the warm-up."""

    start, images = 0.0, 0

    def on_test_batch_end(
        self, trainer: Trainer, model: Any, outputs: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        if dataloader_idx == 0:
            self.start = _now(model)
            return
        self.images += len(batch.images)
        if batch_idx + 1 == trainer.num_test_batches[dataloader_idx]:
            raise Timed((_now(model) - self.start, self.images))


def _now(model: Any) -> float:
    if model.device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()
