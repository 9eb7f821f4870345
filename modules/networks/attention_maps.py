"""Dual-attention supervision (section 3.2.1): the auxiliary net's maps, and LE and SE that estimate them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from modules.errors import ModelError
from modules.networks.backbones import Classifier, Normalisation, create_backbone

ESTIMATOR_WIDTHS = (128, 64, 1)
FLAT_SHARE = 1e-5  # a map that varies less is flat; scaling it would only blow up rounding errors


class AuxiliaryNet(nn.Module):
    """A CNN with a pool-and-linear head. Its parameter names are those of an `LDCformer` on the same CNN."""

    def __init__(
        self, backbone: str, pretrained: bool, image_size: int, arguments: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.backbone = create_backbone(backbone, pretrained, image_size, arguments)
        if (
            hasattr(self.backbone, "patch_embed")
            or self.backbone.head_hidden_size != self.backbone.num_features
        ):
            raise ModelError(
                f"The auxiliary net must be a CNN that ends in pooling, such as resnet18; not {backbone}."
            )
        self.normalise = Normalisation(self.backbone)
        self.classifier = Classifier(self.backbone.num_features)

    def forward(self, images: Tensor) -> Tensor:
        return self.classify(images)[0]

    def classify(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Spoof and live logits (B, 2), and the last stage's output (B, C, h, w)."""
        stage = self.backbone.forward_features(self.normalise(images))
        return self.classifier(stage.mean(dim=(2, 3))), stage

    @torch.no_grad()
    def activation_maps(self, stage: Tensor, labels: Tensor, shape: Sequence[int]) -> Tensor:
        """Grad-CAM (Eq. 2) for each image's label (1 is live), as (B, *shape) from 0 to 1.

        With this head its channel weights are the classifier's up to scale, so no backward pass is needed.
        """
        weights = self.classifier.weight.index_select(0, labels)
        maps = (stage.to(weights.dtype) * weights[:, :, None, None]).sum(dim=1, keepdim=True).relu()
        maps = functional.interpolate(maps, tuple(shape), mode="bilinear")[:, 0]
        lowest, highest = maps.amin(dim=(1, 2), keepdim=True), maps.amax(dim=(1, 2), keepdim=True)
        is_flat = highest - lowest <= FLAT_SHARE * highest
        return torch.where(is_flat, 0, (maps - lowest) / (highest - lowest))


class AttentionEstimators(nn.Module):
    """LE and SE: a patch grid (B, width, h, w) becomes live and spoof attention (B, 2, h, w)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.live, self.spoof = _estimator(width), _estimator(width)

    def forward(self, grid: Tensor) -> Tensor:
        return torch.cat([self.live(grid), self.spoof(grid)], dim=1)


def paired_maps(own: Tensor, other: Tensor, live: Tensor) -> Tensor:
    """Order each image's own-class and other-class maps (B, h, w) as (live, spoof): (B, 2, h, w)."""
    pair = torch.stack([own, other], dim=1)
    return torch.where(live[:, None, None, None], pair, pair.flip(1))


def _estimator(width: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise((width, *ESTIMATOR_WIDTHS)):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)
