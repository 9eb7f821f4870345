"""L_dual (Eq. 3) and L_sc (Eq. 5) of LDCformer: one distance, on original and on mixed images."""

import torch
from torch import Tensor

# The released code keeps maps on a 0-255 scale, which the paper's weights of 0.004 appear to assume.
MAP_SCALE = 255


def attention_loss(estimated: Tensor, target: Tensor) -> Tensor:
    """The batch mean of the live map's L2 error plus the spoof map's. Both are (B, 2, h, w), from 0 to 1."""
    errors = torch.linalg.vector_norm(estimated - target, dim=(2, 3))
    return MAP_SCALE * errors.sum(dim=1).mean()
