"""Labeled Faces in the Wild: `<name>/<name>_0001.jpg` and pairs.txt, as downloaded or already aligned."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from datamodules.errors import DataError
from datamodules.faces.media import IMAGE_SUFFIXES, ImageFile
from datamodules.sources.aligned import as_aligned, look_aligned
from datamodules.sources.face_trees import count_notes, image_key, only_one
from datamodules.sources.files import named, suffix, walk
from datamodules.sources.labels_table import other_columns
from datamodules.sources.official_pairs import read_pairs, with_folds
from datamodules.sources.own_files import LABELS_FILE
from datamodules.sources.records import Listing, Record
from datamodules.tables import read_table

PAIR_LIST = "pairs.txt"
OFFICIAL_PAIRS = 6000


class MiddleOfPicture:
    """LFW centres each picture on the person named, whose face need not be the largest."""

    def centre(self, frame: int, width: int, height: int) -> tuple[float, float]:
        return width / 2, height / 2


def read(source: Path) -> Listing:
    paths = walk(source)
    records = _images(source, paths)
    # The list is a separate download, so it often lies beside the unpacked folder.
    pair_list = next((source / path for path in named(paths, PAIR_LIST)), source.resolve().parent / PAIR_LIST)
    if not pair_list.is_file():
        raise DataError(f"{source} has no {PAIR_LIST}. It is offered beside LFW's images; put it there.")
    positions = {_key(record.sample): position for position, record in enumerate(records)}
    pairs = read_pairs(pair_list, "lfw", positions)
    notes = count_notes({"LFW": len(pairs)}, {"LFW": OFFICIAL_PAIRS}, "pairs")
    tables = [source / path for path in named(paths, LABELS_FILE)[:1]]
    for table in tables:
        records = _with_columns(records, table)
    if look_aligned(records):
        records = as_aligned(records)
        notes.append("This copy's faces were aligned already, and are kept as they are.")
    return Listing(records, notes=notes, pairs=with_folds(pairs), lists=[pair_list, *tables])


def _images(source: Path, paths: list[str]) -> list[Record]:
    trees = defaultdict(list)
    hint = MiddleOfPicture()
    for path in paths:
        root, person, name = f"//{path}".rsplit("/", 2)
        if suffix(name) in IMAGE_SUFFIXES and name.lower().startswith(f"{person.lower()}_"):
            trees[root.lstrip("/")].append(
                Record(f"{person}/{name}", ImageFile(source / path), person, hint=hint)
            )
    if not trees:
        raise DataError(
            f"{source} holds no images such as Aaron_Eckhart/Aaron_Eckhart_0001.jpg. Unpack LFW in it."
        )
    return trees[only_one(source, trees, "tree of images")]


def _with_columns(records: list[Record], table: Path) -> list[Record]:
    rows = read_table(table, ["path"])
    tags = dict(zip(map(_key, rows["path"]), other_columns(rows, ["path", "identity"]), strict=True))
    if not any(_key(record.sample) in tags for record in records):
        raise DataError(f"{table} lists none of the images. Give paths such as {records[0].sample}.")
    return [replace(record, tags=tags.get(_key(record.sample))) for record in records]


def _key(path: str) -> str:
    """The `image_key` that `read_pairs` looks for, whatever folders lie above the person's."""
    return "/".join(["lfw", *image_key(path).split("/")[-2:]])
