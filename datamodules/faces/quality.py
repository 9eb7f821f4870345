"""Whether a capture can be judged at all. docs/decisions.md gives the limits and the shares that they refuse.

No measure reads the skin's brightness. Darkness goes by the brightest spot, such as the white of an eye,
and contrast and sharpness are ratios that stay the same when a face is made darker or lighter.
"""

from typing import NamedTuple

import cv2
import numpy as np

from datamodules.faces.crop_settings import CropSettings
from datamodules.faces.face import Face
from datamodules.faces.scenes import Scene

TOO_SMALL, TOO_DARK, WASHED_OUT = "too small", "too dark", "washed out"
BLURRED, TURNED_AWAY = "blurred", "turned away"

SMALLEST_FACE = 48  # pixels
LEAST_HIGHLIGHT = 40  # of 255
HIGHEST_SHADOW = 0.57  # the darkest spot, as a share of the brightest
WHITE, MOST_WHITE = 245, 0.5  # a level, and the share of the face that may reach it
LEAST_DETAIL, LEAST_DETAIL_ALONG = 0.23, 1.3
SIDE_VIEW = 0.4  # a breadth below which a face may not match its own front view

SIDE, RIM = 64, 6  # of the thumbnail that is measured
BLURS = [cv2.getGaussianKernel(round(8 * sigma + 1) | 1, sigma) for sigma in (0.7, 1.4, 2.8, 5.6)]
SPOT = 8  # how many of its pixels make a spot
BLANK_RANGE = 5  # levels between the darkest and the brightest spot of a picture of nothing
FACE_ASPECT = 0.8  # a detector's box, width over height


class Look(NamedTuple):
    """What one frame shows."""

    people: int
    retake: str = ""  # why it is too poor to judge


def retake_reason(scene: Scene, face: Face) -> str:
    """Empty for a face that can be judged."""
    if face.side < SMALLEST_FACE:
        return TOO_SMALL
    left, top, right, bottom = (max(0, round(edge)) for edge in face.box.tolist())
    if reason := _picture_fault(scene.image[top:bottom, left:right]):
        return reason
    return TURNED_AWAY if _breadth(face) < scene.detector.profile_breadth else ""


def is_side_view(face: Face) -> bool:
    return _breadth(face) < SIDE_VIEW


def crop_shows_quality(settings: CropSettings) -> bool:
    """Whether such crops keep enough of a face's pixels for `crop_retake_reason`."""
    return settings.kind == "box" and settings.size / (1 + settings.margin) >= SMALLEST_FACE


def crop_retake_reason(crop: np.ndarray, margin: float) -> str:
    """What a box crop can tell without its frame: exposure and blur."""
    height = len(crop) / (1 + margin)
    top, left = (round((len(crop) - extent) / 2) for extent in (height, FACE_ASPECT * height))
    return _picture_fault(crop[top : len(crop) - top, left : len(crop) - left])


def faceless_reason(image: np.ndarray) -> str:
    """The exposure that may have hidden a face from the detector. Empty for a blank or ordinary picture."""
    thumbnail = _thumbnail(image)
    grey = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY)
    shadow, highlight = _extremes(grey)
    if highlight - shadow <= BLANK_RANGE:
        return ""
    if _is_dark(thumbnail):
        return TOO_DARK
    return WASHED_OUT if shadow > HIGHEST_SHADOW * 255 or _is_white(grey) else ""


def _picture_fault(face: np.ndarray) -> str:
    if not face.size:
        return TOO_SMALL
    thumbnail = _thumbnail(face)
    if _is_dark(thumbnail):
        return TOO_DARK
    grey = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY)
    shadow, highlight = _extremes(grey)
    if shadow > HIGHEST_SHADOW * highlight or _is_white(grey):
        return WASHED_OUT
    return BLURRED if _is_blurred(grey.astype(np.float32)) else ""


def _thumbnail(image: np.ndarray) -> np.ndarray:
    """Sampling to twice the size and halving costs the same for a picture of any size."""
    return cv2.resize(cv2.resize(image, (2 * SIDE, 2 * SIDE)), (SIDE, SIDE))


def _extremes(grey: np.ndarray) -> tuple[int, int]:
    """The levels of the darkest and the brightest spot."""
    levels = np.sort(grey, axis=None, kind="stable")
    return int(levels[SPOT]), int(levels[-SPOT])


def _is_dark(thumbnail: np.ndarray) -> bool:
    """By the brightest channel, so that a coloured lamp is not taken for darkness."""
    dark = cv2.inRange(thumbnail, (0, 0, 0), (LEAST_HIGHLIGHT - 1,) * 3)
    return dark.size - cv2.countNonZero(dark) < SPOT


def _is_white(grey: np.ndarray) -> bool:
    inside = _inside(grey)
    return int(np.count_nonzero(inside >= WHITE)) > MOST_WHITE * inside.size


def _is_blurred(grey: np.ndarray) -> bool:
    """Fine detail against coarse: overall for poor focus, and along each axis for a moving camera."""
    finest, fine, coarse, coarsest = (_inside(cv2.sepFilter2D(grey, -1, blur, blur)) for blur in BLURS)
    if cv2.norm(finest, fine) < LEAST_DETAIL * cv2.norm(coarse, coarsest):
        return True
    return min(_curvatures(finest)) < LEAST_DETAIL_ALONG * sum(_curvatures(coarse)) / 2


def _curvatures(grey: np.ndarray) -> tuple[float, float]:
    """The size of the second differences, down and across."""
    down, across = grey[1:] - grey[:-1], grey[:, 1:] - grey[:, :-1]
    return cv2.norm(down[1:], down[:-1]), cv2.norm(across[:, 1:], across[:, :-1])


def _inside(thumbnail: np.ndarray) -> np.ndarray:
    return thumbnail[RIM:-RIM, RIM:-RIM]


def _breadth(face: Face) -> float:
    """The eyes' distance plus the mouth's width, over the box's height. It falls as a head turns aside."""
    eye, other_eye, _, corner, other_corner = face.landmarks
    across, down = other_eye - eye + other_corner - corner, corner + other_corner - eye - other_eye
    area = across[0] * down[1] - across[1] * down[0]
    return float(area / max(np.hypot(*down) * face.side, 1))
