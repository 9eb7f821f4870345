"""The files in a user's own folder: which is the table, and which hold a picture or a video."""

import re
from pathlib import Path
from typing import NamedTuple

from datamodules.errors import DataError
from datamodules.faces.media import IMAGE_SUFFIXES, VIDEO_SUFFIXES, media_file
from datamodules.faces.signatures import first_bytes, picture_format
from datamodules.sources.catalogue import SYNTHETIC_MARKER
from datamodules.sources.files import named, suffix, walk
from datamodules.sources.records import Skipped

LABELS_FILE = "labels.csv"
NOT_MEDIA = "not a picture or video in a known format"
# These are never opened: there may be one for each sample, and some hold a small copy of it.
REASON_BY_SUFFIX = {
    **dict.fromkeys([".txt", ".json", ".xml", ".csv", ".npy", ".xmp", ".aae"], NOT_MEDIA),
    **dict.fromkeys([".thm", ".lrv", ".lrf"], "a camera's preview of another file"),
    **dict.fromkeys([".dng", ".cr2", ".nef", ".arw"], "a camera's raw file; export it as JPEG"),
}
UNMISTAKABLE = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF")  # a text can start like a BMP or PPM file
# MP4 and MOV, AVI, Matroska, FLV, ASF, Ogg, and MPEG's program and transport streams.
VIDEO_START = re.compile(
    rb"....(ftyp|moov|mdat|wide|free)|RIFF....AVI |\x1aE\xdf\xa3|FLV|0&\xb2u|OggS"
    rb"|\0\0\x01\xba|G.{187}G|....G.{191}G",
    re.DOTALL,
)


class OwnFiles(NamedTuple):
    folder: Path
    paths: list[str]  # relative to `folder`, without the table
    table: Path | None
    stills_only: bool

    @property
    def table_prefix(self) -> str:
        """What turns a path in the table into one of `paths`."""
        return (
            "".join(f"{name}/" for name in self.table.relative_to(self.folder).parts[:-1])
            if self.table
            else ""
        )

    def why_unusable(self, path: str) -> str:
        """Empty for a sample. A file named like one is not opened, and counts even if it is damaged."""
        ending = suffix(path)
        if ending in IMAGE_SUFFIXES or (ending in VIDEO_SUFFIXES and not self.stills_only):
            return ""
        if ending in REASON_BY_SUFFIX:
            return REASON_BY_SUFFIX[ending]
        try:
            return _why_not_by_content(self.folder / path, self.stills_only)
        except DataError as error:
            return f"{NOT_MEDIA}: {error}"

    def samples(self) -> tuple[list[str], list[Skipped]]:
        usable, skipped = [], []
        for path in self.paths:
            if reason := self.why_unusable(path):
                skipped.append(Skipped(path, reason))
            else:
                usable.append(path)
        return usable, skipped


def own_files(source: Path, subject_folder: int | None = None, stills_only: bool = False) -> OwnFiles:
    """The table is `source` itself if that is a file, else the labels.csv in or below it."""
    folder = source.parent if source.is_file() else source
    paths = walk(folder)
    tables = [source.name] if source.is_file() else named(paths, LABELS_FILE)
    if len(tables) > 1 and "/" in tables[0]:
        raise DataError(
            f"{source} holds several {LABELS_FILE} files, such as {tables[0]} and {tables[1]}. "
            "Prepare one folder at a time."
        )
    if tables and subject_folder:
        raise DataError(f"{folder / tables[0]} says who is shown, so leave out --subject_folder.")
    lists = {SYNTHETIC_MARKER, *tables[:1]}
    paths = [path for path in paths if path not in lists]
    return OwnFiles(folder, paths, folder / tables[0] if tables else None, stills_only)


def _why_not_by_content(path: Path, stills_only: bool) -> str:
    picture = picture_format(path)
    if not picture:
        if not VIDEO_START.match(first_bytes(path, 256)):
            return NOT_MEDIA
        if stills_only:
            return "a video, and identities are read from stills"
    if picture not in UNMISTAKABLE:
        media_file(path).frames(1)  # raises for text, and for sound in a video's container
    return ""
