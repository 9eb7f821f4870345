"""SSDG's frames of one dataset: its own tree, with a folder of `<frame>.png` in place of each video."""

import re
from contextlib import suppress

from datamodules.faces.media import Media
from datamodules.sources.frame_folders import FrameNaming, original_video
from datamodules.sources.msu_mfsd import OFFICIAL_SPLITS
from datamodules.sources.naming import UNSPECIFIED, Unfit, labelled
from datamodules.sources.records import Record

MSU_ATTACKS = {"print": "print", "ipad": "replay", "iphone": "replay"}


def identify(video: str, media: Media) -> Record:
    # Of MSU-MFSD's folder names, only the start is documented: the subject, in two digits.
    msu = re.search(r"/(real|attack)/(\d\d)_([^/]+)$", video)
    if not msu or int(msu[2]) not in OFFICIAL_SPLITS:
        return original_video(video, media)
    folder, subject, rest = msu[1], int(msu[2]), msu[3]
    with suppress(Unfit):
        return original_video(rest, media)
    attack = next((family for word, family in MSU_ATTACKS.items() if word in rest), UNSPECIFIED)
    return labelled(
        msu[0].lstrip("/"),
        media,
        f"{subject:03d}",
        attack if folder == "attack" else "",
        split=OFFICIAL_SPLITS[subject],
        tags={"origin": "msu_mfsd"},
    )


read = FrameNaming(
    title="SSDG's frames",
    example="oulu_256/Train_files/1_1_01_1/0.png",
    frame_pattern=r"(.+)/(\d+)\.\w+",
    identify=identify,
).read
