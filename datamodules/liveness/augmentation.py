"""The default augmentation for anti-spoofing."""

from typing import Any

import cv2

_POSE = {
    "scale": (0.9, 1.1),
    "translate_percent": (-0.05, 0.05),
    "rotate": (-10, 10),
    "keep_ratio": True,
    "border_mode": cv2.BORDER_REFLECT_101,
}
_LIGHT = {"brightness_limit": 0.15, "contrast_limit": 0.15}
_TINT = {"r_shift_limit": 10, "g_shift_limit": 10, "b_shift_limit": 10}
# Each applies to half of the images. No blur, noise or compression: those are the cues of an attack.
MILD_CHANGES: list[dict[str, Any]] = [
    {"class_path": "HorizontalFlip"},
    {"class_path": "Affine", "init_args": _POSE},
    {"class_path": "RandomBrightnessContrast", "init_args": _LIGHT},
    {"class_path": "RGBShift", "init_args": _TINT},
]
