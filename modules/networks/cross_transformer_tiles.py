"""Position-aware attention for CPUs: cache-sized tiles of queries, recomputed in the backward pass.

PyTorch's fused CPU kernel can take the position term only as extra query and key channels, and wants values
as wide as those. At stage 1 that is 144 channels for 32, so most of its arithmetic would be on zeros.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

TILE_QUERIES = 224
TILE_SCORES_PER_THREAD = 750_000
SCORE_RANGE = 45  # e^-45 of the largest weight is lost in any sum, even in float64


def _fill_positions(scores: Tensor, rows: Tensor, columns: Tensor) -> None:
    height, width = rows.shape[2], columns.shape[2]
    scores.unflatten(2, (height, width)).copy_(rows[..., None])
    # One grid row is too short for the 16-bit vector loop, so several are added at a time.
    run = math.gcd(height, 8)
    scores.unflatten(2, (-1, run * width)).add_(columns.repeat(1, 1, run)[:, :, None])


def _floor(scores: Tensor) -> None:
    """Trained attention is sharp, and its subnormal weights would make Intel CPUs several times slower."""
    scores.clamp_min_(scores.amax(2, keepdim=True) - SCORE_RANGE)


class _Tiles:
    """Cuts (maps, queries, keys) into tiles that share their buffers: fresh ones would page-fault."""

    def __init__(self, query: Tensor, key: Tensor, rows: Tensor, columns: Tensor, buffers: int) -> None:
        self._operands = query, key, rows, columns
        maps, queries, _ = query.shape
        self._queries = min(queries, TILE_QUERIES)
        per_map = self._queries * key.shape[1]
        self._maps = min(maps, torch.get_num_threads() * max(1, TILE_SCORES_PER_THREAD // per_map))
        self._buffers = query.new_empty(buffers, self._maps * per_map)

    def __iter__(self) -> Iterator[tuple[slice, slice, Tensor, list[Tensor]]]:
        """Each tile's maps and queries, its attention weights, and free buffers of the same shape."""
        query, key, rows, columns = self._operands
        for first_map in range(0, len(query), self._maps):
            maps = slice(first_map, first_map + self._maps)
            for first_query in range(0, query.shape[1], self._queries):
                queries = slice(first_query, first_query + self._queries)
                tile = query[maps, queries]
                shape = torch.Size((*tile.shape[:2], key.shape[1]))
                weights, scores, *spare = (buffer[: shape.numel()].view(shape) for buffer in self._buffers)
                _fill_positions(scores, rows[maps, queries], columns[maps, queries])
                _floor(scores.baddbmm_(tile, key[maps].mT))
                yield maps, queries, torch.softmax(scores, -1, out=weights), [scores, *spare]


class TiledAttention(torch.autograd.Function):
    """softmax(query key^T + rows + columns) value, on (maps, positions, channels) operands of one dtype."""

    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def forward(ctx: Any, query: Tensor, key: Tensor, rows: Tensor, columns: Tensor, value: Tensor) -> Tensor:
        ctx.save_for_backward(query, key, rows, columns, value)
        output = value.new_empty(*query.shape[:2], value.shape[2])
        for maps, queries, weights, _ in _Tiles(query, key, rows, columns, buffers=2):
            output[maps, queries] = weights @ value[maps]
        return output

    @staticmethod
    @once_differentiable
    @torch.autocast("cpu", enabled=False)
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        query, key, rows, columns, value = ctx.saved_tensors
        d_output = d_output.contiguous()
        d_query, d_rows, d_columns = map(torch.empty_like, (query, rows, columns))
        # These two are sums over tiles, which 16 bits would round at every addition.
        wide = torch.promote_types(key.dtype, torch.float32)
        d_key, d_value = (torch.zeros(x.mT.shape, dtype=wide) for x in (key, value))
        for maps, queries, weights, (d_weights, d_scores) in _Tiles(query, key, rows, columns, buffers=3):
            d_value[maps].add_(d_output[maps, queries].mT @ weights)
            torch.bmm(d_output[maps, queries], value[maps].mT, out=d_weights)
            torch.ops.aten._softmax_backward_data.out(d_weights, weights, -1, key.dtype, grad_input=d_scores)
            d_query[maps, queries] = d_scores @ key[maps]
            d_key[maps].add_(query[maps, queries].mT @ d_scores)
            d_grid = d_scores.unflatten(2, (rows.shape[2], columns.shape[2]))
            d_rows[maps, queries] = d_grid.sum(3)
            d_columns[maps, queries] = d_grid.sum(2)
        return d_query, d_key.mT.to(key.dtype), d_rows, d_columns, d_value.mT.to(value.dtype)
