"""CASIA-FASD: `{train,test}_release/<subject>/{1..8,HR_1..HR_4}.avi`."""

import re

from datamodules.faces.media import Media
from datamodules.sources.hints import face_locations
from datamodules.sources.naming import FileNaming, labelled
from datamodules.sources.records import FaceHint, Record

ATTACKS = {
    **dict.fromkeys(["1", "2", "HR_1"], ""),
    **dict.fromkeys(["3", "4", "HR_2", "5", "6", "HR_3"], "print"),  # warped, then cut photos
    **dict.fromkeys(["7", "8", "HR_4"], "replay"),
}


def describe(match: re.Match[str], media: Media, hint: FaceHint | None) -> Record:
    split, number, name = match[1], int(match[2]), match[3].upper()
    subject = f"{split}_{number:02d}"  # the numbers restart in the test half, with other people
    return labelled(f"{split}_release/{number}/{name}", media, subject, ATTACKS[name], split=split, hint=hint)


NAMING = FileNaming(
    title="CASIA-FASD",
    example="train_release/1/HR_1.avi",
    pattern=r"(train|test)_release/(?:[^/]+/)?(\d+)/([1-8]|hr_[1-4])",
    describe=describe,
    counts={"train": (60, 180), "test": (90, 270)},
    hint=lambda video: face_locations(video, depth=3),
)
read = NAMING.read
