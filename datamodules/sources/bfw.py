"""Balanced Faces in the Wild: one table of pairs, and up to three trees of the same images."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from datamodules.errors import DataError
from datamodules.faces.crops import TEMPLATE
from datamodules.faces.media import IMAGE_SUFFIXES
from datamodules.sources.aligned import image_size
from datamodules.sources.face_trees import count_notes, find_trees, image_key, only_one, positions_by_key
from datamodules.sources.files import named, suffix, walk
from datamodules.sources.pickled_tables import read_pickled_table
from datamodules.sources.pickles import load_pickle
from datamodules.sources.records import Listing, Record
from datamodules.tables import numbers, read_table

SUBGROUPS = [
    f"{race}_{sex}" for race in ("asian", "black", "indian", "white") for sex in ("females", "males")
]
OFFICIAL_IMAGES = dict.fromkeys(SUBGROUPS, 2500)
OFFICIAL_PAIRS = {"genuine": 242_519, "impostor": 681_379}
COLUMNS = ["fold", "p1", "p2", "label"]
LANDMARKS_FILE = "bfw-fiducials-5pts.pkl"
KEYPOINTS = ("left_eye", "right_eye", "nose", "mouth_left", "mouth_right")
# Where the five points lie in an aligned crop, by its width and height. The authors' aligner moves the
# template 8 pixels to the left, so resizing its crops would give another framing.
ALIGNED_POINTS = {
    (108, 124): tuple((TEMPLATE - [8, 0]).ravel().tolist()),
    (112, 112): tuple(TEMPLATE.ravel().tolist()),
}
Landmarks = dict[str, tuple[float, ...] | None]  # by `image_key`; None where the authors found no face


def read(source: Path) -> Listing:
    paths = walk(source, {".csv", ".pkl", *IMAGE_SUFFIXES})
    trees, skipped = find_trees(source, paths, SUBGROUPS)
    if not trees:
        raise DataError(
            f"{source} holds no folders such as {SUBGROUPS[0]}/n000009/. Unpack BFW's images in it."
        )
    table = _find_table(source, paths)
    landmark_files = [source / path for path in named(paths, LANDMARKS_FILE)[:1]]
    landmarks = read_landmarks(landmark_files[0]) if landmark_files else {}
    records, how = _framed(source, trees, landmarks)
    pairs = read_pairs(table, positions_by_key(records))

    notes = [how, *count_notes(Counter(record.group for record in records), OFFICIAL_IMAGES, "images")]
    kinds = {"genuine": int(pairs["label"].sum()), "impostor": int((pairs["label"] == 0).sum())}
    notes += count_notes(kinds, OFFICIAL_PAIRS, "pairs")
    if own := int((pairs["a"] == pairs["b"]).sum()):
        notes.append(f"{own:,} pairs hold one image twice. They are kept, as in the published table.")
    return Listing(records, skipped, notes, pairs, [table, *landmark_files])


def read_pairs(path: Path, positions: dict[str, int]) -> pd.DataFrame:
    """`positions` is by `image_key`."""
    table = (read_pickled_table if suffix(path.name) == ".pkl" else read_table)(path, COLUMNS)
    pairs = {}
    for side, column in (("a", "p1"), ("b", "p2")):
        codes, images = pd.factorize(table[column])  # each image is in about 90 pairs
        pairs[side] = np.array([positions.get(image_key(image), -1) for image in images])[codes]
        if len(missing := table[column][pairs[side] < 0]):
            raise DataError(
                f"{path}, line {missing.index[0]}: there is no image {missing.iloc[0]!r:.120}. "
                "Unpack the download again, or remove that image's pairs from the table."
            )
    for column, valid, rule in (
        ("label", (0, 1), "0 or 1"),
        ("fold", range(100), "a whole number under 100"),
    ):
        values = numbers(table[column], path)
        if len(wrong := values[~values.isin(valid)]):
            raise DataError(f"{path}, line {wrong.index[0]}: {column} must be {rule}, not {wrong.iloc[0]:g}.")
        pairs[column] = values.to_numpy(np.int8)
    return pd.DataFrame(pairs)


def read_landmarks(path: Path) -> Landmarks:
    """Each image's first detection, which is the one that the authors align."""
    content = load_pickle(path)
    try:
        return {image_key(image): _points(faces[0]) if faces else None for image, faces in content.items()}
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        raise DataError(
            f"{path} does not map images to faces with five keypoints. Download it again."
        ) from error


def _points(face: dict) -> tuple[float, ...]:
    points = [face["keypoints"][name] for name in KEYPOINTS]
    return tuple(float(value) for x, y in points for value in (x, y))


def _find_table(source: Path, paths: list[str]) -> Path:
    for extension in (".csv", ".pkl"):
        if tables := [p for p in paths if suffix(p) == extension and "datatable" in Path(p).name.lower()]:
            return source / only_one(source, tables, "table of pairs")
    raise DataError(f"{source} holds no table of pairs. Put BFW's bfw-v0.1.5-datatable.csv or .pkl in it.")


def _framed(source: Path, trees: dict[str, list[Record]], landmarks: Landmarks) -> tuple[list[Record], str]:
    """The tree that needs the detector least, with its landmarks, and a note on how it is aligned."""
    aligned = [root for root in trees if _folder_name(source, root).endswith("cropped-aligned")]
    uncropped = [root for root in trees if _folder_name(source, root).startswith("uncropped")]
    samples = [root for root in trees if root not in aligned + uncropped]  # the landmarks describe these
    root = only_one(
        source, samples if samples and landmarks else aligned or uncropped or samples, "tree of images"
    )
    records = trees[root]
    if root in aligned:
        records = [replace(record, landmarks=_aligned_points(record, landmarks)) for record in records]
    elif root in samples:
        records = [replace(record, landmarks=landmarks.get(image_key(record.sample))) for record in records]
    detected = sum(record.landmarks is None for record in records)
    shipped = "their shipped alignment" if root in aligned else "shipped landmarks"
    return records, (
        f"Faces are from {_folder_name(source, root)}: {len(records) - detected:,} framed by {shipped}, "
        f"{detected:,} by the detector."
    )


def _folder_name(source: Path, root: str) -> str:
    return (source.absolute() / root).name.lower()


def _aligned_points(record: Record, landmarks: Landmarks) -> tuple[float, ...] | None:
    """None for an image that the authors could not align, and copied as it was."""
    if landmarks.get(image_key(record.sample), ()) is None:
        return None
    size = image_size(record.media.path)  # type: ignore[union-attr]
    return ALIGNED_POINTS.get(size) if size else None
