"""Writing generated photos, videos and folders."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image

from datamodules.sources.catalogue import SYNTHETIC_MARKER

NOTICE = "livefair generated these files. They hold no real attack, and results on them are synthetic.\n"
FRAME_RATE = 25
# codec: (pixel format, options for a constant, high quality)
CODECS = {
    "mjpeg": ("yuvj420p", {"qmin": "3", "qmax": "3"}),
    "mpeg4": ("yuv420p", {"qmin": "3", "qmax": "3"}),
    "h264": ("yuv420p", {"crf": "18", "preset": "veryfast"}),
}


def generate_once(folder: Path, fill: Callable[[Path], None]) -> None:
    """Have `fill` write `folder` once. It appears whole and marked as synthetic, or not at all."""
    if (folder / SYNTHETIC_MARKER).exists():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        draft = Path(scratch) / folder.name
        draft.mkdir()
        fill(draft)
        (draft / SYNTHETIC_MARKER).write_text(NOTICE)
        draft.rename(folder)  # fails if someone else's files are there


def write_photo(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, quality=92)


def write_video(path: Path, frames: Sequence[np.ndarray], codec: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    pixel_format, options = CODECS[codec]
    with av.open(str(path.absolute()), "w") as container:
        stream = container.add_stream(codec, FRAME_RATE, options)
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt, stream.thread_count = pixel_format, 1
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
