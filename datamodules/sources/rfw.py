"""Racial Faces in the Wild: loose images with pair and landmark lists, or aligned pairs in .bin files."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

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
from datamodules.sources.official_pairs import read_bin, read_pairs, with_folds
from datamodules.sources.records import Listing

OFFICIAL_PAIRS = dict.fromkeys(RACES, 6000)
OFFICIAL_IMAGES = {"African": 10_415, "Asian": 9_688, "Caucasian": 10_196, "Indian": 10_308}


def read(source: Path) -> Listing:
    """The images if they are there with their pair lists, since only they name the people."""
    paths = walk(source, {".txt", ".bin", *IMAGE_SUFFIXES})
    trees, skipped = find_trees(source, paths, RACES)
    pair_lists, bins = (_by_race(source, paths, ending) for ending in ("_pairs.txt", "_test.bin"))
    if trees and pair_lists:
        listing = Listing(trees[only_one(source, trees, "tree of images")], skipped)
        positions = positions_by_key(listing.records)
        pairs = {race: read_pairs(path, race, positions) for race, path in pair_lists.items()}
        landmark_lists = _by_race(source, paths, "_lmk.txt")
        _add_landmarks(listing, landmark_lists)
        listing.lists += [*pair_lists.values(), *landmark_lists.values()]
        listing.notes += count_notes(Counter(r.group for r in listing.records), OFFICIAL_IMAGES, "images")
    elif bins:
        listing = Listing(
            [], notes=["RFW's .bin files name nobody, so overlap with training data is unchecked."]
        )
        pairs = {race: read_bin(path, race, listing.records, race) for race, path in bins.items()}
    else:
        raise DataError(
            f"{source} holds neither <Race>_test.bin files nor both <Race>_pairs.txt lists and "
            "<Race>/<identity>/ images. Unpack the download and give the folder that holds all of it."
        )
    listing.pairs = pd.concat(map(with_folds, pairs.values()), ignore_index=True)
    listing.notes += count_notes({race: len(rows) for race, rows in pairs.items()}, OFFICIAL_PAIRS, "pairs")
    return listing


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
