"""LDCformer (section 3.1): a ViT whose first blocks also see local descriptors."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import torch
from timm.layers import Attention
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from modules.errors import ModelError
from modules.networks.backbones import Classifier, Normalisation, create_backbone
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
        last = self.backbone.blocks[-1] if type(self.backbone) is VisionTransformer else None
        self._reads_class_token_only = (
            type(last) is Block
            and type(last.attn) is Attention
            and getattr(last.attn, "gate", None) is None
            and self.backbone.global_pool == "token"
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
        tokens = self.backbone.forward_features(self.normalise(images))
        return self.backbone.forward_head(tokens, pre_logits=True), self.grid(tokens)

    def features(self, images: Tensor) -> Tensor:
        """`encode`'s feature, without the last block's work on patch tokens that nothing would read."""
        if not self._reads_class_token_only:
            return self.encode(images)[0]
        vit = self.backbone
        tokens = vit.norm_pre(vit._pos_embed(vit.patch_embed(self.normalise(images))))
        *blocks, last = vit.blocks
        for block in blocks:
            tokens = block(tokens)
        return vit.forward_head(vit.norm(_class_token_after(last, tokens)), pre_logits=True)

    def forward(self, images: Tensor) -> Tensor:
        """Live log-odds, (B,)."""
        logits = self.classifier(self.features(images))
        return logits[:, 1] - logits[:, 0]

    def folded(self) -> Self:
        """A copy for inference, with each linear operator as one plain kernel."""
        network = copy.deepcopy(self).eval().requires_grad_(False)
        for module in list(network.modules()):
            if isinstance(module, LDCEncoder) and isinstance(module.operator, LinearOperator):
                module.operator = module.operator.folded()
        return network


def _class_token_after(block: Any, tokens: Tensor) -> Tensor:
    """The first token of `block(tokens)`, as (B, 1, width)."""
    attention = block.attn
    projected = attention.qkv(block.norm1(tokens)).unflatten(2, (3, attention.num_heads, -1))
    query, key, value = projected.permute(2, 0, 3, 1, 4).unbind()
    heads = functional.scaled_dot_product_attention(
        attention.q_norm(query[:, :, :1]), attention.k_norm(key), value
    )
    token = tokens[:, :1] + block.ls1(attention.proj(attention.norm(heads.transpose(1, 2).flatten(2))))
    return token + block.ls2(block.mlp(block.norm2(token)))
