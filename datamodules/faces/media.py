"""Where a sample's pixels are. Media are small picklable handles that decode on request."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from datamodules.faces.frames import Frame, evenly_spaced
from datamodules.faces.signatures import Encoded, picture_format
from datamodules.limits import check_upload_size

# What such files are usually called. Only the content decides how a file is read.
IMAGE_SUFFIXES = frozenset({
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif",
    ".heic", ".heif", ".hif", ".avif", ".pgm", ".ppm", ".pnm", ".jp2", ".j2k",
})  # fmt: skip
VIDEO_SUFFIXES = frozenset({
    ".avi", ".mov", ".mp4", ".m4v", ".3gp", ".3g2", ".mkv", ".webm",
    ".mts", ".m2ts", ".ts", ".mpg", ".mpeg", ".flv", ".wmv", ".asf", ".ogv",
})  # fmt: skip


class Media(Protocol):
    def frames(self, count: int) -> list[Frame]:
        """Up to `count` evenly spaced frames. Raises `DataError` with the cause if they cannot be read."""


@runtime_checkable
class AlignedImage(Protocol):
    """A face shipped already aligned to the 112x112 template. It is stored without re-encoding."""

    def encoded(self) -> bytes:
        """The image file's bytes. Raises `DataError` with the cause if they cannot be read."""


@dataclass(frozen=True, slots=True)
class ImageFile:
    """A file that has to be a still."""

    path: Path

    def frames(self, count: int) -> list[Frame]:
        from datamodules.faces.images import read_image

        return [Frame(0, read_image(self.path))]


@dataclass(frozen=True, slots=True)
class FrameFiles:
    """A video held as one image per frame."""

    paths: Sequence[Path]  # in order of time

    @property
    def path(self) -> Path:
        return self.paths[0]

    def frames(self, count: int) -> list[Frame]:
        from datamodules.faces.images import read_image

        return [Frame(n, read_image(self.paths[n])) for n in evenly_spaced(len(self.paths), count)]


@dataclass(frozen=True, slots=True)
class MediaFile:
    """A still or a video: its content decides, when it is read."""

    path: Path
    untagged_rotation: int = 0  # degrees counter-clockwise, applied only to a video without a rotation tag

    def frames(self, count: int) -> list[Frame]:
        return list(read_frames(self.path, count, self.untagged_rotation))


def media_file(path: Path) -> MediaFile:
    """Any file's media. It touches the file only when its frames are asked for."""
    return MediaFile(path)


def read_frames(source: Encoded, count: int | None, untagged_rotation: int = 0) -> Iterable[Frame]:
    """A still, or `count` evenly spaced frames of a video; with None all of them, one in memory at a time.

    Raises `DataError` with the cause, which does not repeat the path.
    """
    if isinstance(source, bytes):
        check_upload_size(len(source))
    # The decoders are imported late, so that listing a dataset loads neither and stills do without FFmpeg.
    if picture_format(source):
        from datamodules.faces.images import read_image

        return [Frame(0, read_image(source))]
    from datamodules.faces.video import every_frame, sample_frames

    return every_frame(source) if count is None else sample_frames(source, count, untagged_rotation)
