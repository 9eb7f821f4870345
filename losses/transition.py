"""L_tran of LDCformer (Eq. 9): live-to-attack and live-to-mixed steps should point the same way."""

import torch
from torch import Tensor
from torch.nn import functional


def transition_loss(
    live: Tensor, attacks: Tensor, attack_family: Tensor, mixed: Tensor, mixed_family: Tensor, families: int
) -> Tensor:
    """The sum over families of the mean of `1 - cos` over their (live, attack, mixed) triples.

    Features are (count, D). Families are numbered 1 to `families`; one that is absent adds zero.
    The mean of the cosines is the product of two mean directions, so no triple is ever formed.
    """
    to_attacks, has_attacks = _mean_directions(live, attacks, attack_family, families)
    to_mixed, has_mixed = _mean_directions(live, mixed, mixed_family, families)
    agreement = (to_attacks * to_mixed).sum(dim=2).mean(dim=0)
    return ((1 - agreement) * (has_attacks & has_mixed)).sum()


def _mean_directions(live: Tensor, others: Tensor, family: Tensor, families: int) -> tuple[Tensor, Tensor]:
    """(live, families, D) mean unit steps from each live feature, and which families have members."""
    members = torch.arange(1, families + 1, device=family.device)[:, None] == family
    shares = members.to(others.dtype) / members.sum(dim=1, keepdim=True).clamp(min=1)
    return shares @ functional.normalize(others - live[:, None], dim=2), members.any(dim=1)
