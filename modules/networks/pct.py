"""The progressive cross transformer network (Li et al., 2021), and its two comparisons."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from modules.networks.cross_transformer import CrossAttention, CrossTransformer
from modules.networks.iresnet import PIXEL_CENTRE, PIXEL_SCALE, STAGES, IResNet, IResNetTrunk
from modules.networks.iresnet_recompute import stages_to_recompute


class PCTNetwork(nn.Module):
    """Without a race branch, the race head (if any) reads the identity branch's last map."""

    def __init__(
        self,
        identity: IResNet,
        race: IResNetTrunk | None,
        transformers: dict[int, CrossTransformer],
        race_head: nn.Linear | None,
    ) -> None:
        super().__init__()
        self.identity, self.race, self.race_head = identity, race, race_head
        self.transformers = nn.ModuleDict({str(stage): transformers[stage] for stage in sorted(transformers)})
        self.race_stages: Sequence[int] = STAGES
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        """(B, H, W, 3) uint8 RGB to raw embeddings (B, D) and, with a race head, its logits (B, groups)."""
        pixels = images.permute(0, 3, 1, 2).to(self.identity.fc.weight.dtype)
        identity = race = (pixels - PIXEL_CENTRE) / PIXEL_SCALE
        recomputed = stages_to_recompute(self.kept_values(images.shape[1]), pixels) if self.training else 0
        for stage in STAGES:
            identity = self.identity.stage(stage, identity, stage <= recomputed)
            if self.race is None:
                race = identity
            elif stage in self.race_stages:
                race = self.race.stage(stage, race, stage <= recomputed)
            if str(stage) in self.transformers:
                identity, race = self.transformers[str(stage)](identity, race)
        logits = None if self.race_head is None else self.race_head(race.mean((2, 3)))
        return self.identity.embed(identity), logits

    def embed(self, images: Tensor) -> Tensor:
        """Unit embeddings: the sum of each image's and its mirror's, normalised."""
        both, _ = self(torch.cat([images, images.flip(2)]))
        return F.normalize(both.unflatten(0, (2, -1)).sum(0))

    def kept_values(self, image_size: int) -> list[int]:
        """By stage, about how many numbers the branches keep for the backward pass, per image."""
        branches = [branch for branch in (self.identity, self.race) if branch is not None]
        return [sum(branch.kept_values(stage, image_size) for branch in branches) for stage in STAGES]

    def cross_transformers(self) -> dict[int, CrossTransformer]:
        return {int(stage): ct for stage, ct in self.transformers.items() if isinstance(ct, CrossTransformer)}

    def attentions(self) -> list[CrossAttention]:
        return [module for module in self.transformers.modules() if isinstance(module, CrossAttention)]

    def race_parameters(self) -> list[nn.Parameter]:
        """The race branch, its head, and the half of each cross transformer that updates it."""
        parts = [self.race, self.race_head, *(ct.race for ct in self.cross_transformers().values())]
        return [parameter for part in parts if part is not None for parameter in part.parameters()]


class PCTEmbedder(nn.Module):
    """A frozen copy of a network, without the race head and whatever fed only that."""

    def __init__(self, trained: PCTNetwork) -> None:
        super().__init__()
        self.network = network = copy.deepcopy(trained).eval()
        network.race_head = None
        network.identity.fold_norms()
        if network.race is not None:
            last, transformer = max(network.cross_transformers().items())
            transformer.race = None
            network.race_stages = STAGES[:last]
            network.race.drop_stages_after(last)
            network.race.fold_norms()
        for attention in network.attentions():
            attention.fold_limits()
        self.eval().requires_grad_(False)

    def forward(self, images: Tensor) -> Tensor:
        return self.network.embed(images)
