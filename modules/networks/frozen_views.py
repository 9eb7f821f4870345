"""A frozen ViT that sees a face close up and in its surroundings, under one linear head."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from modules.errors import ModelError
from modules.networks.backbones import Normalisation, create_backbone

ViewName = Literal["face", "wide"]
USUAL_LEVEL, USUAL_CONTRAST = 114, 58  # ImageNet's mean and deviation, of 255
LOG_ODDS_SCALE = 8.0  # the head aims at 1 and -1, and reaches about half of that on unseen cameras


class FrozenViews(nn.Module):
    """Takes (B, H, W, 3) uint8 RGB. `face` is its middle half; `wide` is all of it, at half the size."""

    def __init__(
        self,
        backbone: str,
        pretrained: bool,
        image_size: int,
        views: Sequence[ViewName],
        blocks: Sequence[int],
        backbone_args: Mapping[str, Any],
    ) -> None:
        super().__init__()
        vit = create_backbone(backbone, pretrained, image_size // 2, backbone_args).requires_grad_(False)
        if not isinstance(vit, VisionTransformer):
            raise ModelError(f"The backbone must be a plain ViT, and {backbone} is not.")
        if not blocks or not 1 <= min(blocks) <= max(blocks) <= len(vit.blocks):
            raise ModelError(f"--model.blocks must list some of {backbone}'s blocks, 1 to {len(vit.blocks)}.")
        if not views:
            raise ModelError("--model.views must list face, wide or both.")
        self.views, self.indices = list(views), sorted({block - 1 for block in blocks})
        vit.blocks = vit.blocks[: max(blocks)]
        self.backbone: Any = vit
        self.normalise = Normalisation(vit)
        self.weight = nn.Parameter(torch.zeros(len(views) * len(self.indices) * vit.num_features))
        self.bias = nn.Parameter(torch.zeros(()))

    def cut(self, images: Tensor) -> Tensor:
        """The views, as (B, V, H / 2, W / 2, 3) floats from 0 to 255."""
        pixels = images.to(self.weight.dtype)
        return torch.stack([_middle(pixels) if view == "face" else _halved(pixels) for view in self.views], 1)

    def patches(self, images: Tensor) -> list[Tensor]:
        """Each chosen block's patch tokens, as (B V, patches, width). An early block still holds texture."""
        views = self.normalise(_evenly_exposed(self.cut(images).flatten(0, 1)))
        return self.backbone.forward_intermediates(
            views, self.indices, norm=True, output_fmt="NLC", intermediates_only=True
        )

    def features(self, images: Tensor) -> Tensor:
        """(B, D): the mean patch of each view and block. The class token tells more of who is in view."""
        means = torch.cat([patches.mean(dim=1) for patches in self.patches(images)], dim=1)
        return means.reshape(-1, len(self.weight)).to(self.weight.dtype)

    def head(self, features: Tensor) -> Tensor:
        """Not a matrix product, which autocast and int8 would round."""
        return (features * self.weight).sum(dim=1) + self.bias

    def forward(self, images: Tensor) -> Tensor:
        """Live log-odds, (B,)."""
        return LOG_ODDS_SCALE * self.head(self.features(images))

    def patch_evidence(self, image: Tensor) -> Tensor:
        """What each patch of an (H, W, 3) image adds to the head's output: (V, h, w)."""
        patches = torch.cat(self.patches(image[None]), dim=2)
        evidence = (patches * self.weight.view(len(self.views), 1, -1)).sum(dim=2) / patches.shape[1]
        return evidence.unflatten(1, self.backbone.patch_embed.grid_size)


def _middle(pixels: Tensor) -> Tensor:
    start, side = pixels.shape[1] // 4, pixels.shape[1] // 2
    return pixels[:, start : start + side, start : start + side]


def _halved(pixels: Tensor) -> Tensor:
    return functional.avg_pool2d(pixels.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)


def _evenly_exposed(views: Tensor) -> Tensor:
    """One brightness and contrast for all: both are for an attacker to choose."""
    centred = views - views.mean(dim=(1, 2, 3), keepdim=True)
    contrast = centred.square().mean(dim=(1, 2, 3), keepdim=True).sqrt()
    return USUAL_LEVEL + USUAL_CONTRAST * centred / (contrast + 1)
