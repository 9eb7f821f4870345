"""The user's own videos and stills, labelled by class folders or by a labels.csv. Each file is one sample."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from datamodules.errors import DataError
from datamodules.faces.media import IMAGE_SUFFIXES, VIDEO_SUFFIXES, media_file
from datamodules.sources.files import walk
from datamodules.sources.labels_table import find_labels, other_columns, read_labels
from datamodules.sources.naming import UNSPECIFIED, Unfit, collect, labelled, require_records
from datamodules.sources.records import Listing, Record

SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES
CLASS_WORDS = {
    "": "live real genuine bonafide authentic",
    UNSPECIFIED: "attack spoof spoofed spoofing fake imposter impostor",
    "print": "print printed photo paper printedphoto",
    "replay": "replay screen display videoreplay",
    "mask": "mask 3dmask",
    "makeup": "makeup",
    "mannequin": "mannequin",
    "partial": "partial",
}
FAMILIES = {
    word + ending: family
    for family, words in CLASS_WORDS.items()
    for word in words.split()
    for ending in (("", "s", "attack", "attacks") if family else ("", "s"))
    if word + ending != "photos"  # a folder of that name may hold any class
}
NUMERIC_LABELS = {"1": "", "0": UNSPECIFIED, "1.0": "", "0.0": UNSPECIFIED}
NO_VALUE = frozenset({"", "none", "na", "n/a", "nan", "null", "unknown", "-", "?"})
SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "devel", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def read(source: Path) -> Listing:
    table = find_labels(source)
    listing = _read_table(table) if table else _read_folders(source)
    unsplit = [record.sample for record in listing.records if not record.split]
    if 0 < len(unsplit) < len(listing.records):
        raise DataError(
            f"In {source}, some files are marked train, dev or test, but {unsplit[0]} is not. "
            "Mark all or none."
        )
    if unknown := sum(not record.subject for record in listing.records):
        listing.notes.append(
            f"{unknown} samples have no subject, so no dev set can be held out of this dataset. "
            "To train on it, add subjects or name a dev set with --data.dev."
        )
    return listing


@lru_cache(maxsize=1024)
def _family(word: str) -> str | None:
    """The attack family that a class word stands for: "" if it means live, None if it is no class word."""
    return FAMILIES.get(re.sub(r"[\s_-]", "", word.lower()))


def _read_folders(source: Path) -> Listing:
    def record(path: str) -> Record:
        folders = path.split("/")[:-1]
        classes = {
            depth: family for depth, name in enumerate(folders) if (family := _family(name)) is not None
        }
        if not classes:
            raise Unfit("not in a class folder such as live/, print/ or replay/")
        families = set(classes.values())
        named = families - {UNSPECIFIED} if len(families) > 1 and "" not in families else families
        if len(named) > 1:
            raise Unfit("its folders name different classes")
        splits = [SPLITS[name.lower()] for name in folders if name.lower() in SPLITS]
        below = [name for name in folders[max(classes) + 1 :] if name.lower() not in SPLITS]
        subject, split = below[0] if below else "", splits[-1] if splits else ""
        return labelled(path, media_file(source / path), subject, named.pop(), split=split)

    listing = collect(walk(source, SUFFIXES), record)
    require_records(listing, source, "liveness data", "live/a.mp4 and print/b.jpg, or a labels.csv")
    return listing


def _read_table(table: Path) -> Listing:
    rows, skipped = read_labels(table, ["label"], SUFFIXES)
    records = []
    tags = other_columns(rows, ["path", "label", "attack", "subject", "group", "split"])
    for line, row, its_tags in zip(rows.index, rows.to_dict("records"), tags, strict=True):
        try:
            records.append(_record(table.parent, row, its_tags))
        except Unfit as reason:
            raise DataError(f"{table}, line {line}: {reason}.") from reason
    listing = Listing(sorted(records, key=lambda record: record.sample), skipped)
    if rows["label"].isin(NUMERIC_LABELS).any():
        listing.notes.append(
            "Label 1 was read as live and 0 as attack. If yours are the reverse, write the words."
        )
    return listing


def _record(folder: Path, row: Mapping[str, str], tags: Mapping[str, str]) -> Record:
    label, kind, split = row["label"], row.get("attack", "").lower(), row.get("split", "").lower()
    subject = row.get("subject", "")
    attack = NUMERIC_LABELS.get(label, _family(label))
    if attack is None:
        raise Unfit(f"the label {label!r:.40} is not known. Write live or attack")
    if kind not in NO_VALUE:
        family = kind if _family(kind) is None else _family(kind)
        if bool(family) != bool(attack):
            raise Unfit(f"the label {label!r} contradicts the attack type {kind!r:.40}. Correct one of them")
        if family and family != UNSPECIFIED:
            attack = family
    if split and split not in SPLITS:
        raise Unfit(f"the split {split!r:.40} is not known. Write train, dev or test")
    return labelled(
        row["path"],
        media_file(folder / row["path"]),
        "" if subject.lower() in NO_VALUE else subject,
        attack,
        group=row.get("group", ""),
        split=SPLITS.get(split, ""),
        tags=tags,
    )
