"""Streaming inputs through the detector, the crop and the network."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from datamodules.errors import DataError
from datamodules.faces.crops import crop_face
from datamodules.faces.detectors import shared_detector
from datamodules.faces.images import resized
from datamodules.faces.scenes import find_faces
from datamodules.inputs import Input, frames_of, name_of
from lightning_app.inference.model_folder import DETECTOR_FILE, ModelFolder
from lightning_app.inference.results import Outcome
from lightning_app.inference.runtimes import Runtime

BATCH_SIZE = 8
_DETECTING = threading.Lock()  # detectors are shared by the process


@dataclass
class Tally:
    """One input's running result. It holds no pixels, so a video's length costs no memory."""

    name: str
    frame: int | None = None
    frames: int = 0
    faces: int = 0
    total: np.ndarray | float = 0.0  # of its faces' live probabilities or embeddings
    failure: Outcome | None = None
    detail: str = ""

    def fail(self, failure: Outcome, detail: str) -> None:
        if self.failure is None:
            self.failure, self.detail = failure, detail


def as_scores(outputs: np.ndarray) -> np.ndarray:
    """A network's outputs as `test` has them: live probabilities in float64, or unit embeddings."""
    if outputs.ndim == 2:
        return outputs
    return np.where(np.isfinite(outputs), np.exp(-np.logaddexp(0, -outputs.astype(np.float64))), np.nan)


class Scorer:
    def __init__(self, model: ModelFolder, runtime: Runtime) -> None:
        self._about, self._runtime = model.about, runtime
        detector = model.about.crop.detector
        weights = [model.file(DETECTOR_FILE).resolve()] if detector == "yunet" else []
        self._detector = shared_detector(detector, *weights)

    def tallies(
        self, inputs: Iterable[Input], frames: int | None, largest_face: bool, per_frame: bool = False
    ) -> Iterator[Tally]:
        """Finished tallies in the inputs' order. Batches run across inputs."""
        batch: list[tuple[Tally, np.ndarray]] = []
        complete: list[Tally] = []
        for source in inputs:
            for tally, crop in self._crops(source, frames, largest_face, per_frame):
                if crop is None:
                    complete.append(tally)
                else:
                    batch.append((tally, crop))
                if max(len(batch), len(complete)) >= BATCH_SIZE:
                    self._score(batch)
                if not batch:
                    yield from map(_settled, complete)
                    complete.clear()
        self._score(batch)
        yield from map(_settled, complete)

    def _crops(
        self, source: Input, frames: int | None, largest_face: bool, per_frame: bool
    ) -> Iterator[tuple[Tally, np.ndarray | None]]:
        """Each crop with the tally that it counts towards, and None when that tally has had them all."""
        tally = Tally(name_of(source))
        try:
            for frame in frames_of(source, frames):
                tally.frames += 1
                with _DETECTING:
                    scene = find_faces(self._detector, frame.image)
                    people = scene.people()
                if len(people) > 1 and not largest_face:
                    where = f" in frame {frame.number}" if frame.number else ""
                    tally.fail(Outcome.SEVERAL_FACES, f"{len(people)} faces{where}")
                elif people:
                    tally.faces += 1
                    crop = crop_face(scene.image, people[0], self._about.crop)
                    yield tally, resized(crop, self._about.image_size)
                if per_frame:
                    tally.frame = frame.number
                    yield tally, None
                    tally = Tally(tally.name)
                elif tally.failure:
                    break
        except (DataError, OSError, MemoryError, cv2.error) as error:
            tally.fail(Outcome.UNREADABLE, name_of(str(error)) or "out of memory")
        if not per_frame or tally.failure:
            yield tally, None

    def _score(self, batch: list[tuple[Tally, np.ndarray]]) -> None:
        if batch:
            outputs = self._runtime(np.stack([crop for _, crop in batch]))
            for (tally, _), score in zip(batch, as_scores(outputs), strict=True):
                tally.total = tally.total + score
            batch.clear()


def _settled(tally: Tally) -> Tally:
    if not tally.faces:
        tally.fail(Outcome.NO_FACE, "")
    if not np.isfinite(tally.total).all():
        tally.fail(Outcome.UNREADABLE, "the network's output for it is not finite; try precision 32")
    return tally
