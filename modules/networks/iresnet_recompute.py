"""Activation checkpointing for layers with batch norms."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils.checkpoint import checkpoint


def recomputed(layers: nn.Module, x: Tensor) -> Tensor:
    """`layers(x)`, run again in the backward pass instead of keeping its activations."""
    if not torch.is_grad_enabled():
        return layers(x)
    return checkpoint(
        layers,
        x,
        use_reentrant=False,
        preserve_rng_state=False,
        context_fn=lambda: (nullcontext(), _statistics_held(layers)),
    )


@contextmanager
def _statistics_held(layers: nn.Module) -> Iterator[None]:
    """The second run must not count the batch again."""
    norms = [(m, m.momentum, m.num_batches_tracked) for m in layers.modules() if isinstance(m, _BatchNorm)]
    for norm, _, _ in norms:
        norm.momentum, norm.num_batches_tracked = 0.0, None
    try:
        yield
    finally:
        for norm, momentum, batches in norms:
            norm.momentum, norm.num_batches_tracked = momentum, batches
