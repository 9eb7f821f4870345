"""The user's own videos and stills, labelled by class folders or by a labels.csv. Each file is one sample."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from datamodules.errors import DataError
from datamodules.faces.media import media_file
from datamodules.sources.labels_table import other_columns, read_labels
from datamodules.sources.naming import UNSPECIFIED, Unfit, labelled, require_records
from datamodules.sources.own_files import OwnFiles, own_files
from datamodules.sources.own_folders import (
    SPLITS,
    Place,
    find_subjects,
    numbered_folder,
    split_position,
    wrapper_depth,
)
from datamodules.sources.records import Listing, Record, Skipped
from datamodules.sources.spelling import folded, one_spelling, spelling_notes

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


def read(source: Path, subject_folder: int | None = None) -> Listing:
    files = own_files(source, subject_folder)
    listing = _read_table(files, files.table) if files.table else _read_folders(files, subject_folder)
    unsplit = [record.sample for record in listing.records if not record.split]
    if 0 < len(unsplit) < len(listing.records):
        raise DataError(
            f"In {source}, some files are marked train, dev or test, but {unsplit[0]} is not. "
            "Mark all or none. If Dev or Val is a person, list the files in a labels.csv."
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
    return FAMILIES.get(re.sub(r"[\s_-]", "", folded(word)))


def _read_folders(files: OwnFiles, subject_folder: int | None) -> Listing:
    paths, skipped = files.samples()
    folders = [path.rpartition("/")[0] for path in paths]
    parts = {folder: folder.split("/") for folder in dict.fromkeys(folders)}
    attacks, reasons = {}, {}
    for folder, names in parts.items():
        try:
            attacks[folder] = _attack(names)
        except Unfit as reason:
            reasons[folder] = str(reason)
    wrapper = wrapper_depth([parts[folder] for folder in attacks])
    splits, places = {}, {}
    for folder, attack in attacks.items():
        position = split_position(parts[folder], wrapper)
        splits[folder] = "" if position is None else SPLITS[folded(parts[folder].pop(position))]
        places[folder] = _place(parts[folder], is_live=not attack)
    subjects, notes = _subjects(places, subject_folder)
    listing = Listing([], notes=notes)
    for path, folder in zip(paths, folders, strict=True):
        if folder in reasons:
            listing.skipped.append(Skipped(path, reasons[folder]))
        else:
            media = media_file(files.folder / path)
            listing.records.append(
                labelled(path, media, subjects[folder], attacks[folder], split=splits[folder])
            )
    listing.skipped += skipped
    require_records(listing, files.folder, "liveness data", "live/a.mp4 and print/b.jpg, or a labels.csv")
    return listing


def _attack(names: list[str]) -> str:
    families = {family for name in names if (family := _family(name)) is not None}
    if not families:
        raise Unfit("not in a class folder such as live/, print/ or replay/")
    if len(families) > 1 and "" not in families:
        families.discard(UNSPECIFIED)
    if len(families) > 1:
        raise Unfit("its folders name different classes")
    return families.pop()


def _place(names: list[str], is_live: bool) -> Place:
    first = next(depth for depth, name in enumerate(names) if _family(name) is not None)
    return Place(names[:first], [name for name in names[first:] if _family(name) is None], is_live)


def _subjects(places: dict[str, Place], number: int | None) -> tuple[dict[str, str], list[str]]:
    """By folder, with notes on how they were read."""
    if number:
        found = {
            folder: numbered_folder([*place.above, *place.below], number) for folder, place in places.items()
        }
    else:
        found = find_subjects(places)
    notes = spelling_notes(found.values())
    for folder, place in places.items():
        if not number and (place.above or list(place.below) not in ([], [found[folder]])):
            notes.append(
                f"In {folder}/, the person was taken to be {found[folder] or 'unknown'}. "
                "If another folder names them, say which with --subject_folder."
            )
            break
    return dict(zip(found, one_spelling(found.values()), strict=True)), notes


def _read_table(files: OwnFiles, table: Path) -> Listing:
    rows, skipped = read_labels(files, table, ["label"])
    rows = rows.sort_values("path")
    listing = Listing([], skipped, lists=[table])
    if "subject" in rows:
        rows["subject"] = ["" if folded(name) in NO_VALUE else name for name in rows["subject"]]
        listing.notes += spelling_notes(rows["subject"])
    rows = rows.assign(**{name: one_spelling(rows[name]) for name in ("subject", "group") if name in rows})
    all_tags = other_columns(rows, ["path", "label", "attack", "subject", "group", "split"])
    for line, row, tags in zip(rows.index, rows.to_dict("records"), all_tags, strict=True):
        try:
            listing.records.append(_record(table.parent, row, tags))
        except Unfit as reason:
            raise DataError(f"{table}, line {line}: {reason}.") from reason
    if rows["label"].isin(NUMERIC_LABELS).any():
        listing.notes.append(
            "Label 1 was read as live and 0 as attack. If yours are the reverse, write the words."
        )
    return listing


def _record(folder: Path, row: Mapping[str, str], tags: Mapping[str, str]) -> Record:
    label, kind, split = row["label"], row.get("attack", "").lower(), row.get("split", "").lower()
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
        row.get("subject", ""),
        attack,
        group=row.get("group", ""),
        split=SPLITS.get(split, ""),
        tags=tags,
    )
