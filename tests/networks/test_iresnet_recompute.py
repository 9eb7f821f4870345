from types import SimpleNamespace

import pytest
import torch

from modules.networks import iresnet_recompute
from modules.networks.iresnet import DEPTHS, STAGES, IResNetTrunk
from modules.pct_fair_fr import PCTFairFR
from tests.pct_models import identity_batch, tiny_pct, total_loss


@pytest.mark.parametrize(("share", "expected"), [(1, [1, 1, 1, 1]), (0.99, [2, 1, 1, 1]), (0, [2, 2, 2, 2])])
def test_stages_run_twice_only_if_memory_is_short(share, expected, monkeypatch):
    model, batch, runs = tiny_pct(), identity_batch(), []
    needed = sum(model.network.kept_values(24)) * len(batch.images) * 4
    monkeypatch.setattr(iresnet_recompute, "CPU_BYTES", share * needed)
    for stage in STAGES:
        layer = model.network.identity.get_submodule(f"layer{stage}.0.conv1")
        layer.register_forward_pre_hook(lambda *_, stage=stage: runs.append(stage))
    total_loss(model, batch).backward()
    assert [runs.count(stage) for stage in STAGES] == expected


def test_the_estimate_is_near_what_autograd_keeps():
    trunk, x, kept = IResNetTrunk(DEPTHS["iresnet34"], (4, 8, 16, 32)), torch.randn(2, 3, 48, 48), {}

    def keep(tensor):
        if tensor.dim() == 4 and len(tensor) == 2:
            kept[tensor.data_ptr()] = tensor.numel()
        return tensor

    for stage in STAGES:
        kept.clear()
        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            x = trunk.stage(stage, x)
        assert 2 * trunk.kept_values(stage, 48) == pytest.approx(sum(kept.values()), rel=0.15)


@pytest.mark.parametrize(("batch", "expected"), [(32, 0), (128, 1)])
def test_the_papers_recipe_recomputes_nothing_on_a_16_gib_gpu(batch, expected, monkeypatch):
    with torch.device("meta"):
        kept = PCTFairFR(identities=2, groups=4, image_size=112).network.kept_values(112)
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=2**34))
    assert iresnet_recompute.stages_to_recompute(kept, torch.empty(batch, dtype=torch.half)) == expected
