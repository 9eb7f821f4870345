"""Drawn portraits of synthetic people, lifelike enough for the face detectors."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from datamodules.demo.people import Person, traits_of
from datamodules.faces.images import resized

CANVAS = 192
EYE_Y = -0.08
SUBPIXEL_BITS = 4
TURN = np.linspace(0, 2 * np.pi, 40, endpoint=False)
ACROSS = np.linspace(-1, 1, 13)
ARCH = 1 - ACROSS**2
NEUTRAL = 128  # the value of the shading layer that leaves a colour as it is


class Portrait(NamedTuple):
    image: np.ndarray  # (size, size, 3) uint8 RGB
    eyes: np.ndarray  # (2, 2): x, y of the eye on the image's left, then of the other


def draw_face(person: int, variation: int = 0, size: int = CANVAS) -> np.ndarray:
    """A (size, size, 3) uint8 RGB picture. Pose, light, expression and backdrop follow `variation`."""
    return draw_portrait(person, variation, size).image


def draw_portrait(person: int, variation: int = 0, size: int = CANVAS) -> Portrait:
    """`draw_face`, with the positions of the eyes."""
    traits, rng = traits_of(person), np.random.default_rng([person, variation, 1])
    canvas = _Canvas(rng)
    _draw_head(canvas, traits, clothes=rng.uniform(30, 200, 3))
    _draw_relief(canvas, traits)
    _draw_nose_and_mouth(canvas, traits, smile=rng.uniform(-0.01, 0.06))
    _draw_eyes(canvas, traits, opening=rng.uniform(0.045, 0.06), gaze=rng.uniform(-0.02, 0.02))
    eyes = canvas.project([(-traits.eye_x, EYE_Y), (traits.eye_x, EYE_Y)], depth=1)
    return Portrait(resized(canvas.lit(rng), size), eyes * size / CANVAS)


class _Canvas:
    """A layer of flat colour and a layer of soft shading, both drawn in head units under one pose."""

    def __init__(self, rng: np.random.Generator) -> None:
        backdrop = rng.uniform(90, 200) + rng.uniform(-35, 35, (3, 3, 3))
        self.colour = cv2.resize(backdrop.astype(np.uint8), (CANVAS, CANVAS), interpolation=cv2.INTER_CUBIC)
        self.shading = np.full((CANVAS, CANVAS), NEUTRAL, np.uint8)
        roll, scale = rng.uniform(-0.12, 0.12), CANVAS * rng.uniform(0.27, 0.31)
        self._axes = scale * np.array([[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]])
        self._centre = CANVAS * (0.5 + rng.uniform(-0.03, 0.03, 2))
        self._facing = rng.uniform(-1, 1, 2) * (0.07, 0.035)

    def project(self, points: ArrayLike, depth: float) -> np.ndarray:
        """Pixel positions. Points with more depth stand out further and move more as the head turns."""
        return (np.asarray(points) + depth * self._facing) @ self._axes + self._centre

    def paint(self, outline: np.ndarray, colour: ArrayLike, depth: float = 1) -> None:
        self._fill(self.colour, outline, np.asarray(colour, float).tolist(), depth)

    def shade(self, outline: np.ndarray, gain: float, depth: float = 1) -> None:
        self._fill(self.shading, outline, [NEUTRAL * gain], depth)

    def lit(self, rng: np.random.Generator) -> np.ndarray:
        """Both layers under a lamp to one side, with the fine grain of skin and hair."""
        lamp = rng.uniform(0.9, 1.08) + rng.uniform(-0.25, 0.25) * np.linspace(-1, 1, CANVAS)
        grain = 1 + 0.025 * rng.standard_normal((CANVAS, CANVAS), np.float32)
        shading = cv2.GaussianBlur(self.shading, (0, 0), CANVAS / 70)
        gain = shading * grain * (lamp / NEUTRAL).astype(np.float32)
        return cv2.convertScaleAbs(cv2.GaussianBlur(self.colour, (0, 0), 0.6) * gain[..., None])

    def _fill(self, layer: np.ndarray, outline: np.ndarray, value: list[float], depth: float) -> None:
        corners = (self.project(outline, depth) * (1 << SUBPIXEL_BITS)).astype(np.int32)
        cv2.fillPoly(layer, [corners], value, cv2.LINE_AA, SUBPIXEL_BITS)


def _oval(x: float, y: float, half_width: float, half_height: float) -> np.ndarray:
    return np.column_stack([x + half_width * np.cos(TURN), y + half_height * np.sin(TURN)])


def _strip(x: float, half_width: float, top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """The shape between two curves sampled at `ACROSS`."""
    xs = x + half_width * ACROSS
    return np.column_stack([np.r_[xs, xs[::-1]], np.r_[top, bottom[::-1]]])


def _head_outline(person: Person) -> np.ndarray:
    outline = _oval(0, 0, person.half_width, 1)
    outline[:, 0] *= 1 + (0.25 - 0.4 * person.jaw) * np.maximum(outline[:, 1], 0) ** 2
    return outline


def _draw_head(canvas: _Canvas, person: Person, clothes: np.ndarray) -> None:
    width, head = person.half_width, _head_outline(person)
    crown = -0.3 - 0.85 * np.sqrt(ARCH)
    canvas.paint(_strip(0, width + 0.13, crown, person.hair_length + 0.1 * ARCH), person.hair, 0)
    canvas.paint(_oval(0, 2.1, 1.6, 0.95), clothes, 0)
    canvas.paint(_oval(0, 0.9, 0.42, 0.55), person.skin * 0.78, 0)
    for side in (-1, 1):
        canvas.paint(_oval(side * width, 0.06, 0.09, 0.19), person.skin * 0.85, -0.3)
    canvas.paint(head, person.skin, 0)
    if person.beard:
        chin = np.vstack([head[head[:, 1] > 0.25], [(-0.35, 0.52), (0, person.nose_y + 0.1), (0.35, 0.52)]])
        canvas.paint(chin, person.skin + person.beard * (0.7 * person.hair - person.skin), 0)
    fringe = -0.2 + (person.hairline + 0.2 + person.parting * ACROSS) * ARCH**0.4
    canvas.paint(_strip(0, width + 0.03, crown, fringe), person.hair, 0)


def _draw_relief(canvas: _Canvas, person: Person) -> None:
    """Detectors rely on this pattern of light and shadow more than on the outlines."""
    head = _head_outline(person)
    canvas.shade(_oval(0, 0.85, 0.42, 0.3), 0.7, 0)
    for extent, gain in ((1, 0.78), (0.9, 0.9), (0.76, 1)):
        canvas.shade(head * extent, gain, 3 * (1 - extent))
    canvas.shade(_oval(0, -0.48, 0.36, 0.15), 1.1)
    for side in (-1, 1):
        canvas.shade(_oval(side * 0.36, 0.2, 0.15, 0.12), 1.1)
        canvas.shade(_oval(side * (person.eye_x - 0.02), EYE_Y - 0.03, 0.19, 0.105), 0.72)
        canvas.shade(_oval(side * person.nose_width, person.nose_y - 0.08, 0.035, 0.16), 0.8, 1.2)
        canvas.shade(_oval(side * (person.mouth_width + 0.02), person.mouth_y - 0.07, 0.025, 0.12), 0.8)
    canvas.shade(_oval(0, 0.08, 0.05, person.nose_y - 0.1), 1.2, 1.5)
    canvas.shade(_oval(0, person.nose_y + 0.045, person.nose_width, 0.04), 0.6, 1.4)
    canvas.shade(_oval(0, person.mouth_y + 0.15, 0.15, 0.03), 0.78)
    canvas.shade(_oval(0, 0.86, 0.13, 0.05), 1.05)


def _draw_nose_and_mouth(canvas: _Canvas, person: Person, smile: float) -> None:
    for x, y in person.moles:
        canvas.paint(_oval(x, y, 0.014, 0.014), person.skin * 0.5)
    for side in (-1, 1):
        nostril = _oval(side * 0.55 * person.nose_width, person.nose_y + 0.02, 0.034, 0.014)
        canvas.paint(nostril, person.skin * 0.42, 1.4)
    line, lip = person.mouth_y + smile * (ARCH - 0.7), person.lip_height * ARCH
    canvas.paint(_strip(0, person.mouth_width, line - 0.7 * lip, line + lip), person.lips)
    canvas.paint(_strip(0, person.mouth_width, line, line + 0.008 * ARCH), person.lips * 0.4)


def _draw_eyes(canvas: _Canvas, person: Person, opening: float, gaze: float) -> None:
    for side in (-1, 1):
        x, lid = side * person.eye_x, EYE_Y - opening * ARCH
        canvas.paint(_strip(x, person.eye_width, lid, EYE_Y + 0.75 * opening * ARCH), (235, 228, 222))
        for radius, colour in ((1.05 * opening, person.iris), (0.4 * opening, (12, 10, 10))):
            canvas.paint(_oval(x + gaze, EYE_Y - 0.006, radius, 0.9 * radius), colour)
        canvas.paint(_strip(x, person.eye_width + 0.01, lid - 0.016 * ARCH, lid), (36, 26, 24))
        brow = EYE_Y - person.brow_height - 0.035 * ARCH + side * person.brow_tilt * ACROSS
        canvas.paint(_strip(x, 0.18, brow, brow + person.brow_weight * ARCH**0.3), person.hair * 0.55)
