"""MXNet's RecordIO files, read without MXNet.

A record is one or more parts: the magic number, a word of 3 flag bits and 29 length bits, and data padded to
four bytes. The joined data is a 24-byte header, any further labels, and an image file.
"""

import io
import os
import struct
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from datamodules.errors import DataError
from datamodules.limits import MAX_RECORD_BYTES, MIB
from datamodules.sources.files import files_in, read_text

MAGIC = bytes.fromhex("0a23d7ce")
PART = struct.Struct("<4sI")
LENGTH_BITS = 29
WHOLE, FIRST, MIDDLE, LAST = range(4)
HEADER = struct.Struct("<IfQQ")  # how many labels follow, the label if none do, and two ids
# A whole record's first bytes, up to the first label that follows its header.
OPENING = np.dtype(
    [("magic", "S4"), ("word", "<u4"), ("count", "<u4"), ("scalar", "<f4"), ("ids", "V16"), ("first", "<f4")]
)
OPENINGS_PER_CHUNK = 65_536


class Content(NamedTuple):
    labels: tuple[float, ...]
    image: bytes  # empty in the records that only describe the layout


class Images(NamedTuple):
    """The records that hold an image, in the file's order."""

    keys: np.ndarray
    offsets: np.ndarray
    labels: np.ndarray  # each one's first label


@dataclass(frozen=True, slots=True)
class RecordImage:
    path: Path
    offset: int

    def encoded(self) -> bytes:
        return read_record(self.path, self.offset).image


def find_index(rec: Path) -> Path:
    for path in files_in(rec.parent, ".idx"):
        if path.stem.lower() == rec.stem.lower():
            return path
    raise DataError(f"{rec} has no {rec.stem}.idx beside it. Unpack the whole download.")


def read_index(path: Path) -> np.ndarray:
    """An .idx file's (key, byte offset) rows, by offset."""
    # NumPy's integer parser can crash on characters far outside ASCII.
    text = read_text(path).encode("ascii", "replace")
    try:
        with warnings.catch_warnings(action="ignore"):  # of an empty file
            rows = np.loadtxt(io.BytesIO(text), np.int64, comments=None, ndmin=2)
    except ValueError as error:
        raise DataError(f"{path} is not a RecordIO index: {error!s:.120}. Unpack it again.") from error
    if rows.shape[1] != 2 or rows.min() < 0:
        raise DataError(f"{path} is not a RecordIO index: each line is a key and an offset. Unpack it again.")
    if any((np.diff(np.sort(column)) == 0).any() for column in rows.T):
        raise DataError(f"{path} repeats a key or an offset. Unpack it again.")
    return rows[rows[:, 1].argsort()]


def read_record(path: Path, offset: int) -> Content:
    with path.open("rb") as file:
        try:
            return _content(_joined_parts(file, offset))
        except ValueError as error:
            raise DataError(
                f"damaged record: the one at byte {offset:,} of {path} {error}. Download or unpack it again."
            ) from error


def list_images(path: Path, index: Path) -> Images:
    """Check the framing of every record, reading only its first bytes."""
    keys, offsets = read_index(index).T
    size = path.stat().st_size
    if offsets[-1] >= size:
        raise DataError(
            f"{path} is cut short: it has {size:,} bytes, and {index.name} lists a record at byte "
            f"{offsets[-1]:,}. Download or unpack it again."
        )
    openings = _read_openings(path, offsets)
    lengths, counts = openings["word"].astype(np.int64), openings["count"].astype(np.int64)
    image_bytes = lengths - HEADER.size - 4 * counts
    labels = np.where(counts > 0, openings["first"], openings["scalar"])
    # A split record's flag bits put its word over the limit. The full reader joins or refuses these.
    plain = (openings["magic"] == MAGIC) & (lengths <= MAX_RECORD_BYTES) & (image_bytes >= 0)
    for n in np.flatnonzero(~plain | (offsets + PART.size + lengths > size)):
        content = read_record(path, int(offsets[n]))
        labels[n], image_bytes[n] = content.labels[0], len(content.image)
    return Images(*(column[image_bytes > 0] for column in (keys, offsets, labels)))


def _read_openings(path: Path, offsets: np.ndarray) -> np.ndarray:
    openings = np.empty(len(offsets), OPENING)
    size = OPENING.itemsize
    with path.open("rb") as file:
        for start in range(0, len(offsets), OPENINGS_PER_CHUNK):
            chunk = slice(start, start + OPENINGS_PER_CHUNK)
            found = [os.pread(file.fileno(), size, at).ljust(size, b"\0") for at in offsets[chunk].tolist()]
            openings[chunk] = np.frombuffer(b"".join(found), OPENING)
    return openings


def _joined_parts(file: io.BufferedReader, offset: int) -> bytes:
    parts: list[bytes] = []
    position = offset
    while True:
        file.seek(position)
        magic, word = PART.unpack(_read_exactly(file, PART.size))
        flag, length = divmod(word, 1 << LENGTH_BITS)
        if magic != MAGIC or flag not in ((MIDDLE, LAST) if parts else (WHOLE, FIRST)):
            raise ValueError("is not framed as a record, so the file is damaged or the index is another's")
        position += PART.size + length + -length % 4
        if position - offset > MAX_RECORD_BYTES:
            raise ValueError(f"is over the limit of {MAX_RECORD_BYTES // MIB} MiB")
        parts.append(_read_exactly(file, length))
        if flag in (WHOLE, LAST):
            return MAGIC.join(parts)  # the writer splits where the data holds the magic number, and drops it


def _read_exactly(file: io.BufferedReader, count: int) -> bytes:
    if len(data := file.read(count)) < count:
        raise ValueError("is cut short")
    return data


def _content(data: bytes) -> Content:
    try:
        count, label, _, _ = HEADER.unpack_from(data)
        labels = struct.unpack_from(f"<{count}f", data, HEADER.size) or (label,)
    except struct.error as error:
        raise ValueError("is shorter than its header says") from error
    return Content(labels, data[HEADER.size + 4 * count :])
