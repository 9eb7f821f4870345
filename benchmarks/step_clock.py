"""A callback for `fit` that times training steps, loading included, and then ends the run."""

import time
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer


class Timed(Exception):
    """Carries the seconds per step out of `fit`, before it validates or saves anything."""


class StepClock(Callback):
    def __init__(self, warmups: int, steps: int) -> None:
        self.warmups, self.steps, self.start = warmups, steps, 0.0

    def on_train_batch_start(self, trainer: Trainer, model: Any, batch: Any, batch_idx: int) -> None:
        if batch_idx not in (self.warmups, self.warmups + self.steps):
            return
        if model.device.type == "cuda":
            torch.cuda.synchronize()
        if batch_idx > self.warmups:
            raise Timed((time.perf_counter() - self.start) / self.steps)
        self.start = time.perf_counter()
