"""timm backbones that take uint8 pixels."""

from collections.abc import Mapping
from typing import Any

import timm
import torch
from timm.layers import Attention
from torch import Tensor, nn

from modules.errors import ModelError


def create_backbone(name: str, pretrained: bool, image_size: int, arguments: Mapping[str, Any]) -> Any:
    """A timm model without its classifier. Missing weights are an error, never a silent random start."""
    if not timm.is_model(name):
        raise ModelError(f"timm has no backbone named {name}. `timm.list_models()` gives the names.")
    try:
        defaults = timm.models.get_pretrained_cfg(name)
        sized: dict[str, Any] = {"img_size": image_size} if defaults and defaults.fixed_input_size else {}
        return timm.create_model(name, pretrained=pretrained, num_classes=0, **sized, **arguments)
    except Exception as error:  # timm passes on the hub's, its HTTP client's and its constructors' errors
        cause = str(error).strip().partition("\n")[0]
        if not pretrained:
            raise ModelError(f"The backbone {name} cannot be built: {cause}") from error
        raise ModelError(
            f"The backbone {name} could not be loaded with pretrained weights: {cause}\n"
            "They download from huggingface.co once; on a machine without network, copy its cache (HF_HOME). "
            "To start from random weights, pass --model.pretrained false."
        ) from error


def choose_attention(backbone: nn.Module, device: str) -> None:
    """In bf16 on a CPU, timm's explicit attention trains faster than PyTorch's fused kernel."""
    in_bf16 = torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device) == torch.bfloat16
    explicit = backbone.training and device == "cpu" and in_bf16
    for module in backbone.modules():
        if isinstance(module, Attention):
            module.fused_attn = not explicit  # type: ignore[misc]


class Normalisation(nn.Module):
    """(B, H, W, 3) pixels from 0 to 255 become what the backbone was pretrained on, in channels-last."""

    mean: Tensor
    std: Tensor

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        for name in ("mean", "std"):
            self.register_buffer(name, 255 * torch.tensor(backbone.pretrained_cfg[name], dtype=torch.float32))

    def forward(self, images: Tensor) -> Tensor:
        return ((images.to(self.mean.dtype) - self.mean) / self.std).permute(0, 3, 1, 2)


class Classifier(nn.Linear):
    """Spoof (0) and live (1) logits, at full precision under autocast too."""

    def __init__(self, width: int) -> None:
        super().__init__(width, 2)

    def forward(self, features: Tensor) -> Tensor:
        if not torch.is_autocast_enabled(features.device.type):
            return super().forward(features)
        with torch.autocast(features.device.type, enabled=False):
            return super().forward(features.float())
