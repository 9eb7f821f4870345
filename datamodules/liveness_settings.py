"""How `prepare` samples and crops anti-spoofing data, unless it is told otherwise."""

from typing import NamedTuple

DEFAULT_FRAMES, DEFAULT_MARGIN, DEFAULT_SIZE = 8, 0.2, 224


class Setting(NamedTuple):
    default: float
    lowest: float
    highest: float
    meaning: str


LIVENESS_SETTINGS = {
    "frames": Setting(DEFAULT_FRAMES, 1, 256, "evenly spaced frames per video"),
    "margin": Setting(DEFAULT_MARGIN, 0, 3, "the crop's side is 1 + MARGIN times the face's"),
    "size": Setting(DEFAULT_SIZE, 32, 1024, "the crop's side in pixels"),
}
