"""The eight ways in which a picture can be stored turned or mirrored."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np


class Orientation(NamedTuple):
    """What brings the stored pixels upright, in this order."""

    transpose: bool = False
    reverse_columns: bool = False
    reverse_rows: bool = False

    def applied_to(self, image: np.ndarray) -> np.ndarray:
        if self.transpose:
            image = cv2.transpose(image)
        if self.reverse_columns:
            image = cv2.flip(image, 1)
        if self.reverse_rows:
            image = cv2.flip(image, 0)
        return image


AS_STORED = Orientation()
BY_EXIF_TAG = {
    2: Orientation(reverse_columns=True),
    3: Orientation(reverse_columns=True, reverse_rows=True),
    4: Orientation(reverse_rows=True),
    5: Orientation(transpose=True),
    6: Orientation(transpose=True, reverse_columns=True),
    7: Orientation(transpose=True, reverse_columns=True, reverse_rows=True),
    8: Orientation(transpose=True, reverse_rows=True),
}
QUARTER_TURNS = (AS_STORED, BY_EXIF_TAG[8], BY_EXIF_TAG[3], BY_EXIF_TAG[6])  # counter-clockwise


def of_display_matrix(matrix: Sequence[int]) -> Orientation:
    """The nearest to a video's 3x3 matrix, which shows the pixel (x, y) at (a x + c y, b x + d y)."""
    a, b, _, c, d, *_ = matrix
    if abs(b) + abs(c) > abs(a) + abs(d):
        return Orientation(transpose=True, reverse_columns=c < 0, reverse_rows=b < 0)
    return Orientation(reverse_columns=a < 0, reverse_rows=d < 0)
