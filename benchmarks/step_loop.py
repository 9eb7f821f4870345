"""A recipe's training step outside Lightning, on one generated batch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.measure import seconds
from benchmarks.stores import GROUPS, LIVENESS_SIZE, smooth_noise
from benchmarks.training import TINY, Plan
from datamodules.batches import NOISE_SIDE, IdentityBatch, LivenessBatch
from datamodules.faces.crop_settings import ALIGNED_SIZE
from lightning_app.training.process import set_up_process
from modules.gpus import default_accelerator
from modules.ldcformer_fas import LDCformerFAS
from modules.networks.costs import AUTOCAST
from modules.pct_fair_fr import PCTFairFR

FAMILIES = 2
PCT_GRADIENT_CLIP = 5.0
LOSS_SCALE = 64.0  # low enough that fp16 does not overflow on the first step


def recipe_model(plan: Plan, tiny: bool, **changes: Any) -> tuple[Any, Any]:
    """The model with its default settings, which are its paper's, and a batch. Each call gives the same."""
    torch.manual_seed(0)
    size = LIVENESS_SIZE if plan.task == "liveness" else ALIGNED_SIZE
    settings = {"image_size": size} | (TINY[plan.task] if tiny else {}) | changes
    images = torch.from_numpy(np.stack(smooth_noise(plan.batch, settings["image_size"])))
    rows = torch.arange(plan.batch)
    if plan.task == "liveness":
        family = torch.where(rows % 2 == 0, 0, 1 + rows // 2 % FAMILIES)
        batch = LivenessBatch(images, family, torch.rand(plan.batch, NOISE_SIDE, NOISE_SIDE))
        return LDCformerFAS(pretrained=False, families=FAMILIES, **settings), batch
    model = PCTFairFR(plan.identities, GROUPS, **settings)
    for attention in model.network.attentions():
        attention.output.reset_parameters()  # at its zero start, a wrong attention would change no gradient
    return model, IdentityBatch(images, rows % plan.identities, rows % GROUPS)


def step_loss(model: Any, batch: Any) -> Tensor:
    """`training_step` without its logging."""
    outputs = model.network(batch.images) if isinstance(model, PCTFairFR) else ()
    terms = model.loss_terms(batch, *outputs)
    return torch.stack([model.weights[name] * term for name, term in terms.items()]).sum()


class StepLoop:
    """A candidate replaces `loss` or `fill_gradients`."""

    def __init__(self, model: Any, batch: Any, precision: str) -> None:
        set_up_process()
        torch.backends.cudnn.benchmark = True  # both as in `fit`
        self.device, self.dtype = default_accelerator(), AUTOCAST.get(precision)
        self.model, self.clipped = model.to(self.device), isinstance(model, PCTFairFR)
        on_device = type(batch)(*(part.to(self.device) for part in batch))
        self.loss: Callable[[], Tensor] = partial(step_loss, model, on_device)
        self.fill_gradients: Callable[[], Tensor] = self.forward_and_backward
        self.optimizer = model.optimisation.build(
            model.parameter_groups(), self.device == "cpu", self.clipped
        )
        self.scaler = torch.amp.GradScaler(self.device, LOSS_SCALE, enabled=self.dtype == torch.float16)

    def forward_and_backward(self) -> Tensor:
        self.optimizer.zero_grad()
        # A CUDA graph cannot hold autocast's cache, and each weight is used once anyway.
        with torch.autocast(self.device, self.dtype, enabled=self.dtype is not None, cache_enabled=False):
            loss = self.loss()
        self.scaler.scale(loss).backward()
        return loss.detach()

    def step(self) -> None:
        self.fill_gradients()
        if self.clipped:
            self.scaler.unscale_(self.optimizer)
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), PCT_GRADIENT_CLIP)
        self.scaler.step(self.optimizer)
        self.scaler.update()

    def seconds_per_step(self, plan: Plan) -> float:
        """The GPU is waited for only before and after the timed steps, as in `fit`."""

        def run() -> None:
            for _ in range(plan.steps):
                self.step()

        return seconds(run, repeats=1, warmups=min(plan.warmups, 1)) / plan.steps
