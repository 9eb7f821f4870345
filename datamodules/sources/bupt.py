"""What BUPT's two training sets share: a RecordIO form with a race list, and a tree of unaligned images."""

from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from datamodules.errors import DataError
from datamodules.faces.media import IMAGE_SUFFIXES
from datamodules.sources.face_trees import RACES, count_notes, find_trees, only_one
from datamodules.sources.files import files_in, read_lines, suffix, walk
from datamodules.sources.recordio import RecordImage, find_index, list_images
from datamodules.sources.records import Listing, Record

RACE_CODES = {"0": "Caucasian", "1": "Indian", "2": "Asian", "3": "African"}


class Edition(NamedTuple):
    words: tuple[str, ...]  # in the names of its files and folders
    record_images: Mapping[str, int]  # official counts by race, where they are known
    tree_images: Mapping[str, int]
    identities: int = 0  # the official total, where the images are not known
    record_notes: tuple[str, ...] = ()


class Person(NamedTuple):
    name: str
    race: str
    images: int


def read_bupt(source: Path, edition: Edition) -> Listing:
    """The RecordIO form if it is there, since it is aligned already."""
    paths = [source.name] if source.is_file() else walk(source, {".rec", *IMAGE_SUFFIXES})
    folder = source.parent if source.is_file() else source
    trees, skipped = find_trees(folder, paths, RACES)
    forms = _of_edition([*(path for path in paths if suffix(path) == ".rec"), *trees], edition)
    if not forms:
        raise DataError(
            f"{source} holds neither a .rec file nor <race>/<identity>/ folders of images. "
            "Unpack the download and give its folder."
        )
    if packed := [form for form in forms if form not in trees]:
        rec = folder / only_one(source, packed, ".rec file")
        listing = _read_packed(rec, folder, edition)
    else:
        listing = Listing(trees[only_one(source, forms, "tree of images")], skipped)
    images = Counter(record.group for record in listing.records)
    listing.notes += count_notes(images, edition.record_images if packed else edition.tree_images, "images")
    identities = len({(record.group, record.subject) for record in listing.records})
    if edition.identities and identities != edition.identities:
        listing.notes.append(f"This copy has {identities:,} identities (official {edition.identities:,}).")
    return listing


def _of_edition(names: Collection[str], edition: Edition) -> list[str]:
    """Both sets may lie in one folder."""
    return [name for name in names if any(word in name.lower() for word in edition.words)] or list(names)


def _read_packed(rec: Path, source: Path, edition: Edition) -> Listing:
    index = find_index(rec)
    race_list = _find_race_list(rec, source, edition)
    people = _read_race_list(race_list)
    images = list_images(rec, index)
    labels, counts = np.unique(images.labels, return_counts=True)
    sizes = dict(zip(labels.tolist(), counts.tolist(), strict=True))
    cure = "Use the list that was distributed with it."
    if unlisted := [label for label in sizes if label not in people]:
        raise DataError(f"{race_list} has no identity {unlisted[0]:.9g}, which {rec} holds. {cure}")
    # Another set's list has the same labels, and would give them the wrong races.
    if 2 * sum(people[label].images != size for label, size in sizes.items()) > len(sizes):
        raise DataError(f"{race_list} and {rec} disagree on most identities' image counts. {cure}")
    owners = (people[label] for label in images.labels.tolist())
    records = [
        Record(f"{owner.name}/{key}", RecordImage(rec, offset), owner.name, group=owner.race)
        for key, offset, owner in zip(images.keys.tolist(), images.offsets.tolist(), owners, strict=True)
    ]
    return Listing(records, notes=list(edition.record_notes), lists=[index, race_list])


def _find_race_list(rec: Path, source: Path, edition: Edition) -> Path:
    """It is a separate download, so it often lies beside the unpacked folder rather than in it."""
    lists = {source / path for path in walk(source, {".lst"})} or files_in(
        rec.resolve().parent.parent, ".lst"
    )
    if not lists:
        raise DataError(
            f"{rec} has no race list, and its records hold no race. Download the .lst file that is offered "
            f"beside the archive (train_balancedface.lst for Balancedface), and put it in {rec.parent}."
        )
    names = {f"{path.parent.name}/{path.name}": path for path in sorted(lists)}
    by_name = [name for name, path in names.items() if edition.words[0] in path.name.lower()]
    return names[only_one(source, by_name or _of_edition(names, edition), ".lst file")]


def _read_race_list(path: Path) -> dict[float, Person]:
    """By identity label. Row order is not relied on: nothing says that it is the records' order."""
    rows: Counter[tuple[str, str, str]] = Counter()
    for number, line in read_lines(path):
        image, label, race = ["", "", *line.rsplit(None, 2)][-3:]
        folder = image.replace("\\", "/").rpartition("/")[0]
        if not (folder and label.isdecimal() and race in RACE_CODES):
            raise DataError(
                f"{path}, line {number}: expected `<identity>/<file>`, an identity number and a race from "
                f"0 to 3, not {line[:80]!r}. Use the list as it was distributed."
            )
        rows[label, folder, race] += 1
    people: dict[float, Person] = {}
    for (label, folder, race), images in rows.items():
        person = Person(folder.rpartition("/")[2], RACE_CODES[race], images)
        if (earlier := people.setdefault(float(label), person)) is not person:
            raise DataError(
                f"{path} gives identity {label} as both {earlier.name} ({earlier.race}) and {person.name} "
                f"({person.race}). Use the list as it was distributed."
            )
    return people
