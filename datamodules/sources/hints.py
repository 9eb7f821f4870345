"""The face annotations that datasets ship as text. They only choose among detections, so a missing file or
a malformed row means no hint, never a lost sample."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from datamodules.errors import DataError
from datamodules.limits import MIB
from datamodules.sources.files import read_lines

MAX_ANNOTATION_BYTES = 16 * MIB
Point = tuple[float, float]
# Turns a row's position and numbers into a frame number and a point inside the face.
RowFormat = Callable[[int, Sequence[float]], tuple[float, Point]]


def frame_and_two_points(position: int, row: Sequence[float]) -> tuple[float, Point]:
    """`frame x1 y1 x2 y2`: the eyes, or a box's corners."""
    return two_points(row[0], row[1:])


def two_points(position: float, row: Sequence[float]) -> tuple[float, Point]:
    """`x1 y1 x2 y2`, one row per frame."""
    return position, ((row[0] + row[2]) / 2, (row[1] + row[3]) / 2)


def frame_and_box(position: int, row: Sequence[float]) -> tuple[float, Point]:
    """`frame x y width height`."""
    return box(row[0], row[1:])


def box(position: float, row: Sequence[float]) -> tuple[float, Point]:
    """`x y width height`, one row per frame."""
    return position, (row[0] + row[2] / 2, row[1] + row[3] / 2)


@dataclass(frozen=True, slots=True)
class AnnotationFile:
    """Rows of numbers in a file named after the video or still."""

    media: Path
    ending: str  # replaces the extension
    row_format: RowFormat
    grid: int | None = None  # coordinates refer to the image scaled to this side, not to its pixels

    @property
    def file(self) -> str:
        return str(self.media).rpartition(".")[0] + self.ending

    def centre(self, frame: int, width: int, height: int) -> Point | None:
        points = _read_points(Path(self.file), self.row_format)
        if not points:
            return None
        x, y = points.get(frame) or points[min(points, key=lambda annotated: abs(annotated - frame))]
        if self.grid:
            x, y = x * width / self.grid, y * height / self.grid
        return (x, y) if 0 <= x < width and 0 <= y < height else None


def face_locations(video: Path, depth: int) -> AnnotationFile:
    """Idiap's annotations: `face-locations/` repeats the last `depth` parts of each video's path."""
    parts = video.absolute().parts
    mirrored = [part.removeprefix("replayattack-") for part in parts[-depth:]]
    return AnnotationFile(Path(*parts[:-depth], "face-locations", *mirrored), ".face", frame_and_box)


@lru_cache(maxsize=1)  # a video's frames are asked for one after another
def _read_points(path: Path, row_format: RowFormat) -> dict[float, Point]:
    try:
        lines = read_lines(path, MAX_ANNOTATION_BYTES)
    except DataError:
        return {}
    points = {}
    for position, (_, line) in enumerate(lines):
        try:
            frame, point = row_format(position, [float(value) for value in line.replace(",", " ").split()])
        except (ValueError, IndexError):
            continue
        if any(point) and math.isfinite(frame + sum(point)):  # zeros mark a frame without a face
            points[frame] = point
    return points
