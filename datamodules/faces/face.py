"""Where a face is in a picture."""

from typing import NamedTuple

import numpy as np


class Face(NamedTuple):
    box: np.ndarray  # left, top, right, bottom
    landmarks: np.ndarray  # (5, 2): image-left eye, other eye, nose, image-left and other mouth corner
    confidence: float

    @property
    def centre(self) -> np.ndarray:
        return (self.box[:2] + self.box[2:]) / 2

    @property
    def side(self) -> float:
        return float((self.box[2:] - self.box[:2]).max())
