"""What stays the same in every picture of a synthetic person."""

from dataclasses import dataclass
from functools import cache

import numpy as np

# The groups differ in skin tone alone and stand for no real population.
SKIN_TONES = {
    "synthetic_a": (232, 192, 168),
    "synthetic_b": (208, 165, 122),
    "synthetic_c": (178, 126, 96),
    "synthetic_d": (142, 98, 74),
}
GROUPS = tuple(SKIN_TONES)
HAIR_COLOURS = ((24, 20, 20), (72, 44, 26), (132, 62, 30), (186, 150, 84), (160, 158, 156), (108, 80, 52))
IRIS_COLOURS = ((56, 34, 20), (96, 62, 30), (58, 98, 142), (62, 102, 66))


@dataclass(frozen=True)
class Person:
    """Colours are RGB. Lengths are in head units: the head is 2 tall, and y grows downwards."""

    skin: np.ndarray
    hair: np.ndarray
    iris: np.ndarray
    lips: np.ndarray
    half_width: float
    jaw: float  # 0 is square, 1 is pointed
    hairline: float
    parting: float
    hair_length: float
    eye_x: float
    eye_width: float
    brow_height: float
    brow_weight: float
    brow_tilt: float
    nose_y: float
    nose_width: float
    mouth_y: float
    mouth_width: float
    lip_height: float
    beard: float  # opacity
    moles: np.ndarray  # (n, 2)


def group_of(person: int) -> str:
    return GROUPS[person % len(GROUPS)]


@cache
def traits_of(person: int) -> Person:
    rng = np.random.default_rng(person)
    skin = np.array(SKIN_TONES[group_of(person)]) + rng.uniform(-10, 10) + rng.uniform(-6, 6, 3)
    return Person(
        skin=skin,
        hair=rng.choice(HAIR_COLOURS) * rng.uniform(0.85, 1.15) + rng.uniform(-6, 6, 3),
        iris=rng.choice(IRIS_COLOURS) * rng.uniform(0.85, 1.15),
        lips=skin * (rng.uniform(0.76, 0.92), *rng.uniform(0.5, 0.7) * np.array([1, 1.15])),
        half_width=rng.uniform(0.66, 0.78),
        jaw=rng.uniform(0, 1),
        hairline=rng.uniform(-0.8, -0.5),
        parting=rng.uniform(-0.18, 0.18),
        hair_length=rng.choice([-0.2, 0.1, 0.7, 1.2]),
        eye_x=rng.uniform(0.28, 0.33),
        eye_width=rng.uniform(0.115, 0.15),
        brow_height=rng.uniform(0.14, 0.21),
        brow_weight=rng.uniform(0.018, 0.048),
        brow_tilt=rng.uniform(-0.04, 0.04),
        nose_y=rng.uniform(0.25, 0.33),
        nose_width=rng.uniform(0.11, 0.17),
        mouth_y=rng.uniform(0.53, 0.6),
        mouth_width=rng.uniform(0.2, 0.29),
        lip_height=rng.uniform(0.04, 0.08),
        beard=rng.choice([0, 0, 0.25, 0.5]),
        moles=rng.uniform((-0.5, 0.1), (0.5, 0.45), (rng.integers(3), 2)),
    )
