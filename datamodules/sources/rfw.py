"""Racial Faces in the Wild: loose images with pair and landmark lists, or aligned pairs in .bin files."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from datamodules.errors import DataError
from datamodules.faces.media import IMAGE_SUFFIXES
from datamodules.sources.face_trees import (
    RACES,
    count_notes,
    find_trees,
    image_key,
    only_one,
    positions_by_key,
)
from datamodules.sources.files import named, read_lines, walk
from datamodules.sources.pickles import load_pickle
from datamodules.sources.records import Listing, Record

FOLDS = 10
OFFICIAL_PAIRS = dict.fromkeys(RACES, 6000)
OFFICIAL_IMAGES = {"African": 10_415, "Asian": 9_688, "Caucasian": 10_196, "Indian": 10_308}
Pair = tuple[int, int, int]  # two positions among the records, and 1 if they show the same person


@dataclass(frozen=True, slots=True)
class PackedImage:
    path: Path  # the .bin file
    content: bytes

    def encoded(self) -> bytes:
        return self.content


def read(source: Path) -> Listing:
    """The images if they are there with their pair lists, since only they name the people."""
    paths = walk(source, {".txt", ".bin", *IMAGE_SUFFIXES})
    trees, skipped = find_trees(source, paths, RACES)
    pair_lists, bins = (_by_race(source, paths, ending) for ending in ("_pairs.txt", "_test.bin"))
    if trees and pair_lists:
        listing = Listing(trees[only_one(source, trees, "tree of images")], skipped)
        positions = positions_by_key(listing.records)
        pairs = {race: read_pairs(path, race, positions) for race, path in pair_lists.items()}
        _add_landmarks(listing, _by_race(source, paths, "_lmk.txt"))
        listing.notes += count_notes(Counter(r.group for r in listing.records), OFFICIAL_IMAGES, "images")
    elif bins:
        listing = Listing(
            [], notes=["RFW's .bin files name nobody, so overlap with training data is unchecked."]
        )
        pairs = {race: _read_bin(path, race, listing.records) for race, path in bins.items()}
    else:
        raise DataError(
            f"{source} holds neither <Race>_test.bin files nor both <Race>_pairs.txt lists and "
            "<Race>/<identity>/ images. Unpack the download and give the folder that holds all of it."
        )
    listing.pairs = pd.concat(map(_with_folds, pairs.values()), ignore_index=True)
    listing.notes += count_notes({race: len(rows) for race, rows in pairs.items()}, OFFICIAL_PAIRS, "pairs")
    return listing


def read_pairs(path: Path, race: str, positions: dict[str, int]) -> list[Pair]:
    """Lines are `id n1 n2` (genuine) or `id1 n1 id2 n2`. `positions` is by `image_key`."""
    lines = read_lines(path)
    if lines and all(map(str.isdecimal, fields := lines[0][1].split())) and len(fields) == 2:
        lines = lines[1:]  # LFW's header: folds, and pairs of each kind per fold
    pairs = []
    for number, line in lines:
        fields = line.split()
        genuine = len(fields) == 3
        if genuine:
            fields.insert(2, fields[0])
        if len(fields) != 4 or not (fields[1] + fields[3]).isdecimal():
            raise DataError(
                f"{path}, line {number}: expected `id n1 n2` or `id1 n1 id2 n2`, not {line[:80]!r}."
            )
        images = [f"{race}/{name}/{name}_{n:0>4}.jpg" for name, n in (fields[:2], fields[2:])]
        if missing := [image for image in images if image_key(image) not in positions]:
            raise DataError(
                f"{path}, line {number}: there is no image {missing[0]}. Unpack the download again."
            )
        pairs.append((positions[image_key(images[0])], positions[image_key(images[1])], int(genuine)))
    if not pairs:
        raise DataError(f"{path} lists no pairs. Unpack the download again.")
    return pairs


def read_landmarks(path: Path) -> dict[str, tuple[float, ...]]:
    """Five (x, y) points by `image_key`. Lines are a path, a label and ten numbers."""
    landmarks = {}
    for number, line in read_lines(path):
        image, *fields = line.rsplit(None, 11)
        try:
            points = tuple(map(float, fields[1:]))
        except ValueError:
            points = ()
        if len(points) != 10 or not all(map(math.isfinite, points)):
            raise DataError(
                f"{path}, line {number}: expected a path, a label and ten numbers, not {line[:80]!r}."
            )
        landmarks[image_key(image)] = points
    return landmarks


def _by_race(source: Path, paths: list[str], ending: str) -> dict[str, Path]:
    found = {race: named(paths, race + ending) for race in RACES}
    return {race: source / only_one(source, files, race + ending) for race, files in found.items() if files}


def _add_landmarks(listing: Listing, lists: dict[str, Path]) -> None:
    landmarks = {key: points for path in lists.values() for key, points in read_landmarks(path).items()}
    listing.records = [replace(r, landmarks=landmarks.get(image_key(r.sample))) for r in listing.records]
    if without := sum(record.landmarks is None for record in listing.records):
        listing.notes.append(f"{without:,} images are in no <Race>_lmk.txt, so the detector aligns them.")


def _read_bin(path: Path, race: str, records: list[Record]) -> list[Pair]:
    """Append each distinct image to `records`: the file repeats one for every pair that holds it."""
    match load_pickle(path):
        case [list(images), list() | np.ndarray(ndim=1) as flags] if len(images) == 2 * len(flags) > 0:
            pass
        case _:
            raise DataError(f"{path} does not hold a list of images and one flag for each two of them.")
    contents = [image.tobytes() if _is_byte_array(image) else image for image in images]
    if not all(isinstance(content, bytes) for content in contents):
        raise DataError(f"{path} holds something other than image files. Use the file as it was distributed.")
    if not all(isinstance(flag, int | np.bool_ | np.integer) and flag in (0, 1) for flag in flags):
        raise DataError(
            f"{path} has a flag that is neither true nor false. Use the file as it was distributed."
        )
    positions: dict[bytes, int] = {}
    for number, content in enumerate(contents):
        if content not in positions:
            positions[content] = len(records)
            records.append(Record(f"{race}/{number:05}", PackedImage(path, content), "", group=race))
    sides = [positions[content] for content in contents]
    return list(zip(sides[::2], sides[1::2], map(int, flags), strict=True))


def _is_byte_array(image: object) -> bool:
    return isinstance(image, np.ndarray) and image.dtype == np.uint8


def _with_folds(pairs: list[Pair]) -> pd.DataFrame:
    """Folds are contiguous blocks, numbered from 1."""
    table = pd.DataFrame(pairs, columns=["a", "b", "label"])
    return table.assign(fold=table.index * FOLDS // len(table) + 1)
