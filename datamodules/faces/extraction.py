"""From one record to its crops."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image

from datamodules.errors import DataError
from datamodules.faces.crop_settings import CropSettings
from datamodules.faces.crops import aligned_crop, crop_face
from datamodules.faces.detectors import Face, shared_detector
from datamodules.faces.images import decode_image
from datamodules.faces.media import AlignedImage, Frame
from datamodules.sources.records import Record

NO_FACE_PROBLEM = "no face found"


class Extracted(NamedTuple):
    crops: dict[int, bytes]  # by frame number
    raw: bool = True
    faceless_frames: int = 0
    problem: str = ""  # why there are no crops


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
        crops = {
            frame.number: crop_face(frame.image, face, crop).tobytes()
            for frame in decoded
            if (face := _subject_face(record, frame, crop))
        }
    except (DataError, OSError) as error:
        return Extracted({}, problem=str(error))
    return Extracted(
        crops, faceless_frames=len(decoded) - len(crops), problem="" if crops else NO_FACE_PROBLEM
    )


def needs_detector(record: Record) -> bool:
    return record.landmarks is None and hasattr(record.media, "frames")


def _subject_face(record: Record, frame: Frame, crop: CropSettings) -> Face | None:
    """The face nearest the dataset's own annotation, or else the largest."""
    faces = shared_detector(crop.detector).detect(frame.image)
    height, width = frame.image.shape[:2]
    if len(faces) > 1 and record.hint and (centre := record.hint.centre(frame.number, width, height)):
        return min(faces, key=lambda face: float(np.linalg.norm(face.centre - centre)))
    return faces[0] if faces else None


def _checked(content: bytes, size: int) -> bytes:
    """Prove now that a shipped crop decodes, so that it cannot stop a run later."""
    try:
        width, height = Image.open(io.BytesIO(content)).size
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise DataError("unreadable image: not in a known image format") from error
    if (width, height) != (size, size):
        raise DataError(f"not an aligned face: {width}x{height} pixels instead of {size}x{size}")
    decode_image(content)
    return content
