"""Decisions that all ranks must take at the same step."""

import time

import torch
from lightning.pytorch import Trainer


class Votes:
    """Counting votes makes each host wait for its GPU, so each count also fixes the step of the next."""

    def __init__(self, at_most_seconds_apart: float) -> None:
        self._seconds = at_most_seconds_apart
        self._step = self._last_step = self._next_step = 0
        self._last_time = time.monotonic()

    def any(self, trainer: Trainer, *wishes: bool) -> list[bool]:
        """Whether some rank has each wish; all false between counts. Every rank calls this once a step."""
        step, self._step = self._step, self._step + 1
        if step < self._next_step:
            return [False] * len(wishes)
        now = time.monotonic()
        pace = max(now - self._last_time, 1e-6) / max(step - self._last_step, 1)
        ballot = torch.tensor([*wishes, pace], dtype=torch.float32, device=trainer.strategy.root_device)
        *wished, slowest = trainer.strategy.reduce(ballot, reduce_op="max").tolist()
        # No further ahead than the steps so far, whose pace may not last.
        self._next_step = step + min(step, int(self._seconds / slowest))
        self._last_step, self._last_time = step, now
        return [bool(wish) for wish in wished]
