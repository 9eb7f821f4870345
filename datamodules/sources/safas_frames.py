"""SA-FAS's frames of one dataset: `preposess/<prefix>_<split>_{live,spoof}_<video>/org_<frame>.jpg`.

The whole frames are read. Its own crops have no margin, and its `.npy` files are pickles; both are skipped.
"""

import re

from datamodules.faces.media import Media
from datamodules.sources.frame_folders import FrameNaming, flattened_video
from datamodules.sources.naming import Unfit
from datamodules.sources.records import Record


def identify(video: str, media: Media) -> Record:
    # The prefix does not tell the dataset: MSU-MFSD's folders start with "replay" too.
    match = re.search(r"/[a-z]+_(train|dev|test)_(?:live|spoof)_([^/]+)$", video)
    if not match:
        raise Unfit("its folder is not named like oulu_train_live_1_1_01_1")
    return flattened_video(match[1], match[2], media)


read = FrameNaming(
    title="SA-FAS's frames",
    example="preposess/oulu_train_live_1_1_01_1/org_0000.jpg",
    frame_pattern=r"(.+)/org_(\d+)\.\w+",
    identify=identify,
).read
