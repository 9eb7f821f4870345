"""The rule that decides a clip, and a still as a clip of one frame.

`predict` and `verify` apply it to captures; `export` and `calibrate` measure it on prepared data.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from datamodules.faces.quality import Look
from lightning_app.inference.results import Outcome

FEWEST_FRAMES = 4  # sampled of a video, so that one bad frame is outvoted
FALSE_DETECTIONS = 1 / 8  # the share of frames, rounded, in which a second face is taken for one


class Refusal(NamedTuple):
    outcome: Outcome
    detail: str


@dataclass
class Clip:
    """What the sampled frames showed. A frame is usable if it has one face, good enough to judge."""

    frames: int = 0
    faceless: int = 0
    crowded: int = 0
    first_crowd: str = ""
    retakes: Counter[str] = field(default_factory=Counter)

    def add(self, look: Look, number: int = 0) -> bool:
        """Count frame `number`, and say whether it is usable."""
        self.frames += 1
        if look.people > 1:
            self.crowded += 1
            where = f" in frame {number}" if number else ""
            self.first_crowd = self.first_crowd or f"{look.people} faces{where}"
        elif look.retake:
            self.retakes[look.retake] += 1
        elif not look.people:
            self.faceless += 1
        else:
            return True
        return False

    @property
    def usable(self) -> int:
        return self.frames - self.faceless - self.crowded - self.retakes.total()

    @property
    def majority(self) -> int:
        return self.frames // 2 + 1

    @property
    def detail(self) -> str:
        """What was wrong with the frames that are not usable."""
        if self.frames == 1:
            return self.first_crowd or "".join(self.retakes)
        faults = [
            f"{reason} in {count} of {self.frames} frames" for reason, count in self.retakes.most_common()
        ]
        if 0 < self.faceless < self.frames:
            faults.append(f"a face in {self.frames - self.faceless} of {self.frames} frames")
        return "; ".join([*faults, self.first_crowd] if self.crowded else faults)

    def refusal(self) -> Refusal | None:
        """Why no threshold would accept it."""
        if self.crowded > FALSE_DETECTIONS * self.frames + 0.5:
            return Refusal(Outcome.SEVERAL_FACES, self.detail)
        if self.usable >= self.majority:
            return None
        return Refusal(
            Outcome.RETAKE if self.retakes.total() > self.faceless else Outcome.NO_FACE, self.detail
        )

    def score(self, of_usable_frames: Sequence[float]) -> float:
        """The highest score that most of all its frames reach, so it passes a threshold if they do."""
        return float(sorted(of_usable_frames, reverse=True)[self.majority - 1])

    def identity_frames(self, matches: np.ndarray, clear: np.ndarray, live: np.ndarray) -> np.ndarray | None:
        """Which usable frames say who it is, or None if they show two people, live or not.

        `matches` (N, N) says which of them match each other. The others have a flag for each.
        """
        for witnesses in (np.ones_like(clear), clear):
            kept = witnesses & live
            if matches[witnesses][:, witnesses].all() and kept.sum() >= self.majority:
                return kept
        return None
