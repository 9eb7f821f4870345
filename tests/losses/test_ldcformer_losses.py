"""Each loss against a plain loop of its definition, in value and gradient."""

import pytest
import torch
from torch.nn.functional import cosine_similarity

from losses.attention import attention_loss
from losses.transition import transition_loss
from losses.triplet import triplet_loss


def assert_same_with_gradients(ours, plain, *inputs):
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(torch.autograd.grad(ours, inputs), torch.autograd.grad(plain, inputs))


def features(*shape, scale=1.0):
    return (scale * torch.randn(*shape, dtype=torch.float64)).requires_grad_()


def test_attention_loss_is_255_times_the_mean_of_both_maps_l2_errors():
    torch.manual_seed(0)
    estimated, target = features(5, 2, 3, 4), torch.rand(5, 2, 3, 4).double()
    errors = [((estimated[n, kind] - target[n, kind]) ** 2).sum().sqrt() for n in range(5) for kind in (0, 1)]
    assert_same_with_gradients(attention_loss(estimated, target), 255 * sum(errors) / 5, estimated)


@pytest.mark.parametrize("seed", range(12))
def test_triplet_loss_equals_a_loop(seed):
    torch.manual_seed(seed)
    classes = torch.randint(5, (12,))
    mixed = classes > 2
    # Clusters about as far apart as the margins, so that the hinge and the margins matter in mining.
    z = (0.07 * torch.randn(5, 4)[classes] + 0.02 * torch.randn(12, 4)).double().requires_grad_()
    hinges = []
    for a in range(12):
        positives = [(z[a] - z[p]).norm() for p in range(12) if p != a and classes[p] == classes[a]]
        negatives = [
            (0.05 if mixed[a] or mixed[n] else 0.1) - (z[a] - z[n]).norm()
            for n in range(12)
            if classes[n] != classes[a]
        ]
        if positives and negatives:
            hinges.append((max(positives) + max(negatives)).clamp(min=0))
    assert_same_with_gradients(triplet_loss(z, classes, mixed), sum(hinges) / len(hinges), z)


@pytest.mark.parametrize("classes", [[0, 0, 0], [0, 1, 2]])
def test_triplet_loss_without_a_usable_anchor_is_zero_with_finite_gradients(classes):
    z = torch.ones(3, 4, requires_grad=True)
    loss = triplet_loss(z, torch.tensor(classes), torch.zeros(3, dtype=torch.bool))
    loss.backward()
    assert loss == 0
    assert (z.grad == 0).all()


@pytest.mark.parametrize("attack_family", [[1, 2, 1, 2, 2], [2, 2, 2, 2, 2], [1, 2, 3, 3, 1]])
def test_transition_loss_equals_a_loop_over_all_triples(attack_family):
    torch.manual_seed(0)
    live, attacks, mixed = features(4, 6), features(5, 6), features(6, 6)
    mixed_family = [1, 2, 2, 1, 2, 2]
    plain = 0
    for family in (1, 2, 3):
        triples = [
            1 - cosine_similarity(attacks[s] - face, mixed[m] - face, dim=0)
            for face in live
            for s in range(5)
            for m in range(6)
            if attack_family[s] == mixed_family[m] == family
        ]
        plain += sum(triples) / len(triples) if triples else 0
    ours = transition_loss(live, attacks, torch.tensor(attack_family), mixed, torch.tensor(mixed_family), 3)
    assert_same_with_gradients(ours, plain, live, attacks, mixed)
