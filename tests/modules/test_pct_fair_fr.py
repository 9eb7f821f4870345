import pytest
import torch
from torch.nn import functional as F

from benchmarks.pct_plain import PlainPCT, explicit_weights
from modules.errors import ModelError
from modules.networks import iresnet_recompute, pct_probes
from modules.networks.cross_transformer import CrossAttention
from tests.pct_models import identity_batch, tiny_pct, total_loss

VARIANTS = [
    {},
    {"method": "baseline", "groups": 0},
    {"method": "mtl", "margin_loss": "cosface"},
    *({"ct_stages": [stage]} for stage in (1, 2, 3, 4)),
    {"ct_stages": [3, 1], "heads": 4},
    {"normalised_attention": False},
]


@pytest.mark.filterwarnings("ignore:You are trying to `self.log")
@pytest.mark.parametrize("memory", [0, 2**30])
def test_a_training_pass_equals_the_plain_model_in_gradients_and_running_statistics(memory, monkeypatch):
    monkeypatch.setattr(iresnet_recompute, "CPU_BYTES", memory)
    ours, plain, batch = tiny_pct().double(), tiny_pct(PlainPCT).double(), identity_batch()
    losses = total_loss(ours, batch), plain.training_step(batch, 0)["loss"]
    torch.testing.assert_close(*losses)
    sum(losses).backward()
    torch.testing.assert_close(*({n: p.grad for n, p in m.named_parameters()} for m in (ours, plain)))
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


def optimizer_groups(model):
    return model.optimisation.build(model.parameter_groups(), on_cpu=True, clipped=False).param_groups


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_every_parameter_gets_a_gradient_and_is_optimised_once(settings):
    model = tiny_pct(**settings)
    total_loss(model, identity_batch()).backward()
    learning = {name: p for name, p in model.named_parameters() if name != "network.identity.features.weight"}
    assert [name for name, p in learning.items() if p.grad is None] == []
    # A bias that only meets a softmax or a batch norm has a gradient of zero.
    assert [name for name, p in learning.items() if not (name.endswith("bias") or p.grad.any())] == []
    optimised = [p for group in optimizer_groups(model) for p in group["params"]]
    assert sorted(map(id, optimised)) == sorted(map(id, learning.values()))


def test_each_parameter_has_its_branchs_rate_and_decay():
    model = tiny_pct()
    groups = optimizer_groups(model)
    found = {p: (group["lr"], group["weight_decay"]) for group in groups for p in group["params"]}
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            sets_scores = any(part in name for part in (".query.", ".key.", ".table"))
            assert found[parameter] == (0.01 if "race" in name else 0.1, 0 if sets_scores else 5e-4), name
    assert not any(group["fused"] for group in groups)


def test_embeddings_add_the_mirror_and_ignore_the_rest_of_the_batch():
    model, images = tiny_pct(PlainPCT).eval(), identity_batch().images
    expected = F.normalize(model.outputs(images)[0] + model.outputs(images.flip(2))[0])
    torch.testing.assert_close(model(images), expected)
    torch.testing.assert_close(model(images[2:3]), expected[2:3])
    with torch.autocast("cpu", torch.bfloat16):
        mixed = model(images)
    torch.testing.assert_close(mixed, expected, atol=0.03, rtol=0)


@pytest.mark.parametrize("stage", [1, 2, 3, 4])
def test_each_stage_affects_the_embeddings(stage):
    model, images = tiny_pct().eval(), identity_batch().images
    before = model(images)
    torch.nn.init.zeros_(model.network.cross_transformers()[stage].identity.output.weight)
    assert (model(images) - before).abs().max() > 1e-3


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_the_inference_network_is_equal_and_holds_only_what_it_uses(settings):
    model, images = tiny_pct(**settings), identity_batch().images
    model(images)  # moves the running statistics off their start
    network = model.inference_network()
    assert model.training and not any(module.training for module in network.modules())
    embeddings = network.requires_grad_()(images)
    torch.testing.assert_close(embeddings, model.eval()(images))
    embeddings.sum().backward()
    assert [name for name, p in network.named_parameters() if p.grad is None] == []


@pytest.mark.slow
def test_exports_to_onnx_with_a_dynamic_batch():
    import onnxruntime

    network, images = tiny_pct(image_size=48).inference_network(), identity_batch(5, side=48).images
    program = torch.onnx.export(network, (images[:2],), dynamic_shapes=({0: "batch"},), verbose=False)
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    for size in (1, 5):
        (embeddings,) = session.run(None, {"images": images[:size].numpy()})
        torch.testing.assert_close(torch.from_numpy(embeddings), network(images[:size]))


def test_attention_maps_are_the_explicit_matrixs_column_means():
    model, images = tiny_pct(image_size=40).eval(), identity_batch(2, side=40).images
    with pct_probes.probed(model.network, lambda seen: explicit_weights(*seen[:3])) as explicit:
        model.network(images)
    maps = model.attention_maps(images)
    assert {stage: found.shape[1:] for stage, found in maps.items()} == {
        1: (20, 20),
        2: (10, 10),
        3: (5, 5),
        4: (3, 3),
    }
    for stage, found in maps.items():
        torch.testing.assert_close(found.flatten(1), explicit[stage].mean((1, 2)))
    assert tiny_pct(method="baseline", image_size=40).eval().attention_maps(images) == {}


@torch.no_grad()
def test_no_size_of_weights_collapses_a_default_models_attention():
    model = tiny_pct().eval()
    for attention in model.network.attentions():
        for parameter in attention.no_weight_decay():
            parameter *= 1e6
    with pct_probes.probed(model.network, pct_probes.entropy) as found, torch.autocast("cpu", torch.float16):
        model(identity_batch().images)
    assert len(found) == 4 and all(entropy > 0.25 for entropy in found.values())


@pytest.mark.parametrize(("gain", "expected"), [(0, 1), (1e6, 0)])
@torch.no_grad()
def test_entropy_runs_from_a_single_key_to_uniform(gain, expected):
    torch.manual_seed(0)
    attention, (identity, race) = CrossAttention(8, 2, (5, 6), normalised=False), torch.randn(2, 3, 8, 5, 6)
    for parameter in attention.query.parameters():
        parameter *= gain
    seen = pct_probes.Seen(attention, identity, race, identity / 4)
    assert pct_probes.entropy(seen).item() == pytest.approx(expected, abs=1e-4)
    assert pct_probes.epsilon_ratio(seen).item() == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"identities": 0}, "at least 2 identities"),
        ({"groups": 1}, "--model.method baseline"),
        ({"method": "gac"}, "choose from pct, baseline, mtl"),
        ({"ct_stages": []}, "stages from 1 to 4"),
        ({"ct_stages": [0, 1]}, "stages from 1 to 4"),
        ({"heads": 3}, "3 heads do not divide"),
        ({"heads": 0}, "heads is 0"),
        ({"widths": [8, 8]}, "each of 4 stages"),
        ({"depths": [1, 0, 1, 1]}, "each of 4 stages"),
        ({"learning_rate": -1.0}, "learning_rate is -1"),
    ],
    ids=str,
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ModelError, match=message):
        tiny_pct(**settings)
