import copy

import numpy as np
import pytest
import torch
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch.nn.functional import conv2d, pad

from modules.errors import ModelError
from modules.networks.attention_maps import AuxiliaryNet
from modules.networks.ldcformer import LDCformer
from modules.networks.local_operators import OPERATORS, LinearOperator

SMALL = {"depth": 3, "embed_dim": 24, "num_heads": 2}
EDGES = [(0, 1), (1, 0), (1, 1), (1, 2), (2, 1)]
CORNERS = [(0, 0), (0, 2), (1, 1), (2, 0), (2, 2)]
ALL = [(row, column) for row in range(3) for column in range(3)]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def images(count, size):
    return torch.randint(256, (count, size, size, 3), dtype=torch.uint8)


def tap(x, weight, row, column):
    """The sum over input channels of weight(o, i) x(i, p + r)."""
    shifted = pad(x, (1, 1, 1, 1))[:, :, row : row + x.shape[2], column : column + x.shape[3]]
    return torch.einsum("oi,bihw->bohw", weight, shifted)


def central_difference(x, w, taps):
    total = sum(w[:, :, r, c] for r, c in taps)
    return sum(tap(x, w[:, :, r, c], r, c) for r, c in taps) - 0.7 * tap(x, total, 1, 1)


def definition(name, operator, x):
    w = operator.conv.weight
    if name.endswith(("cdc", "_hv", "_dg")):
        if name == "c_cdc":
            return (
                central_difference(x, w, EDGES) + central_difference(x, operator.corners.conv.weight, CORNERS)
            ) / 2
        return central_difference(x, w, {"cdc": ALL, "c_cdc_hv": EDGES, "c_cdc_dg": CORNERS}[name])
    plain, bias = sum(tap(x, w[:, :, r, c], r, c) for r, c in ALL), operator.conv.bias[:, None, None]
    if name == "ldc":
        return (
            plain - tap(x, w[:, :, 1, 1] * operator.theta * operator.descriptor * w.sum((2, 3)), 1, 1) + bias
        )
    if name == "ldc_descriptor":
        described = sum(tap(x, w[:, :, r, c] * operator.descriptor[r, c], r, c) for r, c in ALL)
        return 0.5 * plain + 0.5 * described + bias
    return plain + bias


@pytest.mark.parametrize("name", sorted(set(OPERATORS) - {"lbc", "sobel"}))
def test_linear_operators_equal_their_definitions_and_fold_into_one_kernel(name):
    operator, x = OPERATORS[name](4).double(), torch.randn(2, 4, 5, 6).double()
    for parameter in operator.parameters():
        parameter.data.normal_()
    expected = definition(name, operator, x)
    torch.testing.assert_close(operator(x), expected)
    torch.testing.assert_close(copy.deepcopy(operator).folded()(x), expected)


def test_local_binary_bank_is_sparse_signed_and_not_learnt():
    operator = OPERATORS["lbc"](32)
    assert [(operator.bank == value).float().mean().item() for value in (-1, 0, 1)] == pytest.approx(
        [0.25, 0.5, 0.25], abs=0.03
    )
    assert [name for name, _ in operator.named_parameters()] == ["mix.weight", "mix.bias"]


def test_sobel_operator_equals_its_definition():
    operator, x = OPERATORS["sobel"](3).eval(), torch.randn(2, 3, 5, 6)
    across = torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    slopes = [conv2d(x.reshape(6, 1, 5, 6), k[None, None], padding=1).view_as(x) for k in (across, across.T)]
    edges = operator.edges((slopes[0] ** 2 + slopes[1] ** 2 + 1e-8).sqrt())
    torch.testing.assert_close(operator(x), operator.norm(operator.conv(x) + edges).relu())


def test_encoder_adds_local_features_to_patch_tokens_in_their_grid_order():
    network = LDCformer("vit_small_patch14_reg4_dinov2", False, 56, 1, "ldc", SMALL)
    encoder, tokens = network.backbone.blocks[0], torch.randn(2, 5 + 16, 24)
    grid = torch.stack([torch.stack([tokens[:, 5 + 4 * r + c] for c in range(4)], -1) for r in range(4)], -2)
    local, expected = encoder.operator(grid), tokens.clone()
    for place in range(16):
        expected[:, 5 + place] += 0.15 * local[:, :, place // 4, place % 4]
    torch.testing.assert_close(encoder(tokens), encoder.block(expected))


@pytest.mark.parametrize(
    ("backbone", "size", "ldc_blocks", "arguments", "grid"),
    [
        ("vit_tiny_patch16_224", 48, 2, SMALL, 3),
        ("vit_tiny_patch16_224", 48, 3, SMALL, 3),
        ("vit_small_patch14_reg4_dinov2", 56, 2, SMALL | {"init_values": 0.5}, 4),
        ("vit_base_patch16_clip_224", 32, 1, SMALL, 2),
        ("vit_small_patch16_dinov3", 32, 1, SMALL | {"embed_dim": 32}, 2),
        ("deit_tiny_distilled_patch16_224", 32, 1, SMALL, 2),
        ("resnet10t", 64, 0, {}, 2),
        ("mobilevit_xxs", 64, 0, {}, 2),
    ],
)
def test_folded_scores_equal_the_plain_pass(backbone, size, ldc_blocks, arguments, grid):
    network, batch = LDCformer(backbone, False, size, ldc_blocks, "ldc", arguments).eval(), images(3, size)
    features, patches = network.encode(batch)
    logits = network.classifier(features)
    assert patches.shape == (3, network.grid_width, grid, grid)
    assert network.grid_shape == (grid, grid)
    folded = network.folded()
    assert not any(isinstance(module, LinearOperator) for module in folded.modules())
    for scorer in (folded, network):
        torch.testing.assert_close(scorer(batch), logits[:, 1] - logits[:, 0], atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("backbone", "ldc_blocks", "message"),
    [("resnet10t", 2, "ldc_blocks must be 0"), ("vit_huge_typo", 2, "no backbone named vit_huge_typo")],
)
def test_impossible_backbones_are_named(backbone, ldc_blocks, message):
    with pytest.raises(ModelError, match=message):
        LDCformer(backbone, False, 32, ldc_blocks, "ldc", {})


@pytest.mark.parametrize("grid", [(7, 7), (14, 14), (16, 16)])
def test_activation_maps_equal_the_grad_cam_packages(grid):
    auxiliary = AuxiliaryNet("resnet18", False, 224, {"channels": (16, 16, 16, 16)})
    batch, labels = images(4, 224), torch.tensor([1, 0, 0, 1])
    for _ in range(12):  # so that the batch norms' statistics suit the images
        auxiliary(batch)
    auxiliary.eval().classifier.weight.data.normal_(0.3)
    ours = auxiliary.activation_maps(auxiliary.classify(batch)[1], labels, grid)
    with GradCAM(auxiliary, [auxiliary.backbone.layer4]) as cam:
        cam.get_target_width_height = lambda _: grid
        theirs = cam(batch.float(), [ClassifierOutputTarget(int(label)) for label in labels])
    assert ours.amax() == 1
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("level", [0.0, 0.37])
def test_a_flat_map_stays_zero(level):
    auxiliary = AuxiliaryNet("resnet10t", False, 32, {})
    auxiliary.classifier.weight.data.abs_()
    assert not auxiliary.activation_maps(torch.full((1, 512, 7, 7), level), torch.tensor([1]), (16, 16)).any()
