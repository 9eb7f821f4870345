import itertools

import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy

from datamodules.batches import NOISE_SIDE, LivenessBatch
from losses.attention import attention_loss
from losses.transition import transition_loss
from losses.triplet import triplet_loss
from modules.ldcformer_fas import LDCformerFAS
from modules.networks.local_operators import OPERATORS
from modules.self_challenging import cells_to_mix, mixed_images
from tests.tiny import CONFIGS

TINY = yaml.safe_load(CONFIGS["fas"].read_text())["model"]["init_args"] | {"image_size": 32, "families": 2}
SWITCHES = ("dual", "sc", "trip", "tran")


def model(**changes):
    torch.manual_seed(0)
    return LDCformerFAS(**TINY | changes)


def batch(family=(0, 1, 0, 1, 0, 2, 0, 2)):
    images = torch.randint(256, (len(family), 32, 32, 3), dtype=torch.uint8)
    return LivenessBatch(images, torch.tensor(family), torch.rand(len(family), NOISE_SIDE, NOISE_SIDE))


def test_the_step_equals_the_method_written_out_image_by_image():
    fas, (images, family, noise) = model().double().eval(), batch()
    fas.auxiliary.classifier.weight.data.abs_()
    labels = (family == 0).long()
    auxiliary_logits, stage = fas.auxiliary.classify(images)
    maps = fas.auxiliary.activation_maps(stage, labels, (4, 4))
    mixed, dual, sc, mixed_family = [], [], [], []
    for n, own in enumerate(maps):
        partner = n + 1 if labels[n] else n - 1
        cells = (noise[n, :4, :4] < 0.4) & (own >= 0.5)
        if not cells.any():
            cells.view(-1)[own.argmax()] = True
        image = images[n].clone()
        for row, column in cells.nonzero() * 8:
            image[row : row + 8, column : column + 8] = images[partner, row : row + 8, column : column + 8]
        mixed.append(image)
        order = 1 if labels[n] else -1
        dual.append(torch.stack([own, 0 * own][::order]))
        sc.append(torch.stack([own * ~cells, own * cells][::order]))
        mixed_family.append(family[partner] if labels[n] else family[n])
    (z, grid), (z_mixed, mixed_grid) = fas.network.encode(images), fas.network.encode(torch.stack(mixed))
    mixed_family, live = torch.stack(mixed_family), labels == 1
    expected = {
        "ls": cross_entropy(fas.network.classifier(z), labels)
        + cross_entropy(fas.network.classifier(z_mixed), 0 * labels)
        + cross_entropy(auxiliary_logits, labels),
        "dual": attention_loss(fas.estimators(grid), torch.stack(dual)),
        "sc": attention_loss(fas.estimators(mixed_grid), torch.stack(sc)),
        "trip": triplet_loss(
            torch.cat([z, z_mixed]), torch.cat([family, mixed_family + 10]), torch.arange(16) >= 8
        ),
        "tran": transition_loss(z[live], z[~live], family[~live], z_mixed, mixed_family, 2),
    }
    assert all(maps.amax(dim=(1, 2)) == 1)
    assert all(value > 0 for value in expected.values())
    torch.testing.assert_close(fas.loss_terms(LivenessBatch(images, family, noise)), expected)


@pytest.mark.parametrize("on", list(itertools.product([False, True], repeat=4)), ids=str)
def test_every_switch_builds_only_what_learns(on):
    chosen = {name for name, is_on in zip(SWITCHES, on, strict=True) if is_on}
    fas = model(**{f"{name}_weight": 0.1 * (name in chosen) for name in SWITCHES})
    terms = fas.loss_terms(batch())
    assert set(terms) == {"ls"} | chosen
    assert all(term > 0 for term in terms.values())
    assert (fas.auxiliary is not None) == bool(chosen)
    assert (fas.estimators is not None) == bool(chosen & {"dual", "sc"})
    sum(terms.values()).backward()
    assert [name for name, parameter in fas.named_parameters() if parameter.grad is None] == []


@pytest.mark.parametrize("operator", OPERATORS)
def test_every_parameter_gets_a_non_zero_gradient(operator):
    fas = model(operator=operator, auxiliary_args=TINY["auxiliary_args"] | {"zero_init_last": False})
    with torch.autocast("cpu", torch.bfloat16):
        terms = fas.loss_terms(batch())
    assert {term.dtype for term in terms.values()} == {torch.float32}
    sum(terms.values()).backward()
    assert [name for name, parameter in fas.named_parameters() if not parameter.grad.any()] == []


