"""The user's own faces: `<identity>/` or `<group>/<identity>/` folders, or a labels.csv."""

import posixpath
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from datamodules.errors import DataError
from datamodules.faces.media import ImageFile
from datamodules.sources.labels_table import other_columns, read_labels
from datamodules.sources.own_files import LABELS_FILE, OwnFiles, own_files
from datamodules.sources.own_folders import names_nobody, numbered_folder, split_position, wrapper_depth
from datamodules.sources.records import Listing, Record, Skipped
from datamodules.sources.spelling import folded, one_spelling, spelling_notes

LAYOUTS = f"Put the images in <identity>/ or <group>/<identity>/ folders, or list them in a {LABELS_FILE}."
SPLITS_IGNORED = (
    "Folders such as train/ and test/ were ignored, so a name in both is one person: `fit` holds identities "
    "out itself. To test on one of those folders, prepare each under its own --name."
)
Names = dict[str, list[str]]  # by folder: those of its parts that may be a group or a person


def read(source: Path, subject_folder: int | None = None) -> Listing:
    files = own_files(source, subject_folder, stills_only=True)
    return _read_table(files, files.table) if files.table else _read_folders(files, subject_folder)


def _read_table(files: OwnFiles, table: Path) -> Listing:
    rows, skipped = read_labels(files, table, ["identity"])
    rows = rows.sort_values("path")
    notes = spelling_notes(rows["identity"])
    rows = rows.assign(identity=one_spelling(rows["identity"]))
    nameless = rows["identity"] == ""
    reason = f"no identity in {table.name}"
    skipped += [Skipped(files.table_prefix + path, reason) for path in rows["path"][nameless]]
    rows = rows[~nameless]
    if rows.empty:
        raise DataError(f"{table} has an empty identity column. Name the person in each image.")
    groups: dict[str, str] = {}  # by identity
    lines: dict[str, int] = {}  # where each got its group
    for line, identity, group in zip(
        rows.index, rows["identity"], one_spelling(rows.get("group", ())), strict=False
    ):
        if group:
            earlier, earlier_line = groups.setdefault(identity, group), lines.setdefault(identity, line)
            if earlier != group:
                raise DataError(
                    f"{table}: lines {earlier_line} and {line} put identity {identity} in both {earlier} and "
                    f"{group}. Give each person one group, and different people different identities."
                )
    all_tags = other_columns(rows, ["path", "identity", "group"])
    records = [
        Record(path, ImageFile(table.parent / path), identity, group=groups.get(identity, ""), tags=tags)
        for path, identity, tags in zip(rows["path"], rows["identity"], all_tags, strict=True)
    ]
    if groups and (ungrouped := len(set(rows["identity"]) - set(groups))):
        notes.append(f"{ungrouped:,} identities have no group, and form the group `unknown`.")
    return Listing(records, skipped, notes, lists=[table])


def _read_folders(files: OwnFiles, subject_folder: int | None) -> Listing:
    paths, skipped = files.samples()
    folders = [path.rpartition("/")[0] for path in paths]
    sizes = Counter(folders)
    names, notes = _without_splits(sizes)
    if subject_folder:
        names = {
            folder: [name] for folder in names if (name := numbered_folder(names[folder], subject_folder))
        }
    else:
        names = _at_usual_depth(_without_recordings(names), sizes)
    if not names:
        raise DataError(f"{files.folder} holds no folders of images. {LAYOUTS}")
    owners, more_notes = _owners(names)
    wrapper = posixpath.commonpath([posixpath.dirname(folder) for folder in names])
    records = []
    for path, folder in zip(paths, folders, strict=True):
        if folder in owners:
            group, identity = owners[folder]
            sample = path[len(wrapper) :].lstrip("/")
            records.append(Record(sample, ImageFile(files.folder / path), identity, group=group))
        else:
            skipped.append(Skipped(path, "not at the depth of most images"))
    return Listing(records, skipped, notes + more_notes)


def _without_splits(folders: Collection[str]) -> tuple[Names, list[str]]:
    """Where only a few folders have a split's name, they are people called Dev or Val."""
    names = {folder: folder.split("/") for folder in folders if folder}
    wrapper = wrapper_depth(names.values())
    marked = {folder: at for folder in names if (at := split_position(names[folder], wrapper)) is not None}
    if 2 * len(marked) <= len(names):
        return names, []
    splits = {folded(names[folder].pop(position)) for folder, position in marked.items()}
    return {folder: parts for folder, parts in names.items() if parts}, [SPLITS_IGNORED] if len(
        splits
    ) > 1 else []


def _without_recordings(names: Names) -> Names:
    """In ann/clip03/, ann is the person, unless there would be only one."""
    trimmed = {folder: list(parts) for folder, parts in names.items()}
    for parts in trimmed.values():
        while len(parts) > 1 and names_nobody(parts[-1]):
            parts.pop()
    return trimmed if len(set(map(tuple, trimmed.values()))) > 1 else names


def _at_usual_depth(names: Names, sizes: Counter[str]) -> Names:
    """The folders at the depth of most images, each as `[identity]` or `[group, identity]`."""
    depths: Counter[int] = Counter()
    for folder, parts in names.items():
        depths[len(parts)] += sizes[folder]
    depth = max(depths, key=depths.__getitem__, default=0)
    names = {folder: parts for folder, parts in names.items() if len(parts) == depth}
    wrapper = wrapper_depth([parts[:-1] for parts in names.values()])
    if depth - wrapper > 2:
        raise DataError(
            f"{next(iter(names))}/ is nested too deeply to tell who is who. {LAYOUTS} "
            "Or say which folder names the person with --subject_folder."
        )
    return {folder: parts[wrapper:] for folder, parts in names.items()}


def _owners(names: Names) -> tuple[dict[str, tuple[str, str]], list[str]]:
    """Each folder's group and identity, and notes on how they were read."""
    groups = one_spelling("".join(parts[:-1]) for parts in names.values())
    people = one_spelling(parts[-1] for parts in names.values())
    groups_of_name = Counter(name for _, name in dict.fromkeys(zip(groups, people, strict=True)))
    owners = {
        folder: (group, name if groups_of_name[name] == 1 else f"{group}/{name}")
        for folder, group, name in zip(names, groups, people, strict=True)
    }
    notes = []
    if distinct := sorted(set(groups) - {""}):
        notes.append(
            f"Read as <group>/<identity>/: {len(distinct):,} groups, such as {', '.join(distinct[:3])}. "
            "If those are the people, say so with --subject_folder."
        )
    if repeated := [name for name, count in groups_of_name.items() if count > 1]:
        notes.append(
            f"{len(repeated):,} names, such as {repeated[0]}, occur in several groups and are taken as "
            "different people. If they are the same, say which folder names them with --subject_folder."
        )
    return owners, notes + spelling_notes(parts[-1] for parts in names.values())
