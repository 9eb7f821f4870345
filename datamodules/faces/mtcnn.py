"""MTCNN's cascade (Zhang et al., 2016), which finds the faces that facenet-pytorch finds.

Boxes are (N, 4) float32 corners. As in the networks' training, pixels count from 1 and both ends are inside.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from datamodules.faces.face import Face
from datamodules.faces.mtcnn_networks import Network

SMALLEST_FACE, PYRAMID_STEP = 24, 0.709
CELL_SIDE, CELL_STRIDE = 12, 2  # of the first network
REFINING_SIDE, OUTPUT_SIDE = 24, 48
PROPOSED, CONFIRMED = 0.6, 0.7  # the probabilities that pass the first stage, and the others
OVERLAP_IN_A_SCALE, OVERLAP = 0.5, 0.7
BOXES_AT_ONCE = 64  # so that a crowd costs no more memory than a few faces


class Cascade:
    def __init__(self) -> None:
        self._proposing, self._refining, self.last_stage = map(Network, ("pnet", "rnet", "onet"))

    def faces(self, image: np.ndarray) -> list[Face]:
        """Of an RGB image whose sides are from SMALLEST_FACE to 2,800 pixels."""
        areas = _Areas(image)
        boxes = _squared(self._proposals(areas))

        boxes, scores, shifts = _confirmed(self._refining, REFINING_SIDE, areas, boxes)
        kept = _strongest(boxes, scores, OVERLAP)
        boxes = _squared(_shifted(boxes[kept], shifts[kept], _sides(boxes[kept]) + 1))

        boxes, scores, outputs = _confirmed(self.last_stage, OUTPUT_SIDE, areas, boxes)
        sides, places = _sides(boxes) + 1, outputs[:, 4:].reshape(len(boxes), 2, 5).mT
        landmarks = sides[:, None] * places + boxes[:, None, :2] - 1
        boxes = _shifted(boxes, outputs[:, :4], sides)
        return [
            Face(boxes[place].astype(float), landmarks[place].astype(float), float(scores[place]))
            for place in _not_nested(boxes, scores)
        ]

    def _proposals(self, areas: "_Areas") -> np.ndarray:
        found = []
        for scale in _scales(min(areas.size)):
            width, height = (int(side * scale + 1) for side in areas.size)
            [scores], [shifts] = self._proposing(areas.means(np.array([[0, 0, *areas.size]]), width, height))
            rows, columns = cells = np.nonzero(scores >= PROPOSED)
            starts = CELL_STRIDE * np.stack([columns, rows], 1, dtype=np.float32)
            boxes = np.floor(np.hstack([starts + 1, starts + CELL_SIDE]) / np.float32(scale))
            kept = _strongest(boxes, scores[cells], OVERLAP_IN_A_SCALE)
            found.append((boxes[kept], scores[cells][kept], shifts[cells][kept]))
        boxes, scores, shifts = map(np.concatenate, zip(*found, strict=True))
        return _shifted(boxes, shifts, _sides(boxes))[_strongest(boxes, scores, OVERLAP)]


class _Areas:
    """Resizes any parts of an image, from its running sums. OpenCV would weigh edge pixels less."""

    def __init__(self, image: np.ndarray) -> None:
        self.size = image.shape[1], image.shape[0]
        self._sums = np.stack([cv2.integral(channel).ravel() for channel in cv2.split(image)])

    def means(self, windows: np.ndarray, width: int, height: int) -> np.ndarray:
        """(N, 3, height, width), for (N, 4) windows that start at 0 and leave their ends out."""
        left, right = (edge[:, None] for edge in _bins(windows[:, 0], windows[:, 2], width))
        top, bottom = (edge[:, :, None] for edge in _bins(windows[:, 1], windows[:, 3], height))

        def up_to(row: np.ndarray, column: np.ndarray) -> np.ndarray:
            return self._sums.take(row * (self.size[0] + 1) + column, axis=1)

        totals = up_to(bottom, right) - up_to(bottom, left) - up_to(top, right) + up_to(top, left)
        return np.divide(totals, (bottom - top) * (right - left), dtype=np.float32).swapaxes(0, 1)


def _bins(starts: np.ndarray, ends: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each of `count` equal parts' start and end, widened to whole pixels: (N, count) both."""
    marks = starts[:, None] * count + (ends - starts)[:, None] * np.arange(count + 1)
    return marks[:, :-1] // count, -(-marks[:, 1:] // count)


def _scales(shorter_side: int) -> Iterator[float]:
    scale = CELL_SIDE / SMALLEST_FACE
    while shorter_side * scale >= CELL_SIDE:
        yield scale
        scale *= PYRAMID_STEP


def _confirmed(
    network: Network, side: int, areas: _Areas, boxes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The boxes in which the network sees a face, with its probabilities and its other outputs."""
    windows = (boxes.astype(int) - [1, 1, 0, 0]).clip(0, areas.size * 2)
    visible = (_sides(windows) > 0).all(1)
    parts = np.split(windows[visible], range(BOXES_AT_ONCE, visible.sum(), BOXES_AT_ONCE))
    judged = [network(areas.means(part, side, side)) for part in parts]
    scores, outputs = (np.concatenate(one)[:, 0, 0] for one in zip(*judged, strict=True))
    passed = scores > CONFIRMED
    return boxes[visible][passed], scores[passed], outputs[passed]


def _strongest(boxes: np.ndarray, scores: np.ndarray, overlap: float) -> np.ndarray:
    """The places of those that non-maximum suppression keeps."""
    rectangles = np.hstack([boxes[:, :2], _sides(boxes)]).tolist()
    return np.array(cv2.dnn.NMSBoxes(rectangles, scores.tolist(), 0, overlap), int)


def _not_nested(boxes: np.ndarray, scores: np.ndarray) -> list[int]:
    """The same, with overlap as a share of the smaller box."""
    sizes, kept = (_sides(boxes) + 1).prod(1), list[int]()
    for place in scores.argsort()[::-1].tolist():
        ends, starts = np.minimum(boxes[kept], boxes[place]), np.maximum(boxes[kept], boxes[place])
        shared = (ends[:, 2:] - starts[:, :2] + 1).clip(min=0).prod(1)
        if (shared <= OVERLAP * np.minimum(sizes[kept], sizes[place])).all():
            kept.append(place)
    return kept


def _sides(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]


def _shifted(boxes: np.ndarray, shifts: np.ndarray, sides: np.ndarray) -> np.ndarray:
    return boxes + shifts * np.tile(sides, 2)


def _squared(boxes: np.ndarray) -> np.ndarray:
    sides = _sides(boxes)
    longer = sides.max(1, keepdims=True)
    starts = boxes[:, :2] + sides / 2 - longer / 2
    return np.hstack([starts, starts + longer])