def test_the_step_reads_no_tensor_value_on_the_host():
    """Meta tensors have no values, so `.item()`, boolean indexing or a branch on a tensor would raise."""
    fas = model().to("meta")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "is_autocast_enabled", lambda *_: False)
        patch.setattr(torch, "autocast", lambda *_, **__: torch.enable_grad())
        terms = fas.loss_terms(LivenessBatch(*(tensor.to("meta") for tensor in batch())))
    sum(terms.values()).backward()
    assert set(terms) == {"ls", *SWITCHES}


@pytest.mark.parametrize("operator", ["ldc", "sobel"])
def test_a_score_does_not_depend_on_the_rest_of_its_batch(operator):
    fas, images = model(operator=operator).eval(), batch().images
    images[1:] //= 4
    together = fas(images)
    assert together.dtype == torch.float64
    torch.testing.assert_close(together, torch.cat([fas(image[None]) for image in images]), atol=1e-6, rtol=0)


def test_confident_scores_stay_distinct_under_autocast():
    fas = model().eval()
    fas.network.classifier.bias.data = torch.tensor([0.0, 25])
    with torch.autocast("cpu", torch.bfloat16):
        scores = fas(batch().images)
    assert scores.max() < 1
    assert len(scores.unique()) == len(scores)


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 9), st.sampled_from([0.0, 0.3, 1.0]))
def test_every_image_is_mixed_and_only_where_allowed(seed, height, width, peak):
    torch.manual_seed(seed)
    maps, noise = peak * torch.rand(4, height, width), torch.rand(4, NOISE_SIDE, NOISE_SIDE)
    images = 60 * torch.arange(4, dtype=torch.uint8).view(4, 1, 1, 1).expand(4, 20, 20, 3)
    cells = cells_to_mix(images, maps, noise)
    for own, drawn, chosen in zip(maps, noise[:, :height, :width], cells, strict=True):
        if (allowed := (drawn < 0.4) & (own >= 0.5)).any():
            assert torch.equal(chosen, allowed)
        else:
            [(row, column)] = chosen.nonzero().tolist()
            central = height // 4 <= row < height - height // 4 and width // 4 <= column < width - width // 4
            assert own[row, column] == own.max() if peak else central
    assert (mixed_images(images, cells) != images).flatten(1).any(dim=1).all()


@given(st.integers(0, 999), st.sampled_from([0.0, 1.0]), st.sampled_from([8, 100]))
def test_a_background_that_partners_share_is_never_what_gets_mixed(seed, peak, difference):
    torch.manual_seed(seed)
    images = torch.randint(4, (2, 32, 32, 3), dtype=torch.uint8)  # a fixed scene, and sensor noise
    images[1, :8, 8:24] += difference
    cells = cells_to_mix(images, peak * torch.rand(2, 4, 4), torch.rand(2, NOISE_SIDE, NOISE_SIDE))
    assert cells[:, 0, 1:3].any(dim=1).all()
    assert cells.sum() == cells[:, 0, 1:3].sum()


def test_a_frozen_auxiliary_net_has_no_backward_pass():
    fas = model()
    fas.auxiliary.eval()
    sum(fas.loss_terms(batch()).values()).backward()
    without = {name for name, parameter in fas.named_parameters() if parameter.grad is None}
    assert without == {f"auxiliary.{name}" for name, _ in fas.auxiliary.named_parameters()}


def test_the_backbones_own_layers_can_have_their_own_rate():
    assert [group.name for group in model().parameter_groups()] == [
        "main",
        "auxiliary",
    ]  # as runs resume them
    fas = model(backbone_learning_rate=1e-6)
    rates = [
        (parameter, group.learning_rate) for group in fas.parameter_groups() for parameter in group.parameters
    ]
    assert len(rates) == len(dict(rates)) == len(list(fas.parameters()))
    first = fas.network.backbone.blocks[0]
    parts = (
        first.block,
        fas.network.backbone.patch_embed,
        first.operator,
        fas.network.classifier,
        fas.estimators,
    )
    found = [{dict(rates)[parameter] for parameter in part.parameters()} for part in parts]
    assert found == [{1e-6}, {1e-6}, {0.002}, {0.002}, {0.002}]
