"""PReLU from vectorised operations. PyTorch's CPU kernel branches on each element of a channels-last map."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable


class _Branchless(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, slope: Tensor) -> Tensor:
        ctx.save_for_backward(x, slope)
        return x.relu().addcmul_(x.clamp_max(0), slope)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor, Tensor]:
        x, slope = ctx.saved_tensors
        d_positive = torch.ops.aten.threshold_backward(d_output, x, 0)
        d_negative = d_output - d_positive
        return d_positive.addcmul_(d_negative, slope), d_negative.mul_(x).sum((0, 2, 3))[:, None, None]


class PReLU(nn.PReLU):
    def forward(self, x: Tensor) -> Tensor:
        if x.device.type != "cpu" or torch.compiler.is_compiling() or torch.onnx.is_in_onnx_export():
            return super().forward(x)
        return _Branchless.apply(x, self.weight.to(x.dtype)[:, None, None])
