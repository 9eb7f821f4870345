"""OULU-NPU: `{Train,Dev,Test}_files/<phone>_<session>_<subject>_<access>.avi`, with eye positions beside."""

import re

from datamodules.faces.media import Media
from datamodules.sources.hints import AnnotationFile, frame_and_two_points
from datamodules.sources.naming import FileNaming, labelled, split_by_number
from datamodules.sources.records import FaceHint, Record

ATTACKS = {"1": "", "2": "print", "3": "print", "4": "replay", "5": "replay"}


def describe(match: re.Match[str], media: Media, hint: FaceHint | None) -> Record:
    folder, name, phone, session, subject, access = match.groups()
    split = folder or split_by_number(subject, last_train=20, last_dev=35)
    tags = {"phone": phone, "session": session, "access": access}
    return labelled(name, media, subject, ATTACKS[access], split=split, tags=tags, hint=hint)


NAMING = FileNaming(
    title="OULU-NPU",
    example="Train_files/1_1_01_1.avi",
    pattern=r"(?:(train|dev|test)_files/)?(([1-6])_([1-3])_(\d\d)_([1-5]))",
    describe=describe,
    counts={"train": (360, 1440), "dev": (270, 1080), "test": (360, 1440)},
    hint=lambda video: AnnotationFile(video, ".txt", frame_and_two_points),
)
read = NAMING.read
