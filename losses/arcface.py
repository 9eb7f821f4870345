"""ArcFace (Deng et al., 2019): a margin added to the angle between an embedding and its class centre."""

import math

import torch
from torch import Tensor

from losses.margin_softmax import margin_softmax

SMALLEST_SQUARED_SINE = 1e-6  # the root's slope is infinite at 0


def arcface_loss(
    embeddings: Tensor, centres: Tensor, identity: Tensor, scale: float, margin: float
) -> Tensor:
    def add_angle(cosine: Tensor) -> Tensor:
        sine = (1 - cosine.square()).clamp_min(SMALLEST_SQUARED_SINE).sqrt()
        turned = cosine * math.cos(margin) - sine * math.sin(margin)
        # Past theta + m = pi, cos(theta + m) rises again. A shifted cos(theta) carries on from -1 instead.
        return torch.where(cosine > -math.cos(margin), turned, cosine + math.cos(margin) - 1)

    return margin_softmax(embeddings, centres, identity, scale, add_angle)
