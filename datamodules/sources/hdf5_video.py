"""3DMAD's recordings: frames and eye positions in one HDF5 file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from datamodules.errors import DataError
from datamodules.faces.frames import Frame, evenly_spaced
from datamodules.limits import check_pixels


@dataclass(frozen=True, slots=True)
class Hdf5Video:
    """Both the media and its face hint."""

    path: Path

    def frames(self, count: int) -> list[Frame]:
        with self._array("Color_Data") as colour:  # (frames, 3, H, W) RGB
            if colour.ndim != 4 or colour.shape[1] != 3 or colour.dtype != np.uint8 or not colour.size:
                raise DataError(f"unreadable HDF5 file: Color_Data is {colour.dtype} of shape {colour.shape}")
            check_pixels(colour.shape[3], colour.shape[2])
            numbers = evenly_spaced(len(colour), count)
            return [Frame(n, np.ascontiguousarray(colour[n].transpose(1, 2, 0))) for n in numbers]

    def centre(self, frame: int, width: int, height: int) -> tuple[float, float] | None:
        try:
            with self._array("Eye_Pos") as eyes:
                x, y = eyes[frame, :4].reshape(2, 2).mean(axis=0, dtype=float)
        except DataError:
            return None
        return (x, y) if 0 < x < width and 0 < y < height else None

    @contextmanager
    def _array(self, name: str) -> Iterator[Any]:
        import h5py

        try:
            with h5py.File(self.path, "r", locking=False) as file:  # locks fail on many shared file systems
                # Links and external storage would let this file pull in any other.
                array = file[name] if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
                if not isinstance(array, h5py.Dataset) or array.external or array.is_virtual:
                    raise DataError(f"unreadable HDF5 file: it holds no {name} of its own")
                yield array
        except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
            raise DataError(f"unreadable HDF5 file: {error}") from error
