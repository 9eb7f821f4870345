"""FLIP's frames of one dataset: `{train,test}/{real,fake}/<video>_frame{0,1}.png`.

Its `_train` and `_test` lists name the same videos, so the splits come from the folders instead.
"""

import re

from datamodules.faces.media import Media
from datamodules.sources.frame_folders import FrameNaming, flattened_video
from datamodules.sources.naming import Unfit
from datamodules.sources.records import Record


def identify(video: str, media: Media) -> Record:
    match = re.search(r"/(train|test)/(?:real|fake)/([^/]+)$", video)
    if not match:
        raise Unfit("not in real/ or fake/ below train/ or test/")
    return flattened_video(match[1], match[2], media)


read = FrameNaming(
    title="FLIP's frames",
    example="train/real/1_1_01_1_frame0.png",
    frame_pattern=r"(.+)_frame(\d+)\.\w+",
    identify=identify,
    splits=("train", "test"),
).read
