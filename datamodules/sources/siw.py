"""SiW: `{Train,Test}/{live,spoof}/<subject>/<subject>-<camera>-<type>-<medium>-<session>.mov`."""

import re

from datamodules.faces.media import Media
from datamodules.sources.hints import AnnotationFile, two_points
from datamodules.sources.naming import FileNaming, Unfit, labelled
from datamodules.sources.records import FaceHint, Record

ATTACKS = {"1": "", "2": "print", "3": "replay"}


def describe(match: re.Match[str], media: Media, hint: FaceHint | None) -> Record:
    split, folder, *fields = match.groups()
    subject, camera, kind, medium, session = fields
    if (folder == "spoof") != bool(ATTACKS[kind]):
        raise Unfit("its name and its folder disagree on whether it is live")
    tags = {"camera": camera, "medium": medium, "session": session}
    return labelled("-".join(fields), media, subject, ATTACKS[kind], split=split, tags=tags, hint=hint)


NAMING = FileNaming(
    title="SiW",
    example="Train/live/003/003-1-1-1-1.mov",
    pattern=r"(train|test)/(live|spoof)/(?:[^/]+/)?(\d{3})[-_](\d)[-_]([123])[-_](\d)[-_](\d)",
    describe=describe,
    counts={"train": (714, 1702), "test": (599, 1462)},
    hint=lambda video: AnnotationFile(video, ".face", two_points),
)
read = NAMING.read
