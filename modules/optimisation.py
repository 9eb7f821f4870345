"""Optimisers, and learning rates that follow from the place in the run: no scheduler has state to resume."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import nn

from modules.errors import ModelError

OptimizerName = Literal["adam", "adamw", "sgd"]
ScheduleName = Literal["step", "cosine", "linear"]


class ParameterGroup(NamedTuple):
    name: str  # its rate is logged as lr/NAME
    parameters: list[nn.Parameter]
    learning_rate: float
    decayed: bool = True
    epochs: float = math.inf  # after this many, its rate is 0


@dataclass(frozen=True)
class Optimisation:
    """`FaceModel` documents the fields."""

    optimizer: OptimizerName
    learning_rate: float
    weight_decay: float
    momentum: float
    schedule: ScheduleName
    warmup_steps: int
    milestones: Sequence[int]
    decay_factor: float

    def __post_init__(self) -> None:
        for name in ("learning_rate", "weight_decay", "momentum", "warmup_steps", "decay_factor"):
            if not getattr(self, name) >= 0:
                raise ModelError(f"{name} is {getattr(self, name)}; it must be 0 or more.")

    def build(self, groups: Sequence[ParameterGroup], on_cpu: bool, clipped: bool) -> torch.optim.Optimizer:
        settings = [
            {
                "params": group.parameters,
                "lr": group.learning_rate,
                "weight_decay": self.weight_decay if group.decayed else 0.0,
            }
            for group in groups
        ]
        if self.optimizer == "sgd":
            # Never fused: that SGD corrupts its momentum when the fp16 scaler skips the first step.
            # On a CPU, foreach is the same loop with a copy of every gradient held at once.
            return torch.optim.SGD(settings, momentum=self.momentum, foreach=not on_cpu)
        adam = torch.optim.AdamW if self.optimizer == "adamw" else torch.optim.Adam
        return adam(settings, fused=not clipped)  # fused Adam unscales gradients too late to clip them

    def rate(self, group: ParameterGroup, epoch: int, step: int, steps: float) -> float:
        """The group's rate at `step`, counted from 0, of a run of `steps`."""
        if epoch >= group.epochs:
            return 0.0
        warmed = min(1.0, (step + 1) / max(self.warmup_steps, 1))
        return group.learning_rate * warmed * self._decay(epoch, step, steps)

    def _decay(self, epoch: int, step: int, steps: float) -> float:
        if self.schedule == "step":
            return self.decay_factor ** sum(epoch >= milestone for milestone in self.milestones)
        if not 0 < steps < math.inf:
            raise ModelError(f"The {self.schedule} schedule needs --trainer.max_epochs or max_steps.")
        done = max(step - self.warmup_steps, 0) / max(steps - self.warmup_steps, 1)
        return (1 + math.cos(math.pi * done)) / 2 if self.schedule == "cosine" else 1 - done
