"""Training augmentation, seeded per sample."""

import os
import random

import numpy as np

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it contacts PyPI

import albumentations
import cv2


class Augmentation:
    """Mild changes of pose and light. No blur, noise or compression: those are the cues of an attack."""

    def __init__(self) -> None:
        self._transform = albumentations.Compose(
            [
                albumentations.HorizontalFlip(p=0.5),
                albumentations.Affine(
                    scale=(0.9, 1.1),
                    translate_percent=(-0.05, 0.05),
                    rotate=(-10, 10),
                    keep_ratio=True,
                    border_mode=cv2.BORDER_REFLECT_101,
                    p=0.5,
                ),
                albumentations.RandomBrightnessContrast(0.15, 0.15, p=0.5),
                albumentations.RGBShift((-10, 10), (-10, 10), (-10, 10), p=0.5),
            ]
        )

    def __call__(self, image: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        # `Compose(seed=...)` would give every step the same stream, and every worker the same draws.
        self._transform.set_random_state(generator, random.Random(int(generator.integers(1 << 62))))
        return self._transform(image=image)["image"]
