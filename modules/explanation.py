"""What a model gives `explain` to draw."""

from typing import NamedTuple

import numpy as np


class Panel(NamedTuple):
    title: str
    image: np.ndarray  # (H, W, 3) uint8 RGB
    heat: np.ndarray | None = None  # from 0 to 1, on any grid that covers the image


class Sheet(NamedTuple):
    rows: list[list[Panel]]
    caption: str
