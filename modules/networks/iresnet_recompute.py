"""Activation checkpointing for layers with batch norms, and when it is needed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils.checkpoint import checkpoint

GPU_MEMORY_SHARE = 1 / 3  # the rest is for attention, weights, gradients and cuDNN's workspace
CPU_BYTES = 2 * 2**30  # a CPU's heap fragments around what is kept, and its process may have a limit


def stages_to_recompute(kept_values: Sequence[int], x: Tensor) -> int:
    """The fewest leading stages without whose activations the others' fit. `x` is the input."""
    device = x.device.type
    budget: float = CPU_BYTES
    if x.is_cuda:
        budget = GPU_MEMORY_SHARE * torch.cuda.get_device_properties(x.device).total_memory
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else x.dtype
    stages = 0
    while sum(kept_values[stages:]) * len(x) * dtype.itemsize > budget:
        stages += 1
    return stages


def recomputed(layers: nn.Module, x: Tensor) -> Tensor:
    """`layers(x)`, run again in the backward pass instead of keeping its activations."""
    if not torch.is_grad_enabled():
        return layers(x)
    return checkpoint(
        layers,
        x,
        use_reentrant=False,
        preserve_rng_state=False,
        context_fn=lambda: (nullcontext(), statistics_held(layers)),
    )


@contextmanager
def statistics_held(layers: nn.Module) -> Iterator[None]:
    """Batch norms use each batch's statistics, but their running ones do not count it."""
    norms = [(m, m.momentum, m.num_batches_tracked) for m in layers.modules() if isinstance(m, _BatchNorm)]
    for norm, _, _ in norms:
        norm.momentum, norm.num_batches_tracked = 0.0, None
    try:
        yield
    finally:
        for norm, momentum, batches in norms:
            norm.momentum, norm.num_batches_tracked = momentum, batches
