"""From what users hand over to frames."""

import inspect
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol, cast, runtime_checkable

import numpy as np
from PIL import Image

from datamodules.errors import DataError
from datamodules.faces.frames import Frame
from datamodules.faces.images import upright_rgb
from datamodules.faces.media import read_frames
from datamodules.limits import MIB, check_pixels, check_upload_size
from datamodules.sources.files import walk


@runtime_checkable
class BinaryFile(Protocol):
    def read(self, size: int, /) -> bytes: ...


Content = bytes | bytearray | memoryview
Input = str | os.PathLike[str] | Content | BinaryFile | Image.Image | np.ndarray


def expanded(inputs: Input | Iterable[Input]) -> Iterator[Input]:
    """The inputs, with each folder's files in its place. A folder that gives none stays."""
    is_one = isinstance(inputs, str | Content | BinaryFile | np.ndarray) or not isinstance(inputs, Iterable)
    for source in cast(Iterable[Input], [inputs] if is_one else inputs):
        if isinstance(source, str | os.PathLike) and source and os.path.isdir(source):  # noqa: PTH112
            try:
                names = walk(Path(source))
            except DataError:
                names = []
            yield from (Path(source) / name for name in names) if names else [source]
        else:
            yield source


def name_of(source: Input) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fsencode(source).decode(errors="backslashreplace")
    if isinstance(source, Content):
        return "<bytes>"
    if isinstance(source, BinaryFile):
        name = getattr(source, "name", None)
        return name_of(name) if isinstance(name, str) else "<file>"
    return "<array>" if isinstance(source, np.ndarray) else "<image>"


def frames_of(source: Input, count: int | None) -> Iterator[Frame]:
    """`count` evenly spaced frames, or with None all of them. Raises `DataError` with the cause."""
    if isinstance(source, np.ndarray):
        yield Frame(0, _checked(source))
    elif isinstance(source, Image.Image):
        yield Frame(0, upright_rgb(source))
    elif isinstance(source, str | os.PathLike):
        yield from _file_frames(Path(source), count)
    elif isinstance(source, Content):
        yield from read_frames(bytes(source), count)
    elif isinstance(source, BinaryFile):
        yield from read_frames(_content(source), count)
    else:
        raise DataError(
            f"a {type(source).__name__} is not a path, bytes, a file, a PIL image or an RGB array"
        )


def _content(file: BinaryFile) -> bytes:
    """All of it, from its start if it can go back there, as Pillow reads a file."""
    if isinstance(file, io.TextIOBase) or inspect.iscoroutinefunction(file.read):
        raise DataError("a file must be open in binary mode, and not asynchronous; pass its bytes")
    with suppress(AttributeError, OSError, ValueError):
        file.seek(0)  # type: ignore[attr-defined]
    content = io.BytesIO()
    try:
        while piece := file.read(MIB):  # a socket or a pipe may give less than is asked for
            content.write(piece)
            check_upload_size(content.tell())
    except (ValueError, TypeError) as error:
        raise DataError(f"not an open binary file: {error}") from error
    return content.getvalue()


def _file_frames(path: Path, count: int | None) -> Iterable[Frame]:
    if path.is_dir():
        raise DataError("a folder, not one file" if walk(path) else "a folder without images or videos")
    return read_frames(path, count)


def _checked(array: np.ndarray) -> np.ndarray:
    """Floats are refused: their range would be a guess, and a wrong one changes the score."""
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if array.dtype != np.uint8 or not shaped or not array.size:
        raise DataError(f"an array must be uint8 RGB of shape (H, W, 3), not {array.dtype} {array.shape}")
    check_pixels(array.shape[1], array.shape[0])
    return np.ascontiguousarray(array) if array.shape[2:] == (3,) else upright_rgb(Image.fromarray(array))
