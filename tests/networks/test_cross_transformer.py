import copy
import itertools
import math

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks import pct_key_blocks
from benchmarks.pct_plain import explicit_epsilon, explicit_weights
from modules.networks import (
    cross_transformer,
    cross_transformer_attention,
    cross_transformer_tiles,
    pct_probes,
)
from modules.networks.cross_transformer import CrossAttention, CrossTransformer
from tests.pct_models import awaken

FORMS = ["attend_tiled", "attend_fused", "attend_unrolled"]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


def correlation(a, b):
    a, b = (x - x.mean(-1, keepdim=True) for x in (a, b))
    return (a * b).mean(-1) / ((a.square().mean(-1) + 1e-5) * (b.square().mean(-1) + 1e-5)).sqrt()


def projected(linear, x):
    return x @ linear.weight.T + linear.bias


def by_definition(half, own, other):
    """One query and one key at a time."""
    _, width, height, columns = own.shape
    places = list(itertools.product(range(height), range(columns)))
    size = width // half.heads
    outputs = []
    for y, x in places:
        heads = []
        for head in range(half.heads):
            part = slice(head * size, (head + 1) * size)
            query = projected(half.query, own[:, :, y, x])[:, part]
            scores, values = [], []
            for v, u in places:
                key = projected(half.key, other[:, :, v, u])[:, part]
                row, column = half.rows.table[v - y + height - 1], half.columns.table[u - x + columns - 1]
                if half.normalised:
                    mean = (
                        4 * correlation(query, key) + correlation(query, row) + correlation(query, column)
                    ) / 6
                    scores.append(mean * (1 + math.log(len(places))) / 2)
                else:
                    scores.append((query * (key + row + column)).sum(1) / size**0.5)
                values.append(half.value(own[:, :, v, u])[:, part])
            heads.append((torch.stack(scores).softmax(0)[..., None] * torch.stack(values)).sum(0))
        outputs.append(half.output(torch.cat(heads, 1)))
    return torch.stack(outputs, 2).view(own.shape)


def random_maps(batch, width, grid, **kind):
    torch.manual_seed(0)
    return [torch.randn(batch, width, *grid, **kind, requires_grad=True) for _ in range(2)]


def with_gradients(output, module, maps):
    cotangent = torch.randn(output.shape, generator=torch.Generator().manual_seed(1)).to(output)
    names = ["own", "other", *dict(module.named_parameters())]
    gradients = torch.autograd.grad(output, [*maps, *module.parameters()], cotangent)
    return {"output": output, **dict(zip(names, gradients, strict=True))}


def assert_near(ours, exact, tolerance):
    for name in exact:
        assert (ours[name] - exact[name]).norm() < tolerance * exact[name].norm(), name


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("heads", [1, 2, 4])
@pytest.mark.parametrize("normalised", [True, False])
def test_each_form_equals_the_definition_in_values_and_gradients(form, heads, normalised, monkeypatch):
    monkeypatch.setattr(cross_transformer, "attend", getattr(cross_transformer_attention, form))
    # Neither divides its axis, so the last tiles are ragged.
    monkeypatch.setattr(cross_transformer_tiles, "TILE_QUERIES", 4)
    monkeypatch.setattr(cross_transformer_tiles, "TILE_SCORES_PER_THREAD", 5 * 4 * 6)
    monkeypatch.setattr(cross_transformer_attention, "TILE_QUERIES", 4)
    identity, race = maps = random_maps(3, 12, (2, 3), dtype=torch.float64)
    module = awaken(CrossTransformer(12, heads, (2, 3), normalised)).double()
    expected = [
        identity - by_definition(module.identity, identity, race),
        race - by_definition(module.race, race, identity),
    ]
    torch.testing.assert_close(
        with_gradients(torch.stack(module(*maps)), module, maps),
        with_gradients(torch.stack(expected), module, maps),
        rtol=1e-10,
        atol=1e-10,
    )


@pytest.mark.parametrize("normalised", [True, False])
def test_the_benchmarks_explicit_attention_equals_the_definition(normalised):
    maps = random_maps(2, 8, (3, 2), dtype=torch.float64)
    half = awaken(CrossAttention(8, 2, (3, 2), normalised)).double()
    torch.testing.assert_close(explicit_epsilon(half, *maps), by_definition(half, *maps))


def test_starts_as_the_identity_map():
    maps = random_maps(2, 8, (3, 2))
    torch.testing.assert_close(list(CrossTransformer(8, 2, (3, 2))(*maps)), maps, rtol=0, atol=0)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 0.02), (torch.float16, 0.003)])
def test_mixed_precision_stays_near_fp32(dtype, tolerance):
    maps = random_maps(1, 16, (20, 24))
    half = awaken(CrossAttention(16, 2, (20, 24)))
    with torch.autocast("cpu", dtype):
        output = half(*maps)
    assert output.dtype == dtype
    exact = with_gradients(explicit_epsilon(half, *maps), half, maps)
    assert_near(with_gradients(output, half, maps), exact, tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [(None, 1e-4), (torch.float16, 0.01)])
