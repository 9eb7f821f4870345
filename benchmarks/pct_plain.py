"""PCT written plainly, on the product's parameters: the speed baseline, and the tests' reference.

It uses stock layers in their default memory layout and holds each attention matrix whole.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from datamodules.batches import IdentityBatch
from modules.face_model import StepOutput
from modules.pct_fair_fr import PCTFairFR


def explicit_weights(half: Any, own: Tensor, other: Tensor) -> Tensor:
    """(B, heads, n, n)."""
    batch, _, height, width = own.shape
    query, key = _heads(half, half.query, own), _heads(half, half.key, other)
    size, tables = query.shape[-1], [half.rows.table, half.columns.table]
    if half.normalised:
        query = F.layer_norm(query, [size]) * (1 + math.log(height * width)) / (3 * size)
        key, tables = F.layer_norm(key, [size]), [F.layer_norm(table, [size]) / 4 for table in tables]
    else:
        query = query / size**0.5
    grid = query.reshape(batch, half.heads, height, width, -1)
    y, x = torch.arange(height, device=own.device), torch.arange(width, device=own.device)
    rows = torch.einsum("bhyxd,yvd->bhyxv", grid, tables[0][y[None] - y[:, None] + height - 1])
    columns = torch.einsum("bhyxd,xud->bhyxu", grid, tables[1][x[None] - x[:, None] + width - 1])
    position = (rows[..., :, None] + columns[..., None, :]).reshape(batch, half.heads, height * width, -1)
    return (query @ key.mT).add_(position).softmax(-1)


def explicit_epsilon(half: Any, own: Tensor, other: Tensor) -> Tensor:
    attended = explicit_weights(half, own, other) @ _heads(half, half.value, own)
    return half.output(attended.transpose(1, 2).flatten(2)).mT.reshape(own.shape)


def _heads(half: Any, linear: Any, x: Tensor) -> Tensor:
    return linear(x.flatten(2).mT).unflatten(2, (half.heads, -1)).transpose(1, 2)


def _stage(net: Any, stage: int, x: Tensor) -> Tensor:
    if stage == 1:
        x = F.prelu(net.bn1(net.conv1(x)), net.prelu.weight)
    for block in getattr(net, f"layer{stage}"):
        inner = F.prelu(block.bn2(block.conv1(block.bn1(x))), block.prelu.weight)
        x = block.bn3(block.conv2(inner)) + block.downsample(x)
    return x


class PlainPCT(PCTFairFR):
    """The full method only. The margin loss and the optimiser are the product's."""

    def setup(self, stage: str) -> None:
        self.to(memory_format=torch.contiguous_format)

    def outputs(self, images: Tensor) -> tuple[Tensor, Tensor]:
        net: Any = self.network
        identity = race = (images.permute(0, 3, 1, 2).contiguous().to(self.dtype) - 127.5) / 128
        for stage in (1, 2, 3, 4):
            identity, race = _stage(net.identity, stage, identity), _stage(net.race, stage, race)
            ct = net.transformers[str(stage)]
            identity, race = (
                identity - explicit_epsilon(ct.identity, identity, race),
                race - explicit_epsilon(ct.race, race, identity),
            )
        return net.identity.embed(identity), net.race_head(race.mean((2, 3)))

    def training_step(self, batch: IdentityBatch, batch_idx: int) -> StepOutput:
        terms = self.loss_terms(batch, *self.outputs(batch.images))
        return self.weighted_loss(terms, dict.fromkeys(terms, 1.0))
