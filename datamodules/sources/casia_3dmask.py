"""CASIA-SURF 3DMask: `Real/<subject>/<n>.MOV` and `Fake/<subject>/<decoration>/<n>.MOV`."""

import re

from datamodules.faces.media import Media
from datamodules.sources.naming import FileNaming, labelled
from datamodules.sources.records import FaceHint, Record


def describe(match: re.Match[str], media: Media, hint: FaceHint | None) -> Record:
    name, live_subject, masked_subject = match.groups()
    return labelled(name, media, live_subject or masked_subject, "mask" if masked_subject else "")


NAMING = FileNaming(
    title="CASIA-SURF 3DMask",
    example="Real/0927_013/1.MOV",
    pattern=r"(real/([^/]+)/\d+|fake/([^/]+)/\d+/\d+)",
    describe=describe,
    counts={"": (288, 864)},
)
read = NAMING.read
