"""PCT's cross transformer (Li et al., 2021, section IV-B), reconstructed from the paper's prose."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from modules.networks.cross_transformer_attention import Scores, attend

POSITION_WEIGHT = 0.25  # of the row term and of the column term, where the key's is 1
LARGEST_GAIN = 32  # a projection of maps up to 2,000 then fits in fp16


def score_bound(positions: int) -> float:
    """No key then outweighs another by more than e times their number, so none can take all the attention."""
    return (1 + math.log(positions)) / 2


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
        return F.embedding(self.offsets, self.table)


class LimitedLinear(nn.Linear):
    """For outputs that are normalised next: huge weights are scaled down, or fp16 would overflow first."""

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, *self._limited())

    def folded(self) -> nn.Linear:
        linear = nn.Linear(self.in_features, self.out_features, device="meta")
        linear.weight, linear.bias = map(nn.Parameter, self._limited())
        return linear

    def _limited(self) -> tuple[Tensor, Tensor]:
        gain = (self.weight.detach().abs().sum(1) + self.bias.detach().abs()).max()
        excess = (gain / LARGEST_GAIN).clamp_min(1)
        return self.weight / excess, self.bias / excess


class CrossAttention(nn.Module):
    """Estimates the part of one branch's map that the other branch accounts for: the paper's epsilon.

    Only the keys come from the other branch. Maps are (B, width, rows, columns).
    """

    def __init__(self, width: int, heads: int, grid: tuple[int, int], normalised: bool = True) -> None:
        super().__init__()
        self.heads, self.grid, self.normalised = heads, grid, normalised
        projection = LimitedLinear if normalised else nn.Linear
        self.query, self.key = projection(width, width), projection(width, width)
        self.value, self.output = nn.Linear(width, width), nn.Linear(width, width)
        self.rows, self.columns = (RelativeAxis(length, width // heads) for length in grid)
        # So that the untrained model is the plain backbone.
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, own: Tensor, other: Tensor) -> Tensor:
        attended = attend(self.scores(own, other), self._heads(self.value(_tokens(own))))
        merged = attended.transpose(1, 2).flatten(2)
        return self.output(merged).unflatten(1, self.grid).permute(0, 3, 1, 2)

    def scores(self, own: Tensor, other: Tensor) -> Scores:
        factors = self._normalised_factors if self.normalised else self._unnormalised_factors
        query, key, row_vectors, column_vectors = factors(_tokens(own), _tokens(other))
        on_grid = query.unflatten(2, self.grid)
        rows = on_grid @ row_vectors.mT
        columns = (on_grid.transpose(2, 3) @ column_vectors.mT).transpose(2, 3)
        return Scores(query, key, rows.flatten(2, 3), columns.flatten(2, 3))

    def no_weight_decay(self) -> list[nn.Parameter]:
        """What sets the scores has no gradient while `output` is near zero, so decay alone would erase it."""
        return [p for part in (self.query, self.key, self.rows, self.columns) for p in part.parameters()]

    def fold_limits(self) -> None:
        """For inference: weights that are constants can be quantised."""
        if isinstance(self.query, LimitedLinear) and isinstance(self.key, LimitedLinear):
            self.query, self.key = self.query.folded(), self.key.folded()

    def _normalised_factors(self, own: Tensor, other: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """A score is `score_bound` times a weighted mean of the query's correlations with three vectors."""
        query = _standardised(self._heads(self.query(own)))
        key = _standardised(self._heads(self.key(other)))
        rows, columns = (POSITION_WEIGHT * _standardised(axis()) for axis in (self.rows, self.columns))
        scale = score_bound(math.prod(self.grid)) / (1 + 2 * POSITION_WEIGHT) / query.shape[3]
        return query * scale, key, rows, columns

    def _unnormalised_factors(self, own: Tensor, other: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        query, key = self._heads(self.query(own)), self._heads(self.key(other))
        return query * query.shape[3] ** -0.5, key, self.rows(), self.columns()

    def _heads(self, tokens: Tensor) -> Tensor:
        """(B, n, width) to (B, heads, n, d')."""
        return tokens.unflatten(2, (self.heads, -1)).transpose(1, 2)


class CrossTransformer(nn.Module):
    """Cleans each branch's map of the other's component, both from the maps as they came in."""

    def __init__(self, width: int, heads: int, grid: tuple[int, int], normalised: bool = True) -> None:
        super().__init__()
        self.identity = CrossAttention(width, heads, grid, normalised)
        # None once nothing reads it.
        self.race: CrossAttention | None = CrossAttention(width, heads, grid, normalised)

    def forward(self, identity: Tensor, race: Tensor) -> tuple[Tensor, Tensor]:
        cleaned = identity - self.identity(identity, race)
        return cleaned, race if self.race is None else race - self.race(race, identity)


def _tokens(x: Tensor) -> Tensor:
    """(B, width, rows, columns) to (B, n, width)."""
    return x.permute(0, 2, 3, 1).flatten(1, 2)


def _standardised(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:]).to(x.dtype)  # CUDA's autocast gives fp32
