"""Simulated cameras. Each is one domain, and films live faces and attacks alike."""

from dataclasses import dataclass

import cv2
import numpy as np

from datamodules.demo.colour import as_pixels, saturated

SHAKE = 0.015  # of the image's side


@dataclass(frozen=True)
class Camera:
    white_balance: tuple[float, float, float]
    gamma: float
    saturation: float
    blur: float  # the lens's sigma, as a share of the image's side
    noise: float  # the sensor's standard deviation, as a share of full scale

    def photograph(self, scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One (H, W, 3) uint8 RGB picture of a scene of the same shape."""
        return self.film(scene, 1, rng)[0]

    def film(self, scene: np.ndarray, frames: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Hand-held frames. The clip has one exposure; each frame has its own shake and noise."""
        side = min(scene.shape[:2])
        picture = cv2.GaussianBlur(scene.astype(np.float32) / 255, (0, 0), self.blur * side)
        gains = rng.uniform(0.9, 1.1) * rng.uniform(0.97, 1.03, 3) * self.white_balance
        picture = saturated((picture * gains.astype(np.float32)) ** self.gamma, self.saturation)
        reach = round(SHAKE * side)
        padded = cv2.copyMakeBorder(picture, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
        height, width = scene.shape[:2]
        return [
            as_pixels(
                padded[y : y + height, x : x + width] + self.noise * rng.standard_normal(scene.shape, "f")
            )
            for x, y in rng.integers(0, 2 * reach + 1, (frames, 2))
        ]


WARM_WEBCAM = Camera((1.06, 1, 0.9), gamma=1, saturation=0.9, blur=0.004, noise=0.012)
COOL_LAPTOP = Camera((0.93, 1, 1.07), gamma=0.9, saturation=0.85, blur=0.003, noise=0.02)
VIVID_CAMCORDER = Camera((1, 1, 1), gamma=1.15, saturation=1.15, blur=0.002, noise=0.006)
GREENISH_PHONE = Camera((0.97, 1.04, 0.95), gamma=1.05, saturation=1, blur=0.0025, noise=0.015)
CAMERAS = (WARM_WEBCAM, COOL_LAPTOP, VIVID_CAMCORDER, GREENISH_PHONE)
