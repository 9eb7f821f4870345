"""The typed batches: all that `modules` knows of `datamodules`.

Images are uint8 RGB of shape (B, H, W, 3). Networks normalise them on the device.
"""

from typing import NamedTuple

from torch import Tensor

NOISE_SIDE = 64


class LivenessBatch(NamedTuple):
    """Same-domain (live, attack) pairs: rows 2k and 2k + 1 are partners, the live one first."""

    images: Tensor
    family: Tensor  # (B,) int64: 0 is live, 1.. are the attack families
    noise: Tensor  # (B, NOISE_SIDE, NOISE_SIDE) uniform in [0, 1), seeded per sample; picks the cells to mix


class IdentityBatch(NamedTuple):
    images: Tensor
    identity: Tensor  # (B,) int64
    group: Tensor  # (B,) int64


class EvaluationBatch(NamedTuple):
    images: Tensor
    position: Tensor  # (B,) int64: each image's place in its evaluation set
