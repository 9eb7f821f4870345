"""LDC and the operators that LDCformer's Table 3 compares it with. Each keeps the width and the grid."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

OperatorName = Literal[
    "ldc", "ldc_descriptor", "vanilla", "cdc", "c_cdc", "c_cdc_hv", "c_cdc_dg", "lbc", "sobel"
]
ALL_TAPS = ((1, 1, 1), (1, 1, 1), (1, 1, 1))
EDGE_TAPS = ((0, 1, 0), (1, 1, 1), (0, 1, 0))
CORNER_TAPS = ((1, 0, 1), (0, 1, 0), (1, 0, 1))
CDC_THETA = 0.7
LDC_THETA = 0.5
LBC_DENSITY = 0.5


class LinearOperator(nn.Module):
    """An operator that is one convolution with a kernel derived from its parameters."""

    def __init__(self, width: int, bias: bool = True) -> None:
        super().__init__()
        self.conv = nn.Conv2d(width, width, 3, padding=1, bias=bias)

    def kernel(self) -> Tensor:
        return self.conv.weight

    def forward(self, grid: Tensor) -> Tensor:
        return functional.conv2d(grid, self.kernel(), self.conv.bias, padding=1)

    @torch.no_grad()
    def folded(self) -> nn.Conv2d:
        """The same function as a plain convolution. This operator must not be used afterwards."""
        self.conv.weight.copy_(self.kernel())
        return self.conv


class LearnableDescriptiveConv(LinearOperator):
    """LDC as released: the centre tap becomes w(0) (1 - theta a S), where S is the sum of the taps."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.descriptor = nn.Parameter(torch.ones(width, width))
        self.theta = nn.Parameter(torch.tensor(LDC_THETA))

    def kernel(self) -> Tensor:
        weight = self.conv.weight
        change = self.theta * self.descriptor * weight.sum(dim=(2, 3)) * weight[:, :, 1, 1]
        return weight - _at_centre(change)


class DescriptorConv(LinearOperator):
    """LDC as printed: w * ((1 - epsilon) + epsilon m), with a learnable 3x3 descriptor m."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.descriptor = nn.Parameter(torch.ones(3, 3))

    def kernel(self) -> Tensor:
        return self.conv.weight * (1 - LDC_THETA + LDC_THETA * self.descriptor)


class CentralDifferenceConv(LinearOperator):
    """CDC on the given taps: the centre tap loses theta times their sum."""

    taps: Tensor

    def __init__(self, width: int, taps: tuple[tuple[int, ...], ...] = ALL_TAPS) -> None:
        super().__init__(width, bias=False)
        self.register_buffer("taps", torch.tensor(taps, dtype=torch.float32), persistent=False)

    def kernel(self) -> Tensor:
        weight = self.conv.weight * self.taps
        return weight - _at_centre(CDC_THETA * weight.sum(dim=(2, 3)))


class DualCrossConv(CentralDifferenceConv):
    """C-CDC: the mean of an edge-tap and a corner-tap CDC, each with its own weights."""

    def __init__(self, width: int) -> None:
        super().__init__(width, EDGE_TAPS)
        self.corners = CentralDifferenceConv(width, CORNER_TAPS)

    def kernel(self) -> Tensor:
        return (super().kernel() + self.corners.kernel()) / 2


class LocalBinaryConv(nn.Module):
    """LBC: a frozen sparse bank of -1, 0 and 1, then ReLU and a learnable 1x1 convolution."""

    bank: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        shape = (width, width, 3, 3)
        self.register_buffer("bank", torch.randn(shape).sign() * (torch.rand(shape) < LBC_DENSITY))
        self.mix = nn.Conv2d(width, width, 1)
        # Each response sums thousands of taps; unscaled, it would drown the pretrained tokens.
        with torch.no_grad():
            self.mix.weight /= (9 * width * LBC_DENSITY) ** 0.5

    def forward(self, grid: Tensor) -> Tensor:
        return self.mix(functional.conv2d(grid, self.bank, padding=1).relu())


class SobelConv(nn.Module):
    """ReLU(BN(conv3x3(x) + BN(conv1x1(gradient magnitude))))."""

    filters: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        across = torch.outer(torch.tensor([1.0, 2, 1]), torch.tensor([-1.0, 0, 1]))
        filters = torch.stack([across, across.T]).repeat(width, 1, 1)[:, None]
        self.register_buffer("filters", filters, persistent=False)
        self.conv = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.edges = nn.Sequential(nn.Conv2d(width, width, 1, bias=False), nn.BatchNorm2d(width))
        self.norm = nn.BatchNorm2d(width)

    def forward(self, grid: Tensor) -> Tensor:
        slopes = functional.conv2d(grid, self.filters, padding=1, groups=grid.shape[1])
        magnitude = (slopes.float().unflatten(1, (-1, 2)).square().sum(dim=2) + 1e-8).sqrt()
        return self.norm(self.conv(grid) + self.edges(magnitude)).relu()


OPERATORS: dict[str, Callable[[int], nn.Module]] = {
    "ldc": LearnableDescriptiveConv,
    "ldc_descriptor": DescriptorConv,
    "vanilla": LinearOperator,
    "cdc": CentralDifferenceConv,
    "c_cdc": DualCrossConv,
    "c_cdc_hv": partial(CentralDifferenceConv, taps=EDGE_TAPS),
    "c_cdc_dg": partial(CentralDifferenceConv, taps=CORNER_TAPS),
    "lbc": LocalBinaryConv,
    "sobel": SobelConv,
}


def unfolded(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A folded network's state, for the same network with `vanilla` operators."""
    renamed = {re.sub(r"(?<=\.operator\.)(?=weight$|bias$)", "conv.", name): x for name, x in state.items()}
    for name, kernel in state.items():
        if name.endswith(".operator.weight"):  # the central difference operators have no bias
            renamed.setdefault(name.removesuffix("weight") + "conv.bias", torch.zeros(len(kernel)))
    return renamed


def _at_centre(values: Tensor) -> Tensor:
    return functional.pad(values[:, :, None, None], (1, 1, 1, 1))
