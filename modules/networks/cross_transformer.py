"""PCT's cross transformer (Li et al., 2021, section IV-B), reconstructed from the paper's prose."""

import torch
from torch import Tensor, nn

from modules.networks.cross_transformer_attention import Scores, attend


class RelativeAxis(nn.Module):
    """One learned vector per offset along an axis, shared by the heads."""

    offsets: Tensor

    def __init__(self, length: int, channels: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(2 * length - 1, channels) * channels**-0.5)
        places = torch.arange(length)
        self.register_buffer("offsets", places - places[:, None] + length - 1, persistent=False)

    def forward(self) -> Tensor:
        """(query place, key place, channels)."""
        # Unlike indexing, an embedding's gradient is summed in a fixed order on several threads.
        return nn.functional.embedding(self.offsets, self.table)


class CrossAttention(nn.Module):
    """Estimates the part of one branch's map that the other branch accounts for: the paper's epsilon.

    Only the keys come from the other branch. Maps are (B, width, rows, columns).
    """

    def __init__(self, width: int, heads: int, grid: tuple[int, int]) -> None:
        super().__init__()
        self.heads, self.grid = heads, grid
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))
        self.rows, self.columns = (RelativeAxis(length, width // heads) for length in grid)
        # So that the untrained model is the plain backbone.
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, own: Tensor, other: Tensor) -> Tensor:
        attended = attend(self.scores(own, other), self._project(self.value, own))
        merged = attended.transpose(1, 2).flatten(2)
        return self.output(merged).unflatten(1, self.grid).permute(0, 3, 1, 2)

    def scores(self, own: Tensor, other: Tensor) -> Scores:
        query = self._project(self.query, own)
        query = query * query.shape[3] ** -0.5
        on_grid = query.unflatten(2, self.grid)
        rows = on_grid @ self.rows().mT
        columns = (on_grid.transpose(2, 3) @ self.columns().mT).transpose(2, 3)
        return Scores(query, self._project(self.key, other), rows.flatten(2, 3), columns.flatten(2, 3))

    def no_weight_decay(self) -> list[nn.Parameter]:
        """What sets the scores has no gradient while `output` is near zero, so decay alone would erase it."""
        return [p for part in (self.query, self.key, self.rows, self.columns) for p in part.parameters()]

    def _project(self, linear: nn.Module, x: Tensor) -> Tensor:
        """(B, heads, n, d')."""
        return linear(x.permute(0, 2, 3, 1).flatten(1, 2)).unflatten(2, (self.heads, -1)).transpose(1, 2)


class CrossTransformer(nn.Module):
    """Cleans each branch's map of the other's component, both from the maps as they came in."""

    def __init__(self, width: int, heads: int, grid: tuple[int, int]) -> None:
        super().__init__()
        self.identity = CrossAttention(width, heads, grid)
        self.race: CrossAttention | None = CrossAttention(width, heads, grid)  # None once nothing reads it

    def forward(self, identity: Tensor, race: Tensor) -> tuple[Tensor, Tensor]:
        cleaned = identity - self.identity(identity, race)
        return cleaned, race if self.race is None else race - self.race(race, identity)
