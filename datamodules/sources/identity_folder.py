"""The user's own faces: `<identity>/` or `<group>/<identity>/` folders, or a labels.csv."""

import posixpath
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from datamodules.errors import DataError
from datamodules.faces.media import IMAGE_SUFFIXES, ImageFile
from datamodules.sources.files import walk
from datamodules.sources.labels_table import LABELS_FILE, find_labels, other_columns, read_labels
from datamodules.sources.records import Listing, Record, Skipped

LAYOUTS = f"Put the images in <identity>/ or <group>/<identity>/ folders, or list them in a {LABELS_FILE}."


def read(source: Path) -> Listing:
    table = find_labels(source)
    return _read_table(table) if table else _read_folders(source)


def _read_table(table: Path) -> Listing:
    rows, skipped = read_labels(table, ["identity"], IMAGE_SUFFIXES)
    skipped += [
        Skipped(path, f"no identity in {table.name}") for path in rows["path"][rows["identity"] == ""]
    ]
    rows = rows[rows["identity"] != ""].sort_values("path")
    if rows.empty:
        raise DataError(f"{table} has an empty identity column. Name the person in each image.")
    identities = _one_spelling(rows["identity"])
    groups: dict[str, tuple[str, int]] = {}  # by identity, with the line that gave it
    for line, identity, group in zip(
        rows.index, identities, _one_spelling(rows.get("group", ())), strict=False
    ):
        if group:
            earlier, earlier_line = groups.setdefault(identity, (group, line))
            if earlier != group:
                raise DataError(
                    f"{table}: lines {earlier_line} and {line} put identity {identity} in both {earlier} and "
                    f"{group}. Give each person one group, and different people different identities."
                )
    tags = other_columns(rows, ["path", "identity", "group"])
    records = [
        Record(
            path,
            ImageFile(table.parent / path),
            identity,
            group=groups.get(identity, ("",))[0],
            tags=its_tags,
        )
        for path, identity, its_tags in zip(rows["path"], identities, tags, strict=True)
    ]
    notes = []
    if groups and (ungrouped := len(set(identities) - set(groups))):
        notes.append(f"{ungrouped:,} identities have no group, and form the group `unknown`.")
    if respelt := sorted(set(rows["identity"]) - set(identities)):
        notes.append(
            f"Names that differ only in letter case or encoding, such as {respelt[0]}, are one person."
        )
    return Listing(records, skipped, notes)


def _one_spelling(names: Iterable[str]) -> list[str]:
    """Each name as it is first spelt."""
    first: dict[str, str] = {}
    return [first.setdefault(unicodedata.normalize("NFKC", name).casefold(), name) for name in names]


def _read_folders(source: Path) -> Listing:
    paths = walk(source, IMAGE_SUFFIXES)
    depths = Counter(path.count("/") for path in paths if "/" in path)
    if not depths:
        raise DataError(f"{source} holds no folders of images. {LAYOUTS}")
    [(depth, _)] = depths.most_common(1)
    skipped = [Skipped(path, "not at the depth of most images") for path in paths if path.count("/") != depth]
    paths = [path for path in paths if path.count("/") == depth]
    # Folders that wrap all the others say nothing about anyone.
    wrapper = posixpath.commonpath({posixpath.dirname(posixpath.dirname(path)) for path in paths})
    samples = [path[len(wrapper) :].lstrip("/") for path in paths]
    if samples[0].count("/") > 2:
        raise DataError(f"{source} is nested too deeply to tell who is who, as in {paths[0]}. {LAYOUTS}")
    owners = {folder: folder.rpartition("/")[::2] for folder in map(posixpath.dirname, samples)}
    groups_of_name = Counter(name for _, name in owners.values())
    records = []
    for sample, path in zip(samples, paths, strict=True):
        group, name = owners[posixpath.dirname(sample)]
        identity = name if groups_of_name[name] == 1 else f"{group}/{name}"
        records.append(Record(sample, ImageFile(source / path), identity, group=group))
    notes = []
    if groups := sorted({group for group, _ in owners.values()} - {""}):
        notes.append(f"Read as <group>/<identity>/: {len(groups):,} groups, such as {', '.join(groups[:3])}.")
    if repeated := [name for name, count in groups_of_name.items() if count > 1]:
        notes.append(
            f"{len(repeated):,} names, such as {repeated[0]}, occur in several groups and are taken as "
            f"different people. If they are the same, describe the images in a {LABELS_FILE}."
        )
    return Listing(records, skipped, notes)
