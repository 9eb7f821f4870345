"""Image files that are aligned already, and so are stored as they are."""

from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from datamodules.faces.crop_settings import ALIGNED_SIZE
from datamodules.faces.media import ImageFile
from datamodules.limits import MAX_RECORD_BYTES, check_file_size
from datamodules.sources.records import Record

FILES_TO_LOOK_AT = 9


@dataclass(frozen=True, slots=True)
class AlignedFile:
    path: Path

    def encoded(self) -> bytes:
        check_file_size(self.path, MAX_RECORD_BYTES)
        return self.path.read_bytes()


def as_aligned(records: list[Record]) -> list[Record]:
    return [
        replace(record, media=AlignedFile(record.media.path), landmarks=None)
        if isinstance(record.media, ImageFile)
        else record
        for record in records
    ]


def look_aligned(records: list[Record]) -> bool:
    """Whether most of a few files, spread over `records`, await the detector at an aligned face's size."""
    few = records[:: len(records) // FILES_TO_LOOK_AT + 1]
    sizes = [image_size(r.media.path) for r in few if isinstance(r.media, ImageFile) and r.landmarks is None]
    return sizes.count((ALIGNED_SIZE, ALIGNED_SIZE)) > len(few) / 2


def image_size(path: Path) -> tuple[int, int] | None:
    """Width and height, from the header. None for a damaged file, which is reported when it is decoded."""
    if not path.is_file():  # opening a pipe would wait for ever
        return None
    try:
        with Image.open(path, formats=("JPEG", "PNG", "BMP")) as image:
            return image.size
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
