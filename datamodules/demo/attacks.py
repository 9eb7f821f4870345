"""Simulated presentation attacks: what a camera would be shown, for any (H, W, 3) uint8 RGB portrait.

The medium fills the frame, so no border gives it away. Lengths follow the image's size, and each call draws
another printer or screen.
"""

import cv2
import numpy as np

from datamodules.demo.colour import as_pixels, saturated

INK_ANGLES = np.radians([15, 75, 0])  # of the cyan, magenta and yellow halftone screens
BAND_HALF_SIZE = (1.05, 0.36)  # in distances between the eyes


def print_attack(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Ink on paper: lost detail, a narrow gamut, halftone dots, weak blacks and a warm white."""
    side = min(image.shape[:2])
    picture = cv2.GaussianBlur(image.astype(np.float32) / 255, (0, 0), side * rng.uniform(0.002, 0.005))
    picture = saturated(picture, rng.uniform(0.65, 0.9))
    x, y = _coordinates(image)
    frequency, skew = 2 * np.pi * rng.uniform(30, 44), rng.uniform(0, np.pi)
    screens = []
    for angle in INK_ANGLES + skew:
        cos, sin = float(frequency * np.cos(angle)), float(frequency * np.sin(angle))
        screens.append(np.cos(cos * x + sin * y) + np.cos(cos * y - sin * x))
    mid_tones = 4 * picture * (1 - picture)  # bare paper and solid ink show no dots
    picture += rng.uniform(0.035, 0.06) * mid_tones * np.dstack(screens)
    black, paper = rng.uniform(0.06, 0.14), rng.uniform(0.9, 0.98) * np.array([1, 0.99, rng.uniform(0.9, 1)])
    return as_pixels(black + (paper - black) * picture)


def replay_attack(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A screen: a steeper tone curve, a cool white, curved moiré fringes and a reflection in the glass."""
    picture = saturated((image.astype(np.float32) / 255) ** rng.uniform(1, 1.25), rng.uniform(1, 1.2))
    picture *= rng.uniform(1, 1.12) * np.array([rng.uniform(0.9, 1), 1, rng.uniform(1, 1.12)])
    x, y = _coordinates(image)
    angle, bend = rng.uniform(0, np.pi), rng.uniform(-0.4, 0.4)
    across = np.cos(angle) * x + np.sin(angle) * y + bend * (x**2 + y**2)
    subpixel_phases = rng.uniform(0, 2 * np.pi) + rng.uniform(0.4, 1.2) * np.arange(3)
    fringes = np.sin(2 * np.pi * rng.uniform(16, 28) * across[..., None] + subpixel_phases)
    picture *= 1 + rng.uniform(0.07, 0.13) * fringes
    glare_x, glare_y = rng.uniform(-0.4, 0.4, 2)
    glare = rng.uniform(0.05, 0.2) * np.exp(-((x - glare_x) ** 2 + (y - glare_y) ** 2) / 0.06)
    return as_pixels(picture + glare[..., None] * (1 - picture))


def eye_band_attack(image: np.ndarray, eyes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A printed strip over the eyes of a live face. `eyes` is (2, 2): x, y of each eye.

    The strip is a print of the very pixels under it, so that only the medium tells it from the face.
    """
    between = eyes[1] - eyes[0]
    along, down = np.array([between, (-between[1], between[0])]) * np.reshape(BAND_HALF_SIZE, (2, 1))
    corners = eyes.mean(0) + np.array([-along - down, along - down, along + down, down - along])
    band = cv2.fillConvexPoly(np.zeros(image.shape[:2], np.uint8), corners.round().astype(np.int32), [1])
    return np.where(band[..., None], print_attack(image, rng), image)


def presented(kind: str, image: np.ndarray, eyes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The portrait as it is for "live", else as a "print", "replay" or "partial" attack."""
    if kind == "live":
        return image
    if kind == "partial":
        return eye_band_attack(image, eyes, rng)
    return {"print": print_attack, "replay": replay_attack}[kind](image, rng)


def _coordinates(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """x (1, W) and y (H, 1) from the centre, in units of the shorter side."""
    height, width = image.shape[:2]
    x, y = ((np.arange(n, dtype=np.float32) - n / 2) / min(height, width) for n in (width, height))
    return x[None], y[:, None]
