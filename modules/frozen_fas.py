"""Liveness from little data: a linear head on a frozen ViT. docs/own-liveness.md has the recipe."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from datamodules.batches import LivenessBatch
from modules.errors import ModelError
from modules.explanation import Panel, Sheet
from modules.face_model import FaceModel, StepOutput
from modules.networks.frozen_views import FrozenViews, ViewName
from modules.running_ridge import RunningRidge

CAPTION = "Bright patches speak most for an attack, against the mean of their view. The views share a scale."


class FrozenFAS(FaceModel):
    """Face anti-spoofing from a few hundred captures. Each drawn image passes through the backbone once.

    Args:
        backbone: A timm ViT. It does not learn.
        backbone_args: Passed to timm, such as `depth`.
        pretrained: Take the backbone's weights from timm.
        views: `face` is the crop's middle half, and `wide` the whole crop.
        blocks: The blocks, counted from 1, whose mean patch the head reads.
        penalty: The ridge penalty, per image, on standardised features.
        image_size: Set from the data. The backbone sees half of it.
    """

    task = "liveness"
    without_initial_weights = MappingProxyType({"pretrained": False})
    shape_arguments = ("backbone", "backbone_args", "views", "blocks")
    network: FrozenViews

    def __init__(
        self,
        backbone: str = "vit_small_patch14_dinov2.lvd142m",
        backbone_args: dict[str, Any] | None = None,
        pretrained: bool = True,
        views: Sequence[ViewName] = ("face", "wide"),
        blocks: Sequence[int] = (4, 12),
        penalty: float = 15.0,
        image_size: int = 0,
    ) -> None:
        super().__init__()
        if not penalty > 0:
            raise ModelError(f"--model.penalty is {penalty}; it must be above 0.")
        self.penalty = penalty
        self.network = FrozenViews(backbone, pretrained, image_size, views, blocks, backbone_args or {})

    def configure_optimizers(self) -> RunningRidge:
        return RunningRidge(self.network.weight, self.network.bias, self.penalty)

    def training_step(self, batch: LivenessBatch, batch_idx: int) -> StepOutput:
        """The loss is that of images which the head has not been fitted to yet."""
        features = self.network.features(batch.images)
        targets = torch.where(batch.family == 0, 1.0, -1.0).to(features.dtype)
        all_features, all_targets = (cast(Tensor, self.all_gather(one)) for one in (features, targets))
        ridge = cast(RunningRidge, self.trainer.optimizers[0])
        ridge.observe(all_features.flatten(0, -2), all_targets.flatten())
        error = (self.network.head(features) - targets).square().mean()
        return self.weighted_loss({"squared_error": error}, {"squared_error": 1.0})

    def features(self, images: Tensor) -> Tensor:
        return self.network.features(images)

    @torch.no_grad()
    def explanation(self, face: np.ndarray) -> Sheet:
        image = torch.tensor(face)
        pictures = self.network.cut(image[None])[0].round().byte().numpy()
        evidence = self.network.patch_evidence(image)
        against = (evidence.mean(dim=(1, 2), keepdim=True) - evidence).relu()
        heats = (against / against.max().clamp(min=torch.finfo().tiny)).numpy()
        titles = [f"The {view} view" for view in self.network.views]
        return Sheet([list(map(Panel, titles, pictures, heats))], CAPTION)
