"""Reading the pickles that datasets ship, without letting them run code.

A pickle may name only what an allow-list holds. NumPy's names map to stand-ins that check their arguments,
since its own constructors can be made to treat a file's bytes as pointers.
"""

import math
import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

import numpy as np

from datamodules.errors import DataError
from datamodules.limits import MAX_PICKLE_BYTES, check_file_size

AllowList = Mapping[tuple[str, str], object]  # (module, name) in the pickle -> what it gets instead


class PickledDtype:
    """Stands in for `numpy.dtype`: numbers, text and objects. Its state can set only the byte order."""

    def __init__(self, code: str | bytes, *flags: object) -> None:
        if not re.fullmatch(r"[biufSUO]\d{1,4}", _text(code)):
            raise ValueError(f"arrays of type {code!r:.20} are not read")
        self.dtype = np.dtype(_text(code))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(_text(state[1]))  # type: ignore[arg-type]


class PickledArray(np.ndarray):
    """An array that is filled once, from as many values as its shape says."""

    def __setstate__(self, state: Any) -> None:
        _, shape, pickled, is_fortran, values = state
        dtype = pickled.dtype
        expected = math.prod(map(int, shape)) * (1 if dtype.hasobject else dtype.itemsize)
        if self.size or len(values) != expected:
            raise ValueError("an array's values do not fit its shape")
        super().__setstate__((1, shape, dtype, is_fortran, values))


def _text(value: str | bytes) -> str:
    return value.decode("ascii") if isinstance(value, bytes) else value


def _latin1_bytes(text: str, encoding: str) -> bytes:
    """How Python 3 writes bytes in protocols 0 to 2. The pickle does not get to choose the codec."""
    return text.encode("latin-1")


def _empty_array(*placeholders: object) -> PickledArray:
    return PickledArray(0, np.uint8)


def _array_from_buffer(
    content: bytes, pickled: PickledDtype, shape: tuple[int, ...], order: Any
) -> np.ndarray:
    if not isinstance(content, bytes):
        raise ValueError("an array's values are not bytes")
    return np.frombuffer(content, pickled.dtype).reshape(shape, order=order)


def _scalar(pickled: PickledDtype, content: bytes) -> object:
    return _array_from_buffer(content, pickled, (), "C").item()


PLAIN_VALUES: AllowList = {
    ("_codecs", "encode"): _latin1_bytes,
    ("__builtin__", "bytes"): lambda: b"",  # how protocol 2 writes empty bytes
}
NUMPY_ARRAYS: AllowList = {
    **PLAIN_VALUES,
    ("numpy", "dtype"): PickledDtype,
    ("numpy", "ndarray"): None,  # only ever an argument of _reconstruct
    **{
        (f"numpy.{core}.{module}", name): stand_in
        for core in ("core", "_core")
        for module, name, stand_in in [
            ("multiarray", "_reconstruct", _empty_array),
            ("multiarray", "scalar", _scalar),
            ("numeric", "_frombuffer", _array_from_buffer),
        ]
    },
}


class AllowListUnpickler(pickle._Unpickler):
    """The pure-Python unpickler, since the C one lets five bytes of a file claim gigabytes for its memo."""

    dispatch: ClassVar[dict[int, Any]] = dict(pickle._Unpickler.dispatch)

    def __init__(self, file: BinaryIO, allowed: AllowList) -> None:
        super().__init__(file, encoding="bytes")  # Python 2's strings hold image files
        self._allowed = allowed

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in self._allowed:
            raise DataError(f"it asks for {f'{module}.{name}'!r:.100}, which is not on the allow-list")
        return self._allowed[module, name]

    def _load_bytearray(self: Any) -> None:
        # The inherited one allocates whatever length the file claims before it reads.
        self.append(self.read(int.from_bytes(self.read(8), "little")))

    def _keep_bytes_only(self: Any) -> None:
        if not isinstance(self.stack[-1], bytes):
            raise ValueError("out-of-band buffers are not read")

    dispatch[pickle.BYTEARRAY8[0]] = _load_bytearray
    dispatch[pickle.READONLY_BUFFER[0]] = _keep_bytes_only


def load_pickle(
    path: Path,
    allowed: AllowList = NUMPY_ARRAYS,
    limit: int = MAX_PICKLE_BYTES,
    unpickler: type[AllowListUnpickler] = AllowListUnpickler,
) -> Any:
    """The content of a pickle of at most `limit` bytes. Python 2's strings come back as bytes."""
    check_file_size(path, limit)
    with path.open("rb") as file:
        try:
            return unpickler(file, allowed).load()
        except DataError as error:
            raise DataError(
                f"{path} was not read: {error}. A pickle can run code; use the file as it was distributed."
            ) from error
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise DataError(
                f"{path} is cut short, damaged or not a pickle ({type(error).__name__}: {error!s:.100}). "
                "Download it again."
            ) from error
