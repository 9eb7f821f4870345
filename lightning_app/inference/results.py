"""What the models answer."""

import json
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np

from modules.errors import ModelError


class Outcome(StrEnum):
    LIVE = "live"
    ATTACK = "attack"
    MATCH = "match"
    NO_MATCH = "no match"
    NO_FACE = "no face"
    SEVERAL_FACES = "several faces"
    RETAKE = "retake"
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class Prediction:
    """True, as `accepted` is, only for a live face."""

    input: str
    outcome: Outcome
    score: float | None  # the live probability that most frames reach; None without a decision
    threshold: float
    frames: int  # looked at
    scored_frames: int  # of those, the ones with one face, good enough to judge
    frame: int | None = None  # its number, in a result for one frame of a video
    detail: str = ""
    synthetic: bool = False  # the model was trained on synthetic data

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
    model: str | None = None  # the identity of the model that made it; None for a bare vector
    synthetic: bool = False

    def __bool__(self) -> bool:
        return self.vector is not None

    def to_json(self) -> str:
        vector = None if self.vector is None else np.asarray(self.vector).tolist()
        return json.dumps(vars(self) | {"vector": vector})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` wrote. Raises `ModelError` for anything else."""
        try:
            fields = json.loads(text)
            vector, failure = fields["vector"], fields["failure"]
            vector = None if vector is None else np.array(vector, np.float32)
            return cls(**fields | {"vector": vector, "failure": failure and Outcome(failure)})
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            raise ModelError(f"This is not text from `Embedding.to_json` ({error!r}).") from error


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
    synthetic: bool = False  # of either model

    @property
    def accepted(self) -> bool:
        return self.outcome is Outcome.MATCH

    def __bool__(self) -> bool:
        return self.accepted
