"""Where a sample's pixels are. Media are small picklable handles that decode on request."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"})
VIDEO_SUFFIXES = frozenset({".avi", ".mov", ".mp4", ".m4v", ".mkv", ".webm"})


class Frame(NamedTuple):
    number: int  # counted from 0; 0 for a still
    image: np.ndarray  # (H, W, 3) uint8 RGB, upright


class Media(Protocol):
    def frames(self, count: int) -> list[Frame]:
        """Up to `count` evenly spaced frames. Raises `DataError` with the cause if they cannot be read."""


@runtime_checkable
class AlignedImage(Protocol):
    """A face shipped already aligned to the 112x112 template. It is stored without re-encoding."""

    def encoded(self) -> bytes:
        """The image file's bytes. Raises `DataError` with the cause if they cannot be read."""


def evenly_spaced(total: int, count: int) -> list[int]:
    """The centres of `count` equal spans of `total` frames, or all of them if there are fewer."""
    count = min(count, total)
    return [(2 * span + 1) * total // (2 * count) for span in range(count)]


@dataclass(frozen=True, slots=True)
class ImageFile:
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
class VideoFile:
    path: Path
    untagged_rotation: int = 0  # degrees counter-clockwise, applied only if the file has no rotation tag

    def frames(self, count: int) -> list[Frame]:
        from datamodules.faces.video import sample_frames

        return sample_frames(self.path, count, self.untagged_rotation)


def media_file(path: Path) -> ImageFile | VideoFile:
    return VideoFile(path) if path.suffix.lower() in VIDEO_SUFFIXES else ImageFile(path)
