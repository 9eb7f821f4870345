"""A decoded frame, and which of a video's frames are taken."""

from typing import NamedTuple

import numpy as np


class Frame(NamedTuple):
    number: int  # counted from 0; 0 for a still
    image: np.ndarray  # (H, W, 3) uint8 RGB, as a viewer shows it


def evenly_spaced(total: int, count: int) -> list[int]:
    """The centres of `count` equal spans of `total` frames, or all of them if there are fewer."""
    count = min(count, total)
    return [(2 * span + 1) * total // (2 * count) for span in range(count)]
