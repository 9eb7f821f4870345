"""MSU-MFSD: `scene01/{real,attack}/*.{mp4,mov}`, with `{train,test}_sub_list.txt` naming the subjects."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from datamodules.errors import DataError
from datamodules.faces.media import Media, MediaFile
from datamodules.sources.files import find, read_lines
from datamodules.sources.hints import AnnotationFile, frame_and_two_points
from datamodules.sources.naming import FileNaming, Unfit, labelled
from datamodules.sources.records import FaceHint, Listing, Record

SUBJECTS = {
    "train": (2, 3, 5, 6, 7, 8, 9, 11, 12, 21, 22, 34, 53, 54, 55),
    "test": (1, 13, 14, 23, 24, 26, 28, 29, 30, 32, 33, 35, 36, 37, 39, 42, 48, 49, 50, 51),
}
OFFICIAL_SPLITS = {subject: split for split, subjects in SUBJECTS.items() for subject in subjects}
UPSIDE_DOWN = {f"real_client{subject:03d}_android_SD_scene01" for subject in (3, 5, 6, 7, 8, 9)}
ATTACKS = {None: "", "printed_photo": "print", "ipad_video": "replay", "iphone_video": "replay"}


def describe(
    match: re.Match[str], media: Media, hint: FaceHint | None, splits: Mapping[int, str] = OFFICIAL_SPLITS
) -> Record:
    name, label, subject, instrument = match.groups()
    name = name.replace("_sd_", "_SD_")
    if (label == "attack") != bool(instrument):
        raise Unfit("its name is partly that of a live video and partly that of an attack")
    if int(subject) not in splits:
        raise Unfit("its subject is in neither the train nor the test list")
    if name in UPSIDE_DOWN and isinstance(media, MediaFile):
        # Which way up their annotations are is not known.
        media, hint = replace(media, untagged_rotation=180), None
    return labelled(name, media, subject, ATTACKS[instrument], split=splits[int(subject)], hint=hint)


NAMING = FileNaming(
    title="MSU-MFSD",
    example="scene01/real/real_client001_android_SD_scene01.mp4",
    pattern=r"((real|attack)_client(\d{3})_(?:android|laptop)_sd_"
    r"(?:(ipad_video|iphone_video|printed_photo)_)?scene01)",
    describe=describe,
    counts={"train": (30, 90), "test": (40, 120)},
    hint=lambda video: AnnotationFile(video, ".face", frame_and_two_points),
)


def read(source: Path) -> Listing:
    splits: dict[int, str] = {}
    lists = {split: path for split in SUBJECTS if (path := find(source, f"{split}_sub_list.txt"))}
    for split, official in SUBJECTS.items():
        for subject in _read_subjects(lists[split]) if split in lists else official:
            if splits.setdefault(subject, split) != split:
                raise DataError(
                    f"Subject {subject} is in both the train and the test list in {source}. "
                    "Restore both lists, or remove both to get the official split."
                )
    listing = replace(NAMING, describe=partial(describe, splits=splits)).read(source)
    listing.lists += lists.values()
    return listing


def _read_subjects(path: Path) -> list[int]:
    lines = read_lines(path)
    if not lines:
        raise DataError(f"{path} is empty. Restore it, or remove it to get the official subjects.")
    for number, line in lines:
        if not re.fullmatch(r"[0-9]{1,3}", line):
            raise DataError(f"{path}, line {number}: expected a subject number such as 02, not {line!r:.40}.")
    return [int(line) for _, line in lines]
