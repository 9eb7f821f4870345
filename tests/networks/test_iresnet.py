import pytest
import torch

from modules.networks.iresnet import DEPTHS, Block, IResNet
from modules.networks.iresnet_prelu import PReLU


@pytest.mark.parametrize(
    ("name", "parameters"), [("iresnet18", 24_025_600), ("iresnet34", 34_139_328), ("iresnet50", 43_590_848)]
)
def test_has_arcface_torchs_size_and_names(name, parameters):
    with torch.device("meta"):
        network = IResNet(DEPTHS[name], (64, 128, 256, 512), 112, 512)
    assert sum(parameter.numel() for parameter in network.parameters()) == parameters
    stages = {f"layer{stage}" for stage in (1, 2, 3, 4)}
    assert set(dict(network.named_children())) == {"conv1", "bn1", "prelu", "bn2", "fc", "features", *stages}
    assert {"layer2.0.downsample.1.running_var", "layer4.1.bn3.bias"} < set(network.state_dict())


def test_prelu_equals_pytorchs_at_zero_too():
    torch.manual_seed(0)
    layer = PReLU(3)
    torch.nn.init.normal_(layer.weight)
    x, cotangent = torch.randn(2, 3, 4, 5).round(decimals=0).requires_grad_(), torch.randn(2, 3, 4, 5)
    outputs = layer(x), torch.nn.functional.prelu(x, layer.weight)
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(y, (x, layer.weight), cotangent) for y in outputs))


@pytest.mark.parametrize("width", [4, 8, 20])
def test_narrow_shortcuts_train_on_large_maps(width):
    """A plain strided convolution aborts the process here, on AVX-512."""
    torch.manual_seed(0)
    shortcut = Block(width, width, 2).to(memory_format=torch.channels_last).downsample[0]
    x = torch.randn(8, 112, 111, width).permute(0, 3, 1, 2).requires_grad_()
    outputs = shortcut(x), torch.nn.functional.conv2d(x.double(), shortcut.weight.double(), stride=2).float()
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.square().mean(), (x, shortcut.weight)) for y in outputs)
    )


def test_an_untrained_deep_network_fits_fp16_in_eval_mode():
    torch.manual_seed(0)
    network = IResNet(DEPTHS["iresnet34"], (64, 64, 64, 64), 16, 8).eval()
    x = torch.randn(2, 3, 16, 16)
    for stage in (1, 2, 3, 4):
        x = network.stage(stage, x)
    assert x.abs().max() < 100
