"""Whatever is done to a file's headers and metadata, the result is a picture or a `DataError`."""

import numpy as np
import pytest
from PIL import Image

from datamodules.errors import DataError
from datamodules.faces.media import read_frames
from tests.damage import damaged_copies
from tests.faces.media_files import ENCODINGS, P3, PICTURE, STILL_FORMATS, encoded, icc_profile, write_clip

HEADER_BYTES = 1000


def outcomes(content, count):
    head, rest = content[:HEADER_BYTES], content[HEADER_BYTES:]
    copies = [damaged + rest for damaged in damaged_copies(head, count)]
    return {outcome(copy) for copy in [content, *copies, *damaged_copies(content, count // 4)]}


def outcome(content):
    try:
        frames = read_frames(content, 2)
    except DataError as error:
        assert str(error)
        return "unreadable"
    assert frames and all(
        image.dtype == np.uint8 and image.size and image.shape[2:] == (3,) for _, image in frames
    )
    return "picture"


@pytest.mark.parametrize("kind", STILL_FORMATS)
def test_damaged_pictures(kind):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x011A: 72.0, 0x0110: "camera"})
    content = encoded(PICTURE[:16, :16], kind, exif=exif.tobytes(), icc_profile=icc_profile(P3, 2.2))
    assert outcomes(content, 120) == {"picture", "unreadable"}


@pytest.mark.parametrize("name", ENCODINGS)
def test_damaged_videos(tmp_path, name):
    assert outcomes(write_clip(tmp_path, name, frames=4).read_bytes(), 32) == {"picture", "unreadable"}
