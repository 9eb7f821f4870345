"""What the user says of another maker's network, and what a reader of its file makes of it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from datamodules.demo.faces import draw_face
from datamodules.sources.catalogue import Task

TRIAL_FACES = 8


class GraphOptions(NamedTuple):
    """Only for ONNX files. `livefair import --help` explains each."""

    size: int | None = None
    colour: str | None = None
    mean: list[float] | None = None
    std: list[float] | None = None
    output: str | None = None
    live: int | str | None = None
    margin: float | None = None

    @property
    def given(self) -> list[str]:
        return [f"--{name}" for name, value in self._asdict().items() if value is not None]


@dataclass(frozen=True)
class WrittenNetwork:
    task: Task
    image_size: int
    settings: dict[str, str]  # how it is fed and read, for people
    outputs: np.ndarray  # for the trial faces; every runtime must give them
    batch: int | None = None
    architecture: dict[str, Any] = field(default_factory=dict)


def trial_faces(size: int) -> np.ndarray:
    """Drawn, and each of another person."""
    return np.stack([draw_face(person, person, size) for person in range(TRIAL_FACES)])