def test_key_blocks_equal_explicit_attention(dtype, tolerance, monkeypatch):
    monkeypatch.setattr(cross_transformer, "attend", pct_key_blocks.attend_in_key_blocks)
    monkeypatch.setattr(pct_key_blocks, "BLOCK_SIDE", 3)
    monkeypatch.delattr(pct_key_blocks, "attend_fused")
    maps = random_maps(2, 16, (6, 9))
    half = awaken(CrossAttention(16, 2, (6, 9)))
    with torch.autocast("cpu", dtype, enabled=dtype is not None):
        output = half(*maps)
    exact = with_gradients(explicit_epsilon(half, *maps), half, maps)
    assert_near(with_gradients(output, half, maps), exact, tolerance)


def magnify(half, gain):
    with torch.no_grad():
        for parameter in half.no_weight_decay():
            parameter *= gain


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("gain", [1e3, 1e12])
def test_huge_weights_stay_exact_in_fp16(form, gain, monkeypatch):
    monkeypatch.setattr(cross_transformer, "attend", getattr(cross_transformer_attention, form))
    maps = [300 * x.detach() for x in random_maps(2, 16, (3, 4))]
    half = awaken(CrossAttention(16, 2, (3, 4)))
    magnify(half, gain)
    exact = by_definition(copy.deepcopy(half).double(), *(x.double() for x in maps))
    folded = copy.deepcopy(half)
    folded.fold_limits()
    for module in (half, folded):
        with torch.autocast("cpu", torch.float16):
            assert (module(*maps) - exact).norm() < 0.003 * exact.norm()


def entropy_when_trained_to_collapse(half, maps):
    """Weights and maps alike are pushed to give one key all the attention."""
    optimizer = torch.optim.Adam([*maps, *half.no_weight_decay()], lr=0.3)
    for _ in range(40):
        weights = half.scores(*maps).weights(slice(None))
        optimizer.zero_grad()
        weights[..., 0].clamp_min(1e-30).log().mean().neg().backward()
        optimizer.step()
    return pct_probes.entropy(pct_probes.Seen(half, *maps, maps[0]))


@pytest.mark.parametrize(("width", "side"), [(16, 2), (256, 7), (16, 12)])
def test_training_cannot_collapse_the_default_attention(width, side):
    grid = side, side
    bounded, unbounded = (
        entropy_when_trained_to_collapse(half, random_maps(1, width, grid))
        for half in (CrossAttention(width, 2, grid), CrossAttention(width, 2, grid, normalised=False))
    )
    assert unbounded < 0.05 and 0.25 < bounded < 0.8


@pytest.mark.parametrize("side", [2, 7, 14, 28, 56])
def test_the_sharpest_scores_within_the_bound_keep_a_quarter_of_the_entropy(side):
    """Entropy is least where every score is at one bound or the other."""
    positions = side**2
    favoured = torch.arange(positions) <= torch.arange(min(positions, 100))[:, None]
    weights = (cross_transformer.score_bound(positions) * torch.where(favoured, 1, -1)).softmax(1)
    assert torch.special.entr(weights).sum(1).min() > 0.25 * math.log(positions)


class LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        self.size = max([self.size, *(x.numel() for x in tree_leaves(result) if torch.is_tensor(x))])
        return result


def test_stage_one_never_holds_an_n_by_n_matrix():
    maps = random_maps(1, 8, (56, 56))
    half = awaken(CrossAttention(8, 1, (56, 56)))
    with LargestTensor() as largest:
        half(*maps).sum().backward()
    assert 0 < largest.size < 56**4 / 4


class SmallestWeight(TorchDispatchMode):
    value = 1.0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if function.overloadpacket is torch.ops.aten.softmax:
            self.value = min(self.value, result[result > 0].min().item())
        return result


def test_sharp_attention_stays_exact_and_has_no_subnormal_weights():
    maps = [6 * x for x in random_maps(1, 16, (20, 24))]
    half = awaken(CrossAttention(16, 2, (20, 24), normalised=False))
    tiny = torch.finfo(torch.float32).tiny
    assert explicit_weights(half, *maps).min() < tiny
    with SmallestWeight() as smallest:
        output = half(*maps)
    assert tiny < smallest.value < 1e-15
    exact = with_gradients(explicit_epsilon(half, *maps), half, maps)
    del exact["key.bias"]  # zero but for rounding: it shifts all of a query's scores alike
    assert_near(with_gradients(output, half, maps), exact, 1e-4)


@pytest.mark.gpu
@needs_cuda
@pytest.mark.parametrize(("width", "side"), [(64, 56), (128, 28), (256, 14), (512, 7)])
@pytest.mark.parametrize("heads", [1, 2, 4])
@pytest.mark.parametrize("precision", ["32", "16 as on a V100", "16", "bf16"])
def test_cuda_kernels_match_explicit_attention(width, side, heads, precision, monkeypatch):
    if precision == "bf16" and not torch.cuda.is_bf16_supported(including_emulation=False):
        pytest.skip("no native bf16")
    backends = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION]
    if precision == "16 as on a V100":
        monkeypatch.setattr(cross_transformer_attention, "_suits_flash", lambda query: False)
        backends = backends[:1]
    maps = random_maps(2, width, (side, side), device="cuda")
    half = awaken(CrossAttention(width, heads, (side, side))).cuda()
    dtype, tolerance = {"32": (None, 1e-3), "bf16": (torch.bfloat16, 0.03)}.get(
        precision, (torch.half, 0.005)
    )
    with sdpa_kernel(backends), torch.autocast("cuda", dtype, enabled=dtype is not None):
        output = half(*maps)
    exact = with_gradients(explicit_epsilon(half, *maps), half, maps)
    assert_near(with_gradients(output, half, maps), exact, tolerance)
