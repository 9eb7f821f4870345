"""Training augmentation with albumentations, seeded per sample."""

import os
import random
import warnings
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from datamodules.errors import DataError

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it contacts PyPI

import albumentations
from albumentations.core.serialization import SERIALIZABLE_REGISTRY


class Augmentation:
    def __init__(self, transforms: Sequence[dict[str, Any]]) -> None:
        """Each of `transforms` has a `class_path`, and perhaps `init_args`."""
        self._transform = albumentations.Compose([_built(transform) for transform in transforms])

    def __call__(self, image: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        # `Compose(seed=...)` would give every step the same stream, and every worker the same draws.
        self._transform.set_random_state(generator, random.Random(int(generator.integers(1 << 62))))
        changed = self._transform(image=image)["image"]
        if (changed.shape, changed.dtype) != (image.shape, image.dtype):
            raise DataError(
                f"--data.transforms must keep images {image.dtype} of shape {image.shape}, and gave "
                f"{changed.dtype} {changed.shape}. The network normalises, and --data.image_size resizes."
            )
        return changed


class FrameEdge(albumentations.ImageOnlyTransform):
    """Mirrors a crop's borders, as cropping does past the frame's edge. Else that would mark near faces."""

    DEEPEST = 0.25  # of the side, so that the crop's middle half stays whole

    def get_params(self) -> dict[str, Any]:
        return {"depths": self.random_generator.uniform(-self.DEEPEST, self.DEEPEST, 4).clip(min=0)}

    def apply(self, img: np.ndarray, *_: Any, **params: Any) -> np.ndarray:
        side = len(img)
        top, bottom, left, right = (int(depth * side) for depth in params["depths"])
        inside = img[top : side - bottom, left : side - right]
        return cv2.copyMakeBorder(inside, top, bottom, left, right, cv2.BORDER_REFLECT_101)


def _built(transform: Any) -> Any:
    """Classes are looked up and never imported, since a checkpoint holds their names."""
    if not isinstance(transform, dict) or transform.keys() - {"init_args"} != {"class_path"}:
        raise DataError(f"Each of --data.transforms needs a class_path, and may have init_args: {transform}.")
    path, arguments = str(transform["class_path"]), dict(transform.get("init_args") or {})
    name = path.rpartition(".")[2] if path.startswith("albumentations.") else path
    if name not in SERIALIZABLE_REGISTRY:
        raise DataError(f"albumentations has no {path}. For a transform of your own, add --plugin FILE.py.")
    if "transforms" in arguments:  # as of OneOf
        arguments["transforms"] = [_built(inner) for inner in arguments["transforms"]]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Argument.* not valid")  # it would ignore a misspelt one
            return SERIALIZABLE_REGISTRY[name](**arguments)
    except (TypeError, ValueError, UserWarning) as error:
        raise DataError(f"The transform {path} cannot be built: {' '.join(str(error).split())}") from error
