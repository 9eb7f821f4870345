"""What the models answer."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np


class Outcome(StrEnum):
    LIVE = "live"
    ATTACK = "attack"
    MATCH = "match"
    NO_MATCH = "no match"
    NO_FACE = "no face"
    SEVERAL_FACES = "several faces"
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class Prediction:
    """True, as `accepted` is, only for a live face."""

    input: str
    outcome: Outcome
    score: float | None  # the live probability; None without a decision
    threshold: float
    frames: int  # looked at
    scored_frames: int  # of those, the ones with a face
    frame: int | None = None  # its number, in a result for one frame of a video
    detail: str = ""

    @property
    def accepted(self) -> bool:
        return self.outcome is Outcome.LIVE

    def __bool__(self) -> bool:
        return self.accepted


@dataclass(frozen=True, eq=False)
class Embedding:
    """Has a `vector` or a `failure`, and is true with the first."""

    input: str
    vector: np.ndarray | None  # (D,) float32 of length 1
    failure: Outcome | None = None
    detail: str = ""

    def __bool__(self) -> bool:
        return self.vector is not None


@dataclass(frozen=True)
class Verification:
    """True, as `accepted` is, only for a match."""

    a: str
    b: str
    outcome: Outcome
    score: float | None  # the cosine; None where the faces were not compared
    threshold: float
    detail: str = ""
    liveness: tuple[Prediction, ...] = ()  # of each input that was checked

    @property
    def accepted(self) -> bool:
        return self.outcome is Outcome.MATCH

    def __bool__(self) -> bool:
        return self.accepted
