"""64-bit digests of crops and files, by which a sample is known under any name."""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from datamodules.atomic import atomic_path

DIGEST = np.dtype("<u8")
NO_DIGEST = 0
PIECE_BYTES = 2**17


def crop_digests(shard: Path, pixels: pa.ChunkedArray) -> np.ndarray:
    """One per crop. They are kept beside the shard, so that its crops are read for this only once."""
    kept = shard.with_suffix(".digests")
    if kept.is_file() and kept.stat().st_size == len(pixels) * DIGEST.itemsize:
        digests = np.fromfile(kept, DIGEST)
        ends = (0, len(pixels) - 1)  # they tell if another shard was copied over this one
        if all(digests[end] == xxh3_64_intdigest(pixels[end].as_py()) for end in ends):
            return digests
    digests = np.concatenate([_digests_of(chunk) for chunk in pixels.chunks])
    with suppress(OSError), atomic_path(kept) as temporary:  # a shared dataset may be read-only
        temporary.write_bytes(digests.tobytes())
    return digests


def file_digest(path: Path) -> int:
    """Of a small file's bytes, or of a large one's size, start, middle and end."""
    try:
        size = path.stat().st_size
        if size <= 3 * PIECE_BYTES:
            return xxh3_64_intdigest(path.read_bytes())
        pieces = [str(size).encode()]
        with path.open("rb") as file:
            for start in (0, size // 2, size - PIECE_BYTES):
                file.seek(start)
                pieces.append(file.read(PIECE_BYTES))
    except OSError:  # its crops still identify it
        return NO_DIGEST
    return xxh3_64_intdigest(b"".join(pieces))


def _digests_of(crops: pa.LargeBinaryArray) -> np.ndarray:
    _, offsets, content = crops.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(crops) + 1, crops.offset * 8).tolist()
    view = memoryview(content)
    return np.fromiter((xxh3_64_intdigest(view[a:b]) for a, b in pairwise(bounds)), DIGEST, len(crops))
