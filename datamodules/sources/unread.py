"""Finding the files that a reader neither read nor gave a reason for, so that none vanishes unseen."""

import os
from collections.abc import Iterator
from pathlib import Path

from datamodules.faces.media import FrameFiles
from datamodules.sources.files import walk
from datamodules.sources.hints import AnnotationFile
from datamodules.sources.records import Listing


def unread_files(listing: Listing, source: Path) -> list[str]:
    """Paths relative to `source`, which is absolute."""
    start = os.path.join(source, "")  # noqa: PTH118  (text is several times faster than a million `Path`s)
    seen = {os.fspath(file).removeprefix(start) for file in _files_read(listing)}
    seen.update(skipped.path for skipped in listing.skipped)
    return [path for path in walk(source) if path not in seen]


def _files_read(listing: Listing) -> Iterator[Path | str]:
    yield from listing.lists
    for record in listing.records:
        if isinstance(record.media, FrameFiles):
            yield from record.media.paths
        elif path := getattr(record.media, "path", None):
            yield path
        if isinstance(record.hint, AnnotationFile):
            yield record.hint.file
