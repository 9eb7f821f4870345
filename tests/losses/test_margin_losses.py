import math

import pytest
import torch

from losses.arcface import arcface_loss
from losses.cosface import cosface_loss

SCALE, MARGIN = 64.0, 0.35


def by_definition(embeddings, centres, identity, target_logit):
    losses = []
    for embedding, own in zip(embeddings, identity, strict=True):
        logits = [embedding @ centre / embedding.norm() / centre.norm() for centre in centres]
        logits[own] = target_logit(logits[own])
        losses.append((SCALE * torch.stack(logits)).logsumexp(0) - SCALE * logits[own])
    return torch.stack(losses).mean()


@pytest.mark.parametrize(
    ("loss", "target_logit"),
    [(arcface_loss, lambda c: torch.cos(torch.acos(c) + MARGIN)), (cosface_loss, lambda c: c - MARGIN)],
)
def test_equals_the_definition_in_value_and_gradient(loss, target_logit):
    torch.manual_seed(0)
    inputs = [torch.randn(n, 16, dtype=torch.float64, requires_grad=True) for n in (5, 7)]
    identity = torch.tensor([0, 6, 3, 3, 1])
    ours, plain = loss(*inputs, identity, SCALE, MARGIN), by_definition(*inputs, identity, target_logit)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(torch.autograd.grad(ours, inputs), torch.autograd.grad(plain, inputs))


@pytest.mark.parametrize("loss", [arcface_loss, cosface_loss])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_stays_finite_in_16_bits_at_the_edges(loss, dtype):
    angles = torch.tensor([0, 1e-3, math.pi - MARGIN, math.pi - 0.1, math.pi])
    edges = torch.stack([angles.cos(), angles.sin()], 1)
    embeddings = torch.cat([edges, 60_000 * edges, torch.zeros(1, 2)]).to(dtype).requires_grad_()
    centres = torch.eye(2, requires_grad=True)
    with torch.autocast("cpu", dtype):
        value = loss(embeddings, centres, torch.zeros(len(embeddings), dtype=torch.long), SCALE, MARGIN)
    value.backward()
    assert value.dtype == torch.float32
    assert all(x.isfinite().all() for x in (value, embeddings.grad, centres.grad))


def test_arcface_rises_without_a_jump_all_the_way_to_the_opposite_direction():
    centres = torch.tensor([[1.0, 0, 0], [0, 0, 1]], dtype=torch.float64)
    angles = torch.linspace(2, math.pi, 100, dtype=torch.float64)
    embeddings = torch.stack([angles.cos(), angles.sin(), 0 * angles], 1)
    losses = torch.stack([arcface_loss(e[None], centres, torch.tensor([0]), 1.0, MARGIN) for e in embeddings])
    assert 0 < losses.diff().min() <= losses.diff().max() < angles[1] - angles[0]
