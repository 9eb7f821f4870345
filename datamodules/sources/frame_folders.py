"""Frames that other projects extracted from the OCIM datasets, read as the videos they came from.

Labels, subjects and splits come from each original dataset's reader, and those projects' lists are not used.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from datamodules.errors import DataError
from datamodules.faces.media import IMAGE_SUFFIXES, FrameFiles, Media
from datamodules.sources import casia_fasd, msu_mfsd, oulu_npu, replay_attack
from datamodules.sources.files import walk
from datamodules.sources.naming import Unfit, collect, count_notes, folders_above, require_records
from datamodules.sources.records import Listing, Record, Skipped

ORIGINALS = {
    "oulu_npu": oulu_npu.NAMING,
    "casia_fasd": casia_fasd.NAMING,
    "replay_attack": replay_attack.NAMING,
    "msu_mfsd": msu_mfsd.NAMING,
}


@dataclass(frozen=True)
class FrameNaming:
    title: str
    example: str
    frame_pattern: str  # fits a whole relative path; its groups are the video and the frame's number
    identify: Callable[[str, Media], Record]  # gets the video's path in lower case; may raise `Unfit`
    splits: tuple[str, ...] = ("train", "dev", "test")  # those that the project extracts

    def read(self, source: Path) -> Listing:
        frames: dict[str, list[tuple[int, str]]] = defaultdict(list)
        strays = []
        for path in walk(source, IMAGE_SUFFIXES):
            if match := re.fullmatch(self.frame_pattern, path, re.IGNORECASE):
                frames[match[1]].append((int(match[2]), path))
            else:
                strays.append(Skipped(path, f"not named like {self.example}"))
        above = folders_above(source)

        def record(video: str) -> Record:
            media = FrameFiles([source / path for _, path in sorted(frames[video])])
            return self.identify(f"/{above}/{video}".lower(), media)

        listing = collect(frames, record)
        unfit = [Skipped(path, reason) for video, reason in listing.skipped for _, path in frames[video]]
        listing.skipped = unfit + strays
        require_records(listing, source, self.title, self.example)
        origin, *others = sorted({record.tags["origin"] for record in listing.records if record.tags})
        if others:
            raise DataError(
                f"{source} holds frames of {origin}, {', '.join(others)}. Prepare one dataset's folder "
                f"at a time, each under its own name, such as --name {origin}."
            )
        original = ORIGINALS[origin]
        counts = {split: count for split, count in original.counts.items() if split in self.splits}
        listing.notes += [
            f"These are frames of {original.title}; the named protocols look for them under --name {origin}.",
            *count_notes(listing.records, counts, original.title),
        ]
        return listing


def original_video(name: str, media: Media) -> Record:
    """The record of the video that has this path, without extension, in one of the original datasets."""
    for origin, naming in ORIGINALS.items():
        with suppress(Unfit):
            record = naming.identify(name, media)
            return replace(record, tags={**(record.tags or {}), "origin": origin})
    raise Unfit("not named after a video of OULU-NPU, CASIA-FASD, Replay-Attack or MSU-MFSD")


def flattened_video(split: str, name: str, media: Media) -> Record:
    """`original_video` for a name that has the video's folder as a prefix, as in FLIP and SA-FAS."""
    if casia := re.fullmatch(r"(\d+)_(?:nm_)?([1-8]|hr_[1-4])", name):
        name = f"{split}_release/{casia[1]}/{casia[2]}"
    elif replay := re.fullmatch(r"(real|fixed|hand)_(.*_session.*)", name):
        folder = "real" if replay[1] == "real" else f"attack/{replay[1]}"
        name = f"{'devel' if split == 'dev' else split}/{folder}/{replay[2]}"
    return original_video(name, media)
