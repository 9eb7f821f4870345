"""Replay-Attack: `{train,devel,test}/{real,attack/fixed,attack/hand}/*.mov`."""

import re

from datamodules.faces.media import Media
from datamodules.sources.hints import face_locations
from datamodules.sources.naming import FileNaming, Unfit, labelled
from datamodules.sources.records import FaceHint, Record

LIVE_NAME = r"real/client\d{3}_session\d\d_webcam_authenticate_[a-z]+_\d"
ATTACK_NAME = (
    r"attack/(?:fixed|hand)/attack_(?P<device>print|mobile|highdef)_client\d{3}_session\d\d(?:_[a-z]+){3}"
)


def describe(match: re.Match[str], media: Media, hint: FaceHint | None) -> Record:
    folder, name = match["folder"], match["name"]
    if not name:
        raise Unfit("an enrolment video, which is in no anti-spoofing protocol")
    # A photo shown on a screen is a replay; fixed/ and hand/ hold the same names, so both stay in the sample.
    attack = {None: "", "print": "print"}.get(match["device"], "replay")
    subject = name.partition("client")[2][:3]
    return labelled(f"{folder}/{name}", media, subject, attack, split=folder.removesuffix("el"), hint=hint)


NAMING = FileNaming(
    title="Replay-Attack",
    example="train/real/client001_session01_webcam_authenticate_adverse_1.mov",
    pattern=rf"(?:replayattack-)?(?P<folder>train|devel|test)/(?P<name>{LIVE_NAME}|{ATTACK_NAME})"
    r"|enroll/(?:train|devel|test)/[^/]+",
    describe=describe,
    counts={"train": (60, 300), "dev": (60, 300), "test": (80, 400)},
    hint=lambda video: face_locations(video, depth=3 if video.parent.name.lower() == "real" else 4),
)
read = NAMING.read
