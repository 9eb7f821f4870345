"""The two forms in which verification pairs are published: LFW's list, and insightface's .bin file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from datamodules.errors import DataError
from datamodules.sources.face_trees import image_key
from datamodules.sources.files import read_lines
from datamodules.sources.pickles import load_pickle
from datamodules.sources.records import Record

FOLDS = 10
Pair = tuple[int, int, int]  # two positions among the records, and 1 if they show the same person


@dataclass(frozen=True, slots=True)
class PackedImage:
    path: Path  # the .bin file
    content: bytes

    def encoded(self) -> bytes:
        return self.content


def read_pairs(path: Path, folder: str, positions: dict[str, int]) -> list[Pair]:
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
        images = [f"{folder}/{name}/{name}_{n:0>4}.jpg" for name, n in (fields[:2], fields[2:])]
        if missing := [image for image in images if image_key(image) not in positions]:
            raise DataError(
                f"{path}, line {number}: there is no image {missing[0]}. Unpack the download again."
            )
        pairs.append((positions[image_key(images[0])], positions[image_key(images[1])], int(genuine)))
    if not pairs:
        raise DataError(f"{path} lists no pairs. Unpack the download again.")
    return pairs


def read_bin(path: Path, folder: str, records: list[Record], group: str = "") -> list[Pair]:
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
            records.append(Record(f"{folder}/{number:05}", PackedImage(path, content), "", group=group))
    sides = [positions[content] for content in contents]
    return list(zip(sides[::2], sides[1::2], map(int, flags), strict=True))


def _is_byte_array(image: object) -> bool:
    return isinstance(image, np.ndarray) and image.dtype == np.uint8


def with_folds(pairs: list[Pair]) -> pd.DataFrame:
    """Folds are contiguous blocks, numbered from 1."""
    table = pd.DataFrame(pairs, columns=["a", "b", "label"])
    return table.assign(fold=table.index * FOLDS // len(table) + 1)
