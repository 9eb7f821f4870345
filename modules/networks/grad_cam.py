"""Grad-CAM by the grad-cam package, for LDCformer and its auxiliary net."""

from typing import Any

import numpy as np
import torch
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import Tensor, nn

from modules.networks.attention_maps import AuxiliaryNet
from modules.networks.ldcformer import LDCEncoder, LDCformer, PatchGrid

LIVE, SPOOF = 1, 0


class _Logits(nn.Module):
    """The package wants channels-first input, and a module whose output is the last feature map."""

    def __init__(self, network: LDCformer | AuxiliaryNet) -> None:
        super().__init__()
        self.network, self.last_map = network, nn.Identity()

    def forward(self, pixels: Tensor) -> Tensor:
        backbone = self.network.backbone
        features = self.last_map(
            backbone.forward_features(self.network.normalise(pixels.permute(0, 2, 3, 1)))
        )
        return self.network.classifier(backbone.forward_head(features, pre_logits=True))


def grad_cams(network: LDCformer | AuxiliaryNet, image: np.ndarray) -> np.ndarray:
    """An (H, W, 3) face's live and spoof maps, (2, H, W), each from 0 to 1."""
    logits = _Logits(network)
    layer: Any = logits.last_map
    grid = getattr(network, "grid", None)
    if isinstance(grid, PatchGrid):  # no gradient reaches the patch tokens that leave a ViT's last block
        block = network.backbone.blocks[-1]
        layer = (block.block if isinstance(block, LDCEncoder) else block).norm1
    pixels = torch.tensor(image).permute(2, 0, 1).float().repeat(2, 1, 1, 1).requires_grad_()
    # Not as a context manager, which would swallow an IndexError.
    cam = GradCAM(logits, [layer], reshape_transform=grid)
    try:
        return cam(pixels, [ClassifierOutputTarget(LIVE), ClassifierOutputTarget(SPOOF)])
    finally:
        cam.activations_and_grads.release()
