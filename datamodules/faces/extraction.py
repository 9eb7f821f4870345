"""From one record to its crops."""

from typing import NamedTuple

import cv2
import numpy as np

from datamodules.errors import DataError
from datamodules.faces.crop_settings import CropSettings
from datamodules.faces.crops import aligned_crop, crop_face
from datamodules.faces.detectors import shared_detector
from datamodules.faces.face import Face
from datamodules.faces.frames import Frame
from datamodules.faces.images import decode_image, opened_image
from datamodules.faces.media import AlignedImage
from datamodules.faces.quality import Look, retake_reason
from datamodules.faces.scenes import Scene, find_faces
from datamodules.sources.records import Record

NO_FACE_PROBLEM = "no face found"


class Extracted(NamedTuple):
    crops: dict[int, bytes]  # by frame number
    raw: bool = True
    faceless_frames: int = 0
    problem: str = ""  # why there are no crops
    looks: dict[int, Look] | None = None  # by frame number, if a detector found the faces


def extract(record: Record, crop: CropSettings, frames: int) -> Extracted:
    """Never raises for a bad file: the cause comes back as `problem`."""
    try:
        if isinstance(record.media, AlignedImage):
            return Extracted({0: _checked(record.media.encoded(), crop.size)}, raw=False)
        decoded = record.media.frames(frames)
        if record.landmarks is not None and crop.kind == "aligned":
            return Extracted(
                {0: aligned_crop(decoded[0].image, np.reshape(record.landmarks, (5, 2))).tobytes()}
            )
        crops, looks = {}, {}
        for frame in decoded:
            scene = find_faces(shared_detector(crop.detector), frame.image)
            if scene.faces:
                face = _subject(record, frame, scene)
                crops[frame.number] = crop_face(scene.image, face, crop).tobytes()
                looks[frame.number] = Look(len(scene.people()), retake_reason(scene, face))
    except (DataError, OSError, MemoryError, cv2.error) as error:
        return Extracted({}, problem=str(error) or "out of memory")
    problem = "" if crops else NO_FACE_PROBLEM
    return Extracted(crops, faceless_frames=len(decoded) - len(crops), problem=problem, looks=looks)


def needs_detector(record: Record) -> bool:
    return record.landmarks is None and hasattr(record.media, "frames")


def _subject(record: Record, frame: Frame, scene: Scene) -> Face:
    """The face nearest the dataset's own annotation, or else the largest."""
    height, width = frame.image.shape[:2]
    if len(scene.faces) > 1 and record.hint and (centre := record.hint.centre(frame.number, width, height)):
        return scene.nearest(centre)
    return scene.faces[0]


def _checked(content: bytes, size: int) -> bytes:
    """Prove now that a shipped crop decodes, so that it cannot stop a run later."""
    with opened_image(content) as image:
        width, height = image.size
    if (width, height) != (size, size):
        raise DataError(f"not an aligned face: {width}x{height} pixels instead of {size}x{size}")
    decode_image(content)
    return content
