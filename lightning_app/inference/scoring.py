"""Streaming inputs through the detector, the crop and the networks."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cv2
import numpy as np

from datamodules.errors import DataError
from datamodules.faces.crops import crop_face
from datamodules.faces.detectors import shared_detector
from datamodules.faces.images import resized
from datamodules.faces.quality import Look, faceless_reason, is_side_view, retake_reason
from datamodules.faces.scenes import find_faces
from datamodules.inputs import Input, frames_of, name_of
from lightning_app.inference.clips import FEWEST_FRAMES, Clip, Refusal
from lightning_app.inference.model_folder import DETECTOR_FILE, ModelFolder
from lightning_app.inference.results import Outcome
from lightning_app.inference.runtimes import Runtime

BATCH_SIZE = 8
NOT_FINITE = "the network's output for it is not finite; try precision 32"
_DETECTING = threading.Lock()  # detectors are shared by the process

Crops = list[np.ndarray]  # of one face, for each network


class Reading(NamedTuple):
    """How inputs are looked at."""

    every_frame: bool = False
    per_frame: bool = False
    largest_face: bool = False
    enrolled: bool = False  # a trusted reference, which may have a ghost image and cannot be taken again


class Seen(NamedTuple):
    look: Look
    crops: Crops
    clear: bool = False  # if such a frame fails to match another, it shows somebody else


@dataclass
class Tally:
    """One input's running result. It holds no pixels, so a long video costs little memory."""

    name: str
    frame: int | None = None
    clip: Clip = field(default_factory=Clip)
    # By task, each usable frame's live probability or embedding.
    outputs: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    clear: list[bool] = field(default_factory=list)  # of each usable frame
    error: str = ""

    def refusal(self) -> Refusal | None:
        return Refusal(Outcome.UNREADABLE, self.error) if self.error else self.clip.refusal()


def as_scores(outputs: np.ndarray) -> np.ndarray:
    """A network's outputs as `test` has them: live probabilities in float64, or unit embeddings."""
    if outputs.ndim == 2:
        return outputs
    return np.where(np.isfinite(outputs), np.exp(-np.logaddexp(0, -outputs.astype(np.float64))), np.nan)


class Scorer:
    """The first model picks the frames and finds the faces, so that every network sees the very same ones."""

    def __init__(self, *networks: tuple[ModelFolder, Runtime]) -> None:
        self._networks = networks
        first = networks[0][0]
        detector = first.about.crop.detector
        weights = [first.file(DETECTOR_FILE).resolve()] if detector == "yunet" else []
        self._detector = shared_detector(detector, *weights)
        self._frames = max(first.about.frames, FEWEST_FRAMES)

    def joined(self, other: "Scorer") -> "Scorer":
        """One that also runs `other`'s networks."""
        both = copy(self)
        both._networks += other._networks
        return both

    def tallies(self, inputs: Iterable[Input], reading: Reading) -> Iterator[Tally]:
        """Finished tallies in the inputs' order. Batches run across inputs."""
        batch: list[tuple[Tally, Crops]] = []
        complete: list[Tally] = []
        for source in inputs:
            for tally, crops in self._usable_frames(source, reading):
                if crops is None:
                    complete.append(tally)
                else:
                    batch.append((tally, crops))
                if max(len(batch), len(complete)) >= BATCH_SIZE:
                    self._score(batch)
                if not batch:
                    yield from complete
                    complete.clear()
        self._score(batch)
        yield from complete

    def _usable_frames(self, source: Input, reading: Reading) -> Iterator[tuple[Tally, Crops | None]]:
        """Each one's crops with the tally that they count towards, and None when that has had them all."""
        tally = Tally(name_of(source))
        try:
            for frame in frames_of(source, None if reading.every_frame else self._frames):
                seen = self._look_at(frame.image, reading)
                if tally.clip.add(seen.look, frame.number):
                    tally.clear.append(seen.clear)
                    yield tally, seen.crops
                if reading.per_frame:
                    tally.frame = frame.number
                    yield tally, None
                    tally = Tally(tally.name)
        except (DataError, OSError, MemoryError, cv2.error) as error:
            tally.error = name_of(str(error)) or "out of memory"
        if not reading.per_frame or tally.error:
            yield tally, None

    def _look_at(self, image: np.ndarray, reading: Reading) -> Seen:
        with _DETECTING:
            scene = find_faces(self._detector, image)
            if reading.largest_face:
                people = scene.faces[:1]
            else:
                people = scene.portraits() if reading.enrolled else scene.people()
        if not people and not reading.enrolled:
            return Seen(Look(0, faceless_reason(image)), [])
        if len(people) != 1:
            return Seen(Look(len(people)), [])
        [face] = people
        reason = retake_reason(scene, face)
        if reason and not reading.enrolled:
            return Seen(Look(1, reason), [])
        settings = (model.about for model, _ in self._networks)
        crops = [resized(crop_face(scene.image, face, one.crop), one.image_size) for one in settings]
        return Seen(Look(1), crops, clear=not reason and not is_side_view(face))

    def _score(self, batch: list[tuple[Tally, Crops]]) -> None:
        if not batch:
            return
        for place, (model, runtime) in enumerate(self._networks):
            scores = as_scores(runtime(np.stack([crops[place] for _, crops in batch])))
            for (tally, _), score in zip(batch, scores, strict=True):
                tally.outputs[model.about.task].append(score)
                if not np.isfinite(score).all():
                    tally.error = tally.error or NOT_FINITE
        batch.clear()
