"""Looking inside a PCT network's identity-side attention, a few queries at a time."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from modules.networks.cross_transformer import CrossAttention
from modules.networks.pct import PCTNetwork

SAMPLED_IMAGES = 4
SAMPLED_QUERIES = 16


class Seen(NamedTuple):
    """One stage's identity-side attention, with what went in and what came out."""

    attention: CrossAttention
    identity: Tensor
    race: Tensor
    epsilon: Tensor


@contextmanager
def probed(network: PCTNetwork, probe: Callable[[Seen], Tensor]) -> Iterator[dict[int, Tensor]]:
    """Gives a dict that a forward pass inside the block fills with the probe's result for each stage."""
    results: dict[int, Tensor] = {}

    @torch.no_grad()
    def record(stage: int, attention: CrossAttention, maps: tuple[Tensor, Tensor], epsilon: Tensor) -> None:
        results[stage] = probe(Seen(attention, *maps, epsilon))

    with ExitStack() as hooks:
        for stage, transformer in network.cross_transformers().items():
            hooks.enter_context(transformer.identity.register_forward_hook(partial(record, stage)))
        yield results


def entropy(seen: Seen) -> Tensor:
    """Of a sample of queries, as a share of the most possible: 1 is uniform attention, 0 is a single key."""
    scores = seen.attention.scores(seen.identity[:SAMPLED_IMAGES], seen.race[:SAMPLED_IMAGES])
    positions = scores.key.shape[2]
    weights = scores.weights(slice(0, None, positions // SAMPLED_QUERIES + 1)).float()
    most = weights.new_full((), max(positions, 2)).log()
    return torch.special.entr(weights).sum(-1).mean() / most


def epsilon_ratio(seen: Seen) -> Tensor:
    """The norm of what is subtracted over that of the map."""
    return seen.epsilon[:SAMPLED_IMAGES].float().norm() / seen.identity[:SAMPLED_IMAGES].float().norm()


def received_attention(seen: Seen) -> Tensor:
    """(B, rows, columns): the weight that each place gets, averaged over heads and queries. Sums to 1."""
    scores = seen.attention.scores(seen.identity, seen.race)
    total = torch.stack([weights.float().mean(1).sum(1) for weights in scores.weights_in_chunks()]).sum(0)
    return (total / total.shape[1]).unflatten(1, seen.attention.grid)
