"""3DMAD: `<subject>_<session>_<take>.hdf5` at any depth, or videos converted from them."""

import re

from datamodules.faces.media import VIDEO_SUFFIXES, Media, MediaFile
from datamodules.sources.hdf5_video import Hdf5Video
from datamodules.sources.naming import FileNaming, labelled, split_by_number
from datamodules.sources.records import FaceHint, Record


def describe(match: re.Match[str], media: Media, hint: FaceHint | None) -> Record:
    name, subject, session = match.groups()
    split = split_by_number(subject, last_train=7, last_dev=12)  # Idiap's
    hint = media if isinstance(media, Hdf5Video) else None
    return labelled(name, media, subject, "mask" if session == "03" else "", split=split, hint=hint)


NAMING = FileNaming(
    title="3DMAD",
    example="Data/01_01_01.hdf5",
    pattern=r"((\d\d)_(0[123])_\d\d)",
    describe=describe,
    counts={"": (170, 85)},
    suffixes=VIDEO_SUFFIXES | {".hdf5"},
    original_suffix=".hdf5",
    media=lambda path: Hdf5Video(path) if path.suffix.lower() == ".hdf5" else MediaFile(path),
)
read = NAMING.read
