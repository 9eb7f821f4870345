"""arcface_torch's and AdaFace's backbones in miniature, written plainly with their tensor names."""

from collections import OrderedDict

import torch
from torch import nn

DEPTHS, WIDTHS, IMAGE_SIZE, EMBEDDING_SIZE = [2, 1, 3, 1], [4, 6, 8, 10], 32, 12


def _conv(inputs, outputs, kernel=3, stride=1):
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)


def _stem():
    return [_conv(3, WIDTHS[0]), nn.BatchNorm2d(WIDTHS[0]), nn.PReLU(WIDTHS[0])]


def _residual(inputs, outputs, stride):
    first = [nn.BatchNorm2d(inputs), _conv(inputs, outputs), nn.BatchNorm2d(outputs), nn.PReLU(outputs)]
    return [*first, _conv(outputs, outputs, stride=stride), nn.BatchNorm2d(outputs)]


def _projection(inputs, outputs):
    return nn.Sequential(_conv(inputs, outputs, 1, 2), nn.BatchNorm2d(outputs))


def _head(affine):
    linear = nn.Linear(WIDTHS[-1] * (IMAGE_SIZE // 16) ** 2, EMBEDDING_SIZE)
    norm = nn.BatchNorm1d(EMBEDDING_SIZE, affine=affine)
    return [nn.BatchNorm2d(WIDTHS[-1]), nn.Identity(), nn.Flatten(), linear, norm]


def _stages(block):
    return [
        [block(inputs, width, 2), *(block(width, width, 1) for _ in range(depth - 1))]
        for depth, inputs, width in zip(DEPTHS, WIDTHS[:1] + WIDTHS, WIDTHS, strict=False)
    ]


def _named(names, layers):
    return OrderedDict(zip(names.split(), layers, strict=True))


class ArcFaceBlock(nn.ModuleDict):
    def __init__(self, inputs, outputs, stride):
        shortcut = _projection(inputs, outputs) if stride == 2 else nn.Identity()
        layers = [*_residual(inputs, outputs, stride), shortcut]
        super().__init__(_named("bn1 conv1 bn2 prelu conv2 bn3 downsample", layers))

    def forward(self, x):
        *residual, shortcut = self.values()
        return nn.Sequential(*residual)(x) + shortcut(x)


class AdaFaceBlock(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.shortcut_layer = nn.MaxPool2d(1, stride) if inputs == outputs else _projection(inputs, outputs)
        self.res_layer = nn.Sequential(*_residual(inputs, outputs, stride))

    def forward(self, x):
        return self.res_layer(x) + self.shortcut_layer(x)


def makers_network(maker):
    """In eval mode, with every batch norm away from its start."""
    torch.manual_seed(0)
    if maker == "AdaFace":
        body = [block for stage in _stages(AdaFaceBlock) for block in stage]
        parts = [nn.Sequential(*layers) for layers in (_stem(), body, _head(affine=False))]
        network = nn.Sequential(_named("input_layer body output_layer", parts))
    else:
        layers = [*_stem(), *(nn.Sequential(*stage) for stage in _stages(ArcFaceBlock)), *_head(affine=True)]
        names = "conv1 bn1 prelu layer1 layer2 layer3 layer4 bn2 dropout flatten fc features"
        network = nn.Sequential(_named(names, layers))
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
        for _ in range(20):
            network(torch.rand(8, 3, IMAGE_SIZE, IMAGE_SIZE) * 2 - 0.8)
    return network.eval()


def makers_embeddings(maker, images):
    """Of (B, H, W, 3) uint8 RGB, with the mirror's added."""
    network, pixels = makers_network(maker), images.permute(0, 3, 1, 2) / 127.5 - 1
    if maker == "AdaFace":
        pixels = pixels.flip(1)
    return nn.functional.normalize(network(pixels) + network(pixels.flip(3)))
