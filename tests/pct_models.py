"""Tiny PCT models and batches."""

import torch

from datamodules.batches import IdentityBatch
from modules.networks.cross_transformer import CrossAttention
from modules.pct_fair_fr import PCTFairFR

TINY = {
    "identities": 6,
    "groups": 3,
    "image_size": 24,
    "depths": [2, 1, 1, 1],
    "race_depths": [1, 1, 1, 1],
    "widths": [8, 8, 12, 16],
    "embedding_size": 10,
}


def awaken(module):
    """Random `W_o`: at its zero start, nothing inside the attention affects the output."""
    for attention in module.modules():
        if isinstance(attention, CrossAttention):
            attention.output.reset_parameters()
    return module


def tiny_pct(kind=PCTFairFR, **settings):
    torch.manual_seed(0)
    return awaken(kind(**TINY | settings))


def identity_batch(size=4, side=TINY["image_size"], seed=0):
    generator = torch.Generator().manual_seed(seed)
    images = torch.randint(256, (size, side, side, 3), dtype=torch.uint8, generator=generator)
    return IdentityBatch(images, torch.arange(size) % TINY["identities"], torch.arange(size) % TINY["groups"])


def total_loss(model, batch):
    return sum(model.loss_terms(batch, *model.network(batch.images)).values())
