"""The reader for datasets whose labels are in their file names. Each such dataset is one `FileNaming`."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datamodules.errors import DataError
from datamodules.faces.media import VIDEO_SUFFIXES, Media, media_file
from datamodules.sources.files import suffix, walk
from datamodules.sources.records import ATTACK, LIVE, FaceHint, Listing, Record, Skipped

UNSPECIFIED = "unspecified"  # the family of an attack that is only known to be one
Counts = Mapping[str, tuple[int, int]]  # split ("" for the whole set) -> live and attack samples


class Unfit(Exception):
    """Raised with the reason for leaving a file out."""


def labelled(sample: str, media: Media, subject: str, attack: str, **fields: Any) -> Record:
    """A liveness record; it is live if `attack` is empty."""
    return Record(sample, media, subject, ATTACK if attack else LIVE, attack, **fields)


def split_by_number(subject: str, last_train: int, last_dev: int) -> str:
    if int(subject) <= last_train:
        return "train"
    return "dev" if int(subject) <= last_dev else "test"


@dataclass(frozen=True)
class FileNaming:
    title: str
    example: str  # a path as distributed, for messages
    # Fits the end of a path that is in lower case and cut at the first dot of its file name.
    pattern: str
    # The record for a match, given the pixels and the shipped annotations. It may raise `Unfit`.
    describe: Callable[[re.Match[str], Media, FaceHint | None], Record]
    counts: Counts = field(default_factory=dict)
    hint: Callable[[Path], FaceHint | None] = lambda path: None
    suffixes: Collection[str] = VIDEO_SUFFIXES
    original_suffix: str = ""  # wins over a conversion that lies beside it
    media: Callable[[Path], Media] = media_file

    def identify(self, name: str, media: Media, hint: FaceHint | None = None) -> Record:
        """The record for a path without extension. Raises `Unfit` if this dataset has no such name."""
        match = re.search(f"/(?:{self.pattern})$", f"/{name}".lower())
        if not match:
            raise Unfit(f"not named like {self.example}")
        return self.describe(match, media, hint)

    def read(self, source: Path) -> Listing:
        above = folders_above(source)

        def record(relative: str) -> Record:
            path = source / relative
            folder, _, name = f"{above}/{relative}".rpartition("/")
            return self.identify(f"{folder}/{name.partition('.')[0]}", self.media(path), self.hint(path))

        paths = walk(source, self.suffixes)
        if self.original_suffix:
            paths.sort(key=lambda path: suffix(path) != self.original_suffix)
        listing = collect(paths, record)
        require_records(listing, source, self.title, self.example)
        listing.notes += count_notes(listing.records, self.counts, self.title)
        return listing


def folders_above(source: Path) -> str:
    """Names are matched with these in front, so that one split's folder can be given alone."""
    return "/".join(source.absolute().parts[-3:])


def collect(paths: Iterable[str], record_of: Callable[[str], Record]) -> Listing:
    """One record per sample, in the samples' order, however the files are nested."""
    records: dict[str, Record] = {}
    origins: dict[str, str] = {}
    skipped = []
    for path in paths:
        try:
            record = record_of(path)
            if record.sample in records:
                raise Unfit(f"a second copy of {origins[record.sample]}")
            records[record.sample], origins[record.sample] = record, path
        except Unfit as reason:
            skipped.append(Skipped(path, str(reason)))
    return Listing([records[sample] for sample in sorted(records)], skipped)


def require_records(listing: Listing, source: Path, title: str, example: str) -> None:
    if not listing.records:
        found = "none"
        if listing.skipped:
            path, reason = listing.skipped[0]
            found = f"only others, such as {path}" + ("" if example in reason else f" ({reason})")
        raise DataError(
            f"{source} does not look like {title}: expected {example} and the like, but found {found}. "
            "Give the folder that holds the unpacked dataset."
        )


def count_notes(records: Sequence[Record], counts: Counts, title: str) -> list[str]:
    """How a copy differs from the known counts."""
    found = Counter((split, record.label) for record in records for split in {"", record.split})
    return [
        f"{title}{f', {split} split' if split else ''}: found {found[split, LIVE]} live and "
        f"{found[split, ATTACK]} attack samples; the usual counts are {live} and {attack}."
        for split, (live, attack) in counts.items()
        if (found[split, LIVE], found[split, ATTACK]) != (live, attack)
    ]
