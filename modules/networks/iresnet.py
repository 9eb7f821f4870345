"""IResNet (Deng et al., 2019), with arcface_torch's parameter names so that its weights load unchanged."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from modules.networks.iresnet_prelu import PReLU
from modules.networks.iresnet_recompute import recomputed

DEPTHS = {
    "iresnet18": (2, 2, 2, 2),
    "iresnet34": (3, 4, 6, 3),
    "iresnet50": (3, 4, 14, 3),
    "iresnet100": (3, 13, 30, 3),
}
STAGES = (1, 2, 3, 4)
INITIAL_STD = 0.1
VECTOR_CHANNELS = 16  # of AVX-512
NORM_EPSILON = 1e-5  # PyTorch's
PIXEL_CENTRE, PIXEL_SCALE = 127.5, 128


def stage_side(image_size: int, stage: int) -> int:
    return math.ceil(image_size / 2**stage)


class NarrowShortcut(nn.Conv2d):
    """A strided 1 x 1 convolution. On few channels, oneDNN's backward pass for one corrupts the heap."""

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.conv2d(x[:, :, :: self.stride[0], :: self.stride[1]], self.weight, self.bias)


def _conv_and_norm(inputs: int, outputs: int, kernel: int, stride: int) -> tuple[nn.Module, nn.Module]:
    kind = NarrowShortcut if kernel == 1 and inputs % VECTOR_CHANNELS else nn.Conv2d
    conv = kind(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    nn.init.normal_(conv.weight, std=INITIAL_STD)
    norm = nn.BatchNorm2d(outputs)
    # The variance that these weights give. Starting at 1, a barely trained network overflows in eval mode.
    norm.get_buffer("running_var").fill_(inputs * kernel**2 * INITIAL_STD**2)
    return conv, norm


def _folded(conv: nn.Module, norm: nn.Module) -> tuple[nn.Module, nn.Module]:
    assert isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
    return fuse_conv_bn_eval(conv, norm), nn.Identity()


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.bn1 = nn.BatchNorm2d(inputs)
        self.conv1, self.bn2 = _conv_and_norm(inputs, outputs, 3, 1)
        self.prelu = PReLU(outputs)
        self.conv2, self.bn3 = _conv_and_norm(outputs, outputs, 3, stride)
        self.downsample = nn.Sequential(*(_conv_and_norm(inputs, outputs, 1, stride) if stride > 1 else ()))

    def forward(self, x: Tensor) -> Tensor:
        residual = self.prelu(self.bn2(self.conv1(self.bn1(x))))
        return self.bn3(self.conv2(residual)).add_(self.downsample(x))

    def fold_norms(self) -> None:
        self.conv1, self.bn2 = _folded(self.conv1, self.bn2)
        self.conv2, self.bn3 = _folded(self.conv2, self.bn3)
        if self.downsample:
            self.downsample = nn.Sequential(*_folded(*self.downsample))


class IResNetTrunk(nn.Module):
    """The stem and four stages, each of which halves the map. The caller runs them one by one."""

    def __init__(self, depths: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv_and_norm(3, widths[0], 3, 1)
        self.prelu = PReLU(widths[0])
        for stage, depth, inputs, outputs in zip(STAGES, depths, (widths[0], *widths), widths, strict=False):
            blocks = [Block(inputs, outputs, 2), *(Block(outputs, outputs, 1) for _ in range(depth - 1))]
            self.add_module(f"layer{stage}", nn.Sequential(*blocks))

    def stage(self, stage: int, x: Tensor, recompute: bool = False) -> Tensor:
        """Stage 1 takes the normalised image; the others take the stage before's map."""
        layers = self.get_submodule(f"layer{stage}")
        if stage == 1:
            layers = nn.Sequential(self.conv1, self.bn1, self.prelu, layers)
        return recomputed(layers, x) if recompute else layers(x)

    def kept_values(self, stage: int, image_size: int) -> int:
        """About how many numbers the stage keeps for the backward pass, per image."""
        blocks = list(self.get_submodule(f"layer{stage}").children())
        width = blocks[0].get_parameter("prelu.weight").numel()
        # Six maps a block. Its first block has three more before it halves them, and the stem another four.
        larger_maps = 7 if stage == 1 else 3
        return width * stage_side(image_size, stage) ** 2 * (6 * len(blocks) + 4 * larger_maps)

    def drop_stages_after(self, last: int) -> None:
        for stage in STAGES[last:]:
            delattr(self, f"layer{stage}")

    def fold_norms(self) -> None:
        """For inference: merge each batch norm into the convolution before it."""
        self.conv1, self.bn1 = _folded(self.conv1, self.bn1)
        for block in [module for module in self.modules() if isinstance(module, Block)]:
            block.fold_norms()


class IResNet(IResNetTrunk):
    def __init__(self, depths: Sequence[int], widths: Sequence[int], image_size: int, embedding_size: int):
        super().__init__(depths, widths)
        self.bn2 = nn.BatchNorm2d(widths[-1])
        self.fc = nn.Linear(widths[-1] * stage_side(image_size, STAGES[-1]) ** 2, embedding_size)
        self.features = nn.BatchNorm1d(embedding_size)
        self.features.weight.requires_grad_(False)

    def embed(self, x: Tensor) -> Tensor:
        """The last stage's map to (B, D) embeddings, not normalised, outside mixed precision."""
        x = self.bn2(x).flatten(1)
        with torch.autocast(x.device.type, enabled=False):
            return self.features(self.fc(x.to(self.fc.weight.dtype)))
