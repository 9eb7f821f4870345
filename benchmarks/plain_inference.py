"""The inference that a user would write: OpenCV, the detector at full size, and the eager network in fp32.

python -m benchmarks.plain_inference MODEL FILE...
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from datamodules.faces.crops import crop_face
from datamodules.faces.detectors import shared_detector
from datamodules.faces.face import Face
from lightning_app.inference.model_folder import open_model
from lightning_app.inference.scoring import as_scores

MODULE_FILE = "module.pt"


def eager_network(folder: Path) -> Callable[[np.ndarray], np.ndarray]:
    """The unexported network as a function of uint8 faces, on the GPU if there is one."""
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = torch.load(folder / MODULE_FILE, weights_only=False).to(device)  # written by `exports`
    outputs = torch.inference_mode()(getattr(network, "embed", network))
    return lambda faces: outputs(torch.tensor(faces, device=device)).cpu().numpy()


def plain_mtcnn() -> Callable[[np.ndarray], list[Face]]:
    """facenet-pytorch's, as it comes, for the largest face."""
    import torch
    from facenet_pytorch import MTCNN

    detector = MTCNN(device="cuda" if torch.cuda.is_available() else "cpu").eval()

    def detect(image: np.ndarray) -> list[Face]:
        boxes, _, points = detector.detect(image, landmarks=True)
        return [] if boxes is None else [Face(boxes[0].astype(float), points[0].astype(float), 1)]

    return detect


def _plain_yunet(image: np.ndarray) -> list[Face]:
    detector = shared_detector("yunet")
    return detector.confident(detector.candidates(image, [max(image.shape)]))


class PlainModel:
    def __init__(self, folder: Path) -> None:
        self.crop, self.network = open_model(folder).about.crop, eager_network(folder)
        self.detect = plain_mtcnn() if self.crop.detector == "mtcnn" else _plain_yunet

    def scores(self, source: Path) -> list[np.ndarray]:
        """The live probability or the embedding of each frame that has a face."""
        scores = []
        for frame in _decoded(source):
            image = cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
            if faces := self.detect(image):
                scores.append(as_scores(self.network(crop_face(image, faces[0], self.crop)[None]))[0])
        return scores

    def decide(self, photos: list[Path]) -> float:
        """One photo's live probability, or two photos' cosine."""
        outputs = [self.scores(photo)[0] for photo in photos]
        return float(outputs[0] if len(outputs) == 1 else outputs[0] @ outputs[1])


def _decoded(source: Path) -> Iterator[Any]:
    if source.suffix == ".mp4":
        video = cv2.VideoCapture(str(source))
        while (image := video.read()[1]) is not None:
            yield image
    else:
        yield from (
            cv2.imread(str(path)) for path in (sorted(source.iterdir()) if source.is_dir() else [source])
        )


if __name__ == "__main__":
    model, *files = map(Path, sys.argv[1:])
    print(PlainModel(model).decide(files))
