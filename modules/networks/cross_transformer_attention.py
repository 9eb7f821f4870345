"""Attention with a 2-D relative position term, in exact forms that never hold the n x n matrix."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from modules.networks.cross_transformer_tiles import TILE_QUERIES, TiledAttention

KERNEL_ALIGNMENT = 8  # the memory-efficient kernel's, in fp16
WIDEST_FLASH_HEAD = 192  # that every GPU with flash attention can train


class Scores(NamedTuple):
    """The scores in factors: query i gives key j `query_i . key_j + rows[i, row_j] + columns[i, column_j]`.

    Shapes are (B, heads, n, ...), with the n keys in row-major order. The scale is already in them.
    """

    query: Tensor
    key: Tensor
    rows: Tensor
    columns: Tensor

    def weights(self, queries: slice) -> Tensor:
        """The attention weights of a few queries, (B, heads, queries, n)."""
        position = self.rows[:, :, queries, :, None] + self.columns[:, :, queries, None]
        return (self.query[:, :, queries] @ self.key.mT + position.flatten(3)).softmax(-1)

    def weights_in_chunks(self) -> Iterator[Tensor]:
        for start in range(0, self.query.shape[2], TILE_QUERIES):
            yield self.weights(slice(start, start + TILE_QUERIES))

    def with_codes(self) -> tuple[Tensor, Tensor]:
        """Queries and keys whose plain product is the score: one-hot key codes pick the position terms."""
        height, width = self.rows.shape[3], self.columns.shape[3]
        row_codes = torch.eye(height, device=self.key.device).repeat_interleave(width, 0)
        column_codes = torch.eye(width, device=self.key.device).repeat(height, 1)
        codes = torch.cat([row_codes, column_codes], 1).to(self.key.dtype).expand(*self.key.shape[:3], -1)
        return torch.cat([self.query, self.rows, self.columns], 3), torch.cat([self.key, codes], 3)


def attend(scores: Scores, value: Tensor) -> Tensor:
    """softmax(scores) value, (B, heads, n, d'), by the form that suits the device."""
    if torch.compiler.is_exporting() or torch.onnx.is_in_onnx_export():
        return attend_unrolled(scores, value)
    if value.device.type == "cpu" and not torch.compiler.is_compiling():  # the tiles cannot be traced
        return attend_tiled(scores, value)
    return attend_fused(scores, value)


def attend_tiled(scores: Scores, value: Tensor) -> Tensor:
    operands = (x.flatten(0, 1).contiguous() for x in (*scores, value))
    return TiledAttention.apply(*operands).view(value.shape)


def attend_fused(scores: Scores, value: Tensor) -> Tensor:
    return fused_attention(*scores.with_codes(), value)


def fused_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """softmax(query key^T) value, padded to the widths that the kernels take."""
    query, key = _aligned(query), _aligned(key)
    # Flash attention wants values as wide as the queries; the memory-efficient kernel does not.
    padded = _widened(value, query.shape[3]) if _suits_flash(query) else _aligned(value)
    return F.scaled_dot_product_attention(query, key, padded, scale=1.0)[..., : value.shape[3]]


def attend_unrolled(scores: Scores, value: Tensor) -> Tensor:
    """For exported graphs: runtimes fuse product, mask, softmax, product, and chunks keep the masks small."""
    return torch.cat([weights @ value for weights in scores.weights_in_chunks()], 2)


def _suits_flash(query: Tensor) -> bool:
    ampere = query.is_cuda and torch.cuda.get_device_capability(query.device) >= (8, 0)
    return ampere and query.element_size() == 2 and query.shape[3] <= WIDEST_FLASH_HEAD


def _aligned(x: Tensor) -> Tensor:
    return _widened(x, x.shape[3] + -x.shape[3] % KERNEL_ALIGNMENT)


def _widened(x: Tensor, width: int) -> Tensor:
    return x if x.shape[3] == width else F.pad(x, (0, width - x.shape[3]))
