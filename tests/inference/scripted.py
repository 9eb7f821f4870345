"""Models whose answers a picture spells out: a blue cast is an attack, and the skin's tone is the person."""

import cv2
import numpy as np

from datamodules.demo.faces import draw_face
from datamodules.demo.writing import write_video
from lightning_app.inference.runtimes import Runtime
from tests.released.stored import RELEASED

MODELS = RELEASED / "models"
ANN, BO = draw_face(0), draw_face(3)
WALL = np.full_like(ANN, 128)


def printed(face):
    return np.ascontiguousarray(face[:, :, ::-1] // 2 + face // 4 + np.uint8([0, 0, 60]))


def blurred(face):
    return cv2.GaussianBlur(face, (0, 0), 4)


def beside(face, other=WALL):
    return np.hstack([face, other])


def clip(folder, frames):
    path = folder / f"{len(list(folder.glob('*.mp4')))}.mp4"
    write_video(path, frames, "h264")
    return path


def script_networks(monkeypatch):
    """For every model that is loaded from now on."""

    def load(self, model, *_, **__):
        self.name, self.precision = "scripted", "32"
        self._network = _liveness if model.about.task == "liveness" else _identity

    monkeypatch.setattr(Runtime, "__init__", load)


def _skin(images):
    return images[:, 14:22, 10:22].mean((1, 2))


def _liveness(images):
    red, _, blue = _skin(images).T
    return (red - blue - 15) / 5


def _identity(images):
    return np.eye(2)[(_skin(images)[:, 1] > 105).astype(int)]
