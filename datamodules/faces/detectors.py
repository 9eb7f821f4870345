"""MTCNN and YuNet behind one interface."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import ClassVar

import cv2
import numpy as np

from datamodules.errors import DataError
from datamodules.faces.crop_settings import DetectorName
from datamodules.faces.crops import box_crop
from datamodules.faces.face import Face
from datamodules.faces.orientation import QUARTER_TURNS

YUNET_VARIABLE = "LIVEFAIR_YUNET"
YUNET_REPOSITORY = "opencv/face_detection_yunet"
YUNET_FILE = "face_detection_yunet_2023mar.onnx"
YUNET_SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"
SHARP_FACE_PIXELS = 40  # below this, boxes and landmarks are too rough, and a larger copy is searched
SMALLEST_IMAGE_SIDE = 24
CLOSE_UP_SIDE = 128


class Detector(ABC):
    """Searches a small copy first: cost grows with area, and most faces are large."""

    search_sides: ClassVar[tuple[int, ...]] = (320, 800, 2000)
    least_confidence: ClassVar[float] = 0  # `_detect` may also return weaker candidates
    sure_confidence: ClassVar[float]  # clutter stays below it
    clear_confidence: ClassVar[float]  # nearly all upright faces reach it, and some turned ones
    upright_confidence: ClassVar[float]  # turned faces stay below it
    profile_breadth: ClassVar[float]  # three-quarter views stay above it; see quality.py

    def detect(self, image: np.ndarray) -> list[Face]:
        """The faces in an RGB image as it stands, largest first, in its own pixels."""
        return self.confident(self.candidates(image))

    def candidates(self, image: np.ndarray, sides: Sequence[int] = ()) -> list[Face]:
        """The same with the weaker candidates. `sides` replaces `search_sides`."""
        height, width = image.shape[:2]
        faces: list[Face] = []
        for side in sides or self.search_sides:
            small = _shrunk(image, side)
            found = self._detect(small) if min(small.shape[:2]) >= SMALLEST_IMAGE_SIDE else []
            if confident := self.confident(found):
                scale = np.array([width / small.shape[1], height / small.shape[0]])
                faces = [Face(f.box * np.tile(scale, 2), f.landmarks * scale, f.confidence) for f in found]
                if max(face.side for face in confident) >= SHARP_FACE_PIXELS:
                    break
            if small is image:
                break
        return sorted(faces, key=lambda face: -face.side)

    def confident(self, faces: list[Face]) -> list[Face]:
        return [face for face in faces if face.confidence >= self.least_confidence]

    def is_sure(self, image: np.ndarray, face: Face) -> bool:
        """Whether a candidate is a face, if need be by a close-up that is turned to level its eyes."""
        if face.confidence >= self.sure_confidence:
            return True
        across, down = face.landmarks[1] - face.landmarks[0]
        tilt, middle = np.degrees(np.arctan2(down, across)), CLOSE_UP_SIDE / 2
        matrix = cv2.getRotationMatrix2D(tuple(face.centre), tilt, middle / max(face.side, 1))
        matrix[:, 2] += middle - face.centre
        return any(
            seen.confidence >= self.sure_confidence and np.abs(seen.centre - middle).max() < middle / 4
            for seen in self._detect(cv2.warpAffine(image, matrix, (CLOSE_UP_SIDE, CLOSE_UP_SIDE)))
        )

    @abstractmethod
    def confidence_by_turn(self, image: np.ndarray, face: Face) -> list[float]:
        """How much a face looks like one after 0 to 3 quarter turns. It costs a fraction of a search."""

    @abstractmethod
    def _detect(self, image: np.ndarray) -> list[Face]: ...


class Mtcnn(Detector):
    sure_confidence, clear_confidence, upright_confidence = 0.95, 0.98, 0.9999
    profile_breadth = 0.28

    def __init__(self) -> None:
        from datamodules.faces.mtcnn import Cascade  # YuNet's users need not wait for ONNX's imports

        self._cascade = Cascade()

    def confidence_by_turn(self, image: np.ndarray, face: Face) -> list[float]:
        thumbnails = np.stack(_turned_thumbnails(image, face, margin=0, size=48))
        return self._cascade.last_stage(thumbnails.transpose(0, 3, 1, 2))[0].ravel().tolist()

    def _detect(self, image: np.ndarray) -> list[Face]:
        return self._cascade.faces(image)


class YuNet(Detector):
    least_confidence, sure_confidence = 0.6, 0.7
    clear_confidence, upright_confidence = 0.86, 0.915
    profile_breadth = 0.16

    def __init__(self, weights: Path | None = None) -> None:
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        path = yunet_weights(weights)
        self._network = cv2.FaceDetectorYN.create(str(path), "", (320, 320), score_threshold=0.4)

    def confidence_by_turn(self, image: np.ndarray, face: Face) -> list[float]:
        size, best = 48, [0.0] * 4
        tiles = _turned_thumbnails(image, face, margin=0.15, size=size)
        for seen in self._detect(np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])):
            column, row = map(int, seen.centre > size)
            turns = 2 * row + column
            best[turns] = max(best[turns], seen.confidence)
        return best

    def _detect(self, image: np.ndarray) -> list[Face]:
        self._network.setInputSize((image.shape[1], image.shape[0]))
        _, rows = self._network.detect(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
        return [
            Face(np.concatenate([row[:2], row[:2] + row[2:4]]), row[4:14].reshape(5, 2), float(row[14]))
            for row in ([] if rows is None else rows.astype(float))
        ]


DETECTORS: dict[str, type[Detector]] = {"mtcnn": Mtcnn, "yunet": YuNet}


@cache
def shared_detector(name: DetectorName, *weights: Path) -> Detector:
    """This process's detector. It is not for use from several threads at once."""
    return DETECTORS[name](*weights)


def yunet_weights(shipped: Path | None = None) -> Path:
    """An exported model's copy, the file that LIVEFAIR_YUNET names, or else a download; all checksummed."""
    if given := shipped or os.environ.get(YUNET_VARIABLE):
        path = Path(given)
    else:
        from huggingface_hub import hf_hub_download

        try:
            path = Path(hf_hub_download(YUNET_REPOSITORY, YUNET_FILE))
        except Exception as error:  # the hub raises its own errors and its HTTP client's
            raise DataError(
                f"YuNet's weights could not be downloaded. Get {YUNET_FILE} from "
                f"huggingface.co/{YUNET_REPOSITORY} and set {YUNET_VARIABLE} to its path."
            ) from error
    if hashlib.sha256(path.read_bytes()).hexdigest() != YUNET_SHA256:
        raise DataError(f"{path} is not {YUNET_FILE}: its SHA-256 differs. Download it again.")
    return path


def _turned_thumbnails(image: np.ndarray, face: Face, margin: float, size: int) -> list[np.ndarray]:
    thumbnail = box_crop(image, face, margin, size)
    return [turn.applied_to(thumbnail) for turn in QUARTER_TURNS]


def _shrunk(image: np.ndarray, longest_side: int) -> np.ndarray:
    scale = longest_side / max(image.shape[:2])
    if scale >= 1:
        return image
    width, height = (max(1, round(side * scale)) for side in (image.shape[1], image.shape[0]))
    if scale < 0.5:  # sampling to twice the size and halving is far cheaper than averaging every pixel
        image = cv2.resize(image, (2 * width, 2 * height))
    return cv2.resize(image, (width, height))
