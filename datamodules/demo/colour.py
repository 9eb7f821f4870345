"""Colour arithmetic on float RGB pictures that run from 0 to 1."""

import numpy as np

LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def saturated(picture: np.ndarray, factor: float) -> np.ndarray:
    grey = (picture @ LUMA)[..., None]
    return grey + factor * (picture - grey)


def as_pixels(picture: np.ndarray) -> np.ndarray:
    return np.clip(255 * picture + 0.5, 0, 255).astype(np.uint8)
