"""Cutting a face out of a frame: the one crop for training, testing and inference."""

import cv2
import numpy as np

from datamodules.errors import DataError
from datamodules.faces.crop_settings import ALIGNED_SIZE, CropSettings
from datamodules.faces.face import Face
from datamodules.faces.images import resized

# ArcFace's five points on a 112x112 image, as (x, y).
TEMPLATE = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
ALIASING_SCALE = 1 / 3  # bilinear warping skips pixels below this


def crop_face(image: np.ndarray, face: Face, settings: CropSettings) -> np.ndarray:
    if settings.kind == "aligned":
        return aligned_crop(image, face.landmarks)
    return box_crop(image, face, settings.margin, settings.size)


def box_crop(image: np.ndarray, face: Face, margin: float, size: int) -> np.ndarray:
    """A square about the box. Past the frame's edge it is mirrored: black bars would mark tight cameras."""
    side = max(1, round(face.side * (1 + margin)))
    limits = np.array([image.shape[1], image.shape[0]])
    corner = np.clip(np.round(face.centre - side / 2).astype(int), 1 - side, limits - 1)
    (left, top), (right, bottom) = np.maximum(corner, 0), np.minimum(corner + side, limits)
    (pad_left, pad_top), (pad_right, pad_bottom) = (
        np.maximum(-corner, 0),
        np.maximum(corner + side - limits, 0),
    )
    inside = image[top:bottom, left:right]
    square = cv2.copyMakeBorder(inside, pad_top, pad_bottom, pad_left, pad_right, cv2.BORDER_REFLECT_101)
    return resized(square, size)


def aligned_crop(image: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Warp by the least-squares similarity from five (x, y) points to the template, with a black border."""
    matrix = similarity_to_template(landmarks)
    scale = float(np.hypot(*matrix[0, :2]))
    if scale < ALIASING_SCALE:
        step = min(int(1 / scale), *image.shape[:2])
        image = cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        matrix = similarity_to_template((landmarks + 0.5) / step - 0.5)
    return cv2.warpAffine(image, matrix, (ALIGNED_SIZE, ALIGNED_SIZE))


def similarity_to_template(landmarks: np.ndarray) -> np.ndarray:
    """The 2x3 matrix of `w = a z + b`, fitted with points as complex numbers."""
    source, target = landmarks @ [1, 1j], TEMPLATE @ [1, 1j]
    spread = source - source.mean()
    if not 0 < (energy := np.vdot(spread, spread).real) < np.inf:
        raise DataError("unusable landmarks: the five points coincide or are not finite")
    a = np.vdot(spread, target - target.mean()) / energy
    b = target.mean() - a * source.mean()
    return np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])
