"""The anti-spoofing trial's data: photos of the London Set under simulated attacks and cameras.

Every third person is kept for testing, under a camera that training never sees. The others are shared out
among three cameras. Eye-band attacks are in no training set.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from datamodules.demo.attacks import presented
from datamodules.demo.cameras import CAMERAS, Camera
from datamodules.demo.writing import write_photo
from datamodules.errors import DataError
from datamodules.faces.detectors import shared_detector
from datamodules.faces.images import read_image
from datamodules.faces.media import IMAGE_SUFFIXES
from datamodules.sources.files import walk

TRAINING_SETS = ("camera1", "camera2", "camera3")
WHOLE_FACE, EYE_BAND = "whole_face", "eye_band"
WHOLE_FACE_KINDS = ("live", "print", "replay")


@dataclass(frozen=True)
class TrialSet:
    """Calling it writes a `liveness_folder`."""

    photos: Sequence[Path]
    camera: Camera
    kinds: Sequence[str]

    def __call__(self, folder: Path) -> None:
        for photo in self.photos:
            image = read_image(photo)
            faces = shared_detector("mtcnn").detect(image)
            if not faces:
                raise DataError(f"{photo} shows no face.")
            for kind in self.kinds:
                # Seeded by name, so that both test sets hold the same live pictures.
                rng = np.random.default_rng(zlib.crc32(f"{photo.name}/{kind}".encode()))
                scene = presented(kind, image, faces[0].landmarks[:2], rng)
                destination = folder / kind / photo.parent.name / f"{photo.stem}.jpg"
                write_photo(destination, self.camera.photograph(scene, rng))


def trial_sets(london: Path) -> dict[str, TrialSet]:
    """`london` holds a folder of photos per person. Profiles are left out: a band needs both eyes."""
    photos = [london / path for path in walk(london, IMAGE_SUFFIXES) if "profile" not in path]
    people = sorted({photo.parent for photo in photos})
    tested = people[2::3]
    trained = [person for person in people if person not in tested]

    def photos_of(chosen: Sequence[Path]) -> list[Path]:
        return [photo for photo in photos if photo.parent in chosen]

    sets = {
        name: TrialSet(photos_of(trained[place :: len(TRAINING_SETS)]), CAMERAS[place], WHOLE_FACE_KINDS)
        for place, name in enumerate(TRAINING_SETS)
    }
    return sets | {
        WHOLE_FACE: TrialSet(photos_of(tested), CAMERAS[-1], WHOLE_FACE_KINDS),
        EYE_BAND: TrialSet(photos_of(tested), CAMERAS[-1], ("live", "partial")),
    }
