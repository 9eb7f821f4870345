"""A candidate for stage 1's attention on GPUs, and a count of PCT's arithmetic with and without it.

Position codes need a channel for each row and column that the keys span: 112 at stage 1. Within a block of
14 x 14 keys they need 28. The price is a copy of the queries for each block, so only a GPU can tell whether
it is faster. To time it, put `attend_in_key_blocks` in place of `cross_transformer.attend`.
"""

from collections.abc import Callable
from contextlib import nullcontext
from unittest.mock import patch

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from modules.networks import cross_transformer, pct
from modules.networks.cross_transformer_attention import Scores, attend_fused, fused_attention
from modules.pct_fair_fr import PCTFairFR

BLOCK_SIDE = 14
BATCH, IMAGE_SIZE, IDENTITIES = 32, 112, 28_000


def attend_in_key_blocks(scores: Scores, value: Tensor) -> Tensor:
    """For normalised scores only: a block's sum of exp(score) must fit in 16 bits.

    Fused attention does not return that sum, which joining the blocks needs. So each block gets one more key,
    of score 0, whose weight 1 / (1 + sum) comes back in a value channel of its own.
    """
    height, width = scores.rows.shape[3], scores.columns.shape[3]
    if height % BLOCK_SIDE or width % BLOCK_SIDE or height * width <= 4 * BLOCK_SIDE**2:
        return attend_fused(scores, value)
    down, across, heads = height // BLOCK_SIDE, width // BLOCK_SIDE, value.shape[1]

    def key_blocks(x: Tensor) -> Tensor:
        """(B, heads, n, channels) to (B, heads x blocks, keys of a block, channels)."""
        tiled = x.unflatten(2, (down, BLOCK_SIDE, across, BLOCK_SIDE)).transpose(3, 4)
        return tiled.flatten(4, 5).flatten(1, 3)

    def query_blocks(x: Tensor) -> Tensor:
        """(B, heads, n, down or 1, across or 1, channels) to (B, heads x blocks, n, channels)."""
        return x.expand(-1, -1, -1, down, across, -1).movedim(2, 4).flatten(1, 3)

    query, key = Scores(
        query_blocks(scores.query[:, :, :, None, None]),
        key_blocks(scores.key),
        query_blocks(scores.rows.unflatten(3, (down, 1, BLOCK_SIDE))),
        query_blocks(scores.columns.unflatten(3, (1, across, BLOCK_SIDE))),
    ).with_codes()
    values = F.pad(key_blocks(value), (0, 1, 0, 1))
    values[:, :, -1, -1] = marker = BLOCK_SIDE**2  # about the sum, which keeps that channel near 1
    attended = fused_attention(query, F.pad(key, (0, 0, 0, 1)), values).unflatten(1, (heads, -1))
    totals = marker / attended[..., -1:].to(torch.promote_types(value.dtype, torch.float32))  # 1 + sum
    shares = totals / (totals - 1).sum(2, keepdim=True)
    return (attended[..., :-1] * shares).sum(2).to(value.dtype)


def step_teraflops(attend: Callable[[Scores, Tensor], Tensor], recomputed_stages: int = 0) -> float:
    """Of the paper's recipe on one device, with the memory-efficient kernel that a V100 has."""

    def efficient(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        kernel = torch.ops.aten._scaled_dot_product_efficient_attention
        return kernel(query, key, value, None, True, scale=scale)[0]

    with (
        torch.device("meta"),
        patch.object(cross_transformer, "attend", attend),
        patch.object(torch, "autocast", lambda *_, **__: nullcontext()),  # the meta device has none
        patch.object(F, "scaled_dot_product_attention", efficient),
        patch.object(pct, "stages_to_recompute", lambda *_: recomputed_stages),
        FlopCounterMode(display=False) as counter,
    ):
        model = PCTFairFR(IDENTITIES, 4, IMAGE_SIZE)
        embeddings, logits = model.network(torch.empty(BATCH, IMAGE_SIZE, IMAGE_SIZE, 3))
        (F.linear(embeddings, model.centres).sum() + logits.sum()).backward()
    return counter.get_total_flops() / 1e12


def main() -> None:
    print(f"TFLOP in a training step of {BATCH} images")
    print(f"  stage 1 recomputed  {step_teraflops(attend_fused, recomputed_stages=1):.2f}")
    print(f"  the default         {step_teraflops(attend_fused):.2f}")
    print(f"  key blocks          {step_teraflops(attend_in_key_blocks):.2f}")


if __name__ == "__main__":
    main()
