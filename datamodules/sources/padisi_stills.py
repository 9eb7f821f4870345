"""PADISI-Face's stills, which lie in one compressed joblib pickle.

bzip2 cannot seek, so the first process that needs a still streams them all, one at a time, into a scratch
file of 8-bit pixels. Every process then reads its own stills from there.
"""

import bz2
import json
import math
import shutil
import tempfile
import weakref
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, cast

import numpy as np
from filelock import FileLock

from datamodules.atomic import write_json
from datamodules.errors import DataError
from datamodules.faces.frames import Frame
from datamodules.limits import MAX_PICKLE_BYTES, MAX_RECORD_BYTES, MIB
from datamodules.sources.pickles import NUMPY_ARRAYS, AllowList, AllowListUnpickler, load_pickle

MAX_BYTES_BESIDE_PIXELS = 4 * MIB  # the real identifiers and labels take about 0.2 MiB


class Scratch:
    """A private folder that lasts as long as this object does. Copies sent to workers do not own it."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="livefair-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)


@dataclass(frozen=True, slots=True)
class PadisiStill:
    path: Path
    identifier: str
    scratch: Scratch

    def frames(self, count: int) -> list[Frame]:
        index = _index(self.path, self.scratch.folder)
        if "problem" in index:
            raise DataError(index["problem"])
        if self.identifier not in index["positions"]:
            raise DataError(f"in the ground truth, but not in {self.path.name}")
        size = math.prod(index["shape"])
        offset = size * index["positions"][self.identifier]
        pixels = np.fromfile(self.scratch.folder / "pixels", np.uint8, size, offset=offset)
        return [Frame(0, pixels.reshape(index["shape"]))]


@lru_cache(maxsize=1)
def _index(archive: Path, scratch: Path) -> dict[str, Any]:
    path = scratch / "index.json"
    with FileLock(scratch / "lock"):
        if not path.exists():
            try:
                write_json(path, _unpack(archive, scratch / "pixels"))
            except DataError as error:  # kept, so that thousands of samples do not each try again
                write_json(path, {"problem": str(error).rstrip(".")})
    return json.loads(path.read_text(encoding="utf-8"))


def _unpack(archive: Path, destination: Path) -> dict[str, Any]:
    allowed = {**NUMPY_ARRAYS, ("joblib.numpy_pickle", "NumpyArrayWrapper"): _JoblibArray}
    with destination.open("wb") as pixels:
        content = load_pickle(archive, allowed, unpickler=cast(Any, partial(_StillsUnpickler, pixels=pixels)))
    stills, identifiers = (
        content.get(key) if isinstance(content, dict) else None for key in ("data", "identifiers")
    )
    if not (
        isinstance(stills, _Stills)
        and isinstance(identifiers, list)
        and len(identifiers) == stills.count
        and all(isinstance(identifier, str) for identifier in identifiers)
    ):
        raise DataError(
            f"{archive} does not hold `data` with one of `identifiers` per still. Download it again."
        )
    return {"shape": stills.shape, "positions": {name: position for position, name in enumerate(identifiers)}}


class _JoblibArray:
    """Stands in for joblib's description of an array, whose bytes follow it in the stream."""


@dataclass(frozen=True)
class _Stills:
    count: int
    shape: tuple[int, int, int]  # H, W, 3


class _Bounded:
    """A stream that ends after `limit` bytes, however far a small archive would expand."""

    def __init__(self, stream: Any, limit: int) -> None:
        self._stream, self._left = stream, limit

    def read(self, size: int) -> bytes:
        return self._counted(self._stream.read(min(size, self._left)))

    def readline(self) -> bytes:
        return self._counted(self._stream.readline(self._left))

    def _counted(self, content: bytes) -> bytes:
        self._left -= len(content)
        return content


class _StillsUnpickler(AllowListUnpickler):
    dispatch: ClassVar[dict[int, Any]] = dict(AllowListUnpickler.dispatch)

    def __init__(self, file: BinaryIO, allowed: AllowList, pixels: BinaryIO) -> None:
        self._stream, self._pixels = bz2.BZ2File(file), pixels
        super().__init__(cast(BinaryIO, _Bounded(self._stream, MAX_BYTES_BESIDE_PIXELS)), allowed)

    def _build(self: Any) -> None:
        if isinstance(self.stack[-2], _JoblibArray):
            description = self.stack.pop()
            self.stack[-1] = self._stream_stills(description)
        else:
            AllowListUnpickler.dispatch[ord("b")](self)

    dispatch[ord("b")] = _build  # the BUILD opcode

    def _stream_stills(self, description: dict[str, Any]) -> _Stills:
        dtype, shape = description["dtype"].dtype, tuple(map(int, description["shape"]))
        usual = len(shape) == 4 and shape[1] == 3 and min(shape) > 0 and description["order"] == "C"
        if not usual or dtype.kind != "f" or self._pixels.tell():
            raise DataError(f"it holds an array other than the stills ({dtype}, of shape {shape!s:.60})")
        count, _, height, width = shape
        still_bytes = 3 * height * width * dtype.itemsize
        if still_bytes > MAX_RECORD_BYTES or count * still_bytes > MAX_PICKLE_BYTES:
            raise DataError(f"its array of shape {shape!s:.60} is over the size limit")
        if description.get("numpy_array_alignment_bytes") is not None:  # joblib 1.2 and later pad the array
            self._stream.read(self._stream.read(1)[0])
        for _ in range(count):
            bgr = np.frombuffer(self._stream.read(still_bytes), dtype).reshape(3, height, width)
            if not (bgr.min() >= -0.01 and bgr.max() <= 1.01):
                raise DataError("its pixels are not scaled from 0 to 1")
            rgb = np.rint(bgr[::-1].astype(np.float32).clip(0, 1) * 255).astype(np.uint8)
            self._pixels.write(rgb.transpose(1, 2, 0).tobytes())
        return _Stills(count, (height, width, 3))
