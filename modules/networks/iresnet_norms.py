"""Stand-ins for batch norms that trained weights lack, because they were folded away or never there.

A stand-in has counted no batch. It is right in eval mode at once, and in training after `refit`.
"""

from collections.abc import Mapping
from itertools import pairwise

import torch
from torch import Tensor, nn

from modules.networks.iresnet import NORM_EPSILON

SHORTEST_FILTER = 1e-8


def stand_in_norm(name: str, scale: Tensor, shift: Tensor) -> dict[str, Tensor]:
    """The state of a norm that gives `scale * x + shift`."""
    return {
        f"{name}.weight": scale,
        f"{name}.bias": shift,
        f"{name}.running_mean": torch.zeros_like(scale),
        f"{name}.running_var": torch.full_like(scale, 1 - NORM_EPSILON),
        f"{name}.num_batches_tracked": torch.tensor(0),
    }


def unfolded(state: Mapping[str, Tensor], network: nn.Module) -> dict[str, Tensor]:
    """`state` after `fold_norms`, with a stand-in for each of `network`'s norms that is gone."""
    result, layers = dict(state), list(network.named_modules())
    for (name, layer), (following, _) in pairwise(layers):
        if isinstance(layer, nn.Conv2d) and f"{name}.bias" in state:
            # Before a norm, a short filter turns faster under SGD. Folding can leave them very short.
            lengths = state[f"{name}.weight"].flatten(1).norm(dim=1).clamp_min(SHORTEST_FILTER)
            result[f"{name}.weight"] = state[f"{name}.weight"] / lengths[:, None, None, None]
            result |= stand_in_norm(following, lengths, result.pop(f"{name}.bias"))
    return result


@torch.no_grad()
def refit(norm: nn.Module, mean: Tensor, variance: Tensor) -> None:
    """Give the norm its inputs' true statistics, without changing what it does in eval mode."""
    state = norm.state_dict()
    slope = state["weight"] / (state["running_var"] + NORM_EPSILON).sqrt()
    state["bias"].add_(slope * (mean - state["running_mean"]))
    state["weight"].copy_(slope * (variance + NORM_EPSILON).sqrt())
    state["running_mean"].copy_(mean)
    state["running_var"].copy_(variance)
