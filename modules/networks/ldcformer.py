"""LDCformer (section 3.1): a ViT whose first blocks also see local descriptors."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from modules.errors import ModelError
from modules.networks.backbones import Classifier, Normalisation, choose_attention, create_backbone
from modules.networks.local_operators import OPERATORS, LinearOperator, OperatorName

LDC_WEIGHT = 0.15  # alpha of section 3.1.2


class PatchGrid(nn.Module):
    """Views a ViT's patch tokens as (B, width, h, w)."""

    def __init__(self, vit: Any) -> None:
        super().__init__()
        self.prefix_tokens: int = vit.num_prefix_tokens
        self.shape: tuple[int, int] = tuple(vit.patch_embed.grid_size)

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens[:, self.prefix_tokens :].unflatten(1, self.shape).permute(0, 3, 1, 2)


class LDCEncoder(nn.Module):
    """A transformer block whose patch tokens first get `z + alpha LDC(z)`. Prefix tokens pass by."""

    def __init__(self, block: nn.Module, operator: nn.Module, grid: PatchGrid) -> None:
        super().__init__()
        self.block, self.operator, self.grid = block, operator, grid

    def forward(self, tokens: Tensor, *arguments: Any, **options: Any) -> Tensor:
        local = self.operator(self.grid(tokens)).permute(0, 2, 3, 1).flatten(1, 2)
        local = functional.pad(local, (0, 0, self.grid.prefix_tokens, 0))
        return self.block(torch.add(tokens, local, alpha=LDC_WEIGHT), *arguments, **options)


class LDCformer(nn.Module):
    """Takes (B, H, W, 3) uint8 RGB. A backbone without patch tokens works too, with no LDC encoders."""

    def __init__(
        self,
        backbone: str,
        pretrained: bool,
        image_size: int,
        ldc_blocks: int,
        operator: OperatorName,
        backbone_args: Mapping[str, Any],
    ) -> None:
        super().__init__()
        self.backbone = create_backbone(backbone, pretrained, image_size, backbone_args)
        self.normalise = Normalisation(self.backbone)
        self.grid_width: int = self.backbone.num_features
        self.classifier = Classifier(self.backbone.head_hidden_size)
        is_vit = hasattr(self.backbone, "num_prefix_tokens") and hasattr(self.backbone, "blocks")
        self.grid = PatchGrid(self.backbone) if is_vit else nn.Identity()
        self.grid_shape = PatchGrid(self.backbone).shape if is_vit else self._last_stage_shape(image_size)
        depth = len(self.backbone.blocks) if is_vit else 0
        if not 0 <= ldc_blocks <= depth:
            raise ModelError(
                f"{backbone} has {depth} ViT blocks, so --model.ldc_blocks must be 0 to {depth}."
            )
        for place in range(ldc_blocks):
            self.backbone.blocks[place] = LDCEncoder(
                self.backbone.blocks[place], OPERATORS[operator](self.grid_width), PatchGrid(self.backbone)
            )

    @torch.no_grad()
    def _last_stage_shape(self, image_size: int) -> tuple[int, int]:
        stage = self.backbone.eval().forward_features(torch.zeros(1, 3, image_size, image_size))
        self.backbone.train()
        if stage.ndim != 4 or stage.shape[1] != self.grid_width:
            raise ModelError("The backbone must be a ViT, or end in a channels-first feature map.")
        return stage.shape[2], stage.shape[3]

    def encode(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The final feature (B, D), and the final patch grid (B, width, h, w) for the estimators."""
        choose_attention(self.backbone, images.device.type)
        tokens = self.backbone.forward_features(self.normalise(images))
        return self.backbone.forward_head(tokens, pre_logits=True), self.grid(tokens)

    def features(self, images: Tensor) -> Tensor:
        return self.encode(images)[0]

    def forward(self, images: Tensor) -> Tensor:
        """Live log-odds, (B,)."""
        logits = self.classifier(self.features(images))
        return logits[:, 1] - logits[:, 0]

    def backbone_parameters(self) -> list[nn.Parameter]:
        """Those that came with the backbone, and so not the local operators'."""
        return [one for name, one in self.backbone.named_parameters() if "operator" not in name.split(".")]

    def folded(self) -> Self:
        """A copy for inference, with each linear operator as one plain kernel."""
        network = copy.deepcopy(self).eval().requires_grad_(False)
        for module in list(network.modules()):
            if isinstance(module, LDCEncoder) and isinstance(module.operator, LinearOperator):
                module.operator = module.operator.folded()
        return network
