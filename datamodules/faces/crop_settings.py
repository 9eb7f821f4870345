"""How a face is cut out. The same settings serve training, testing and inference."""

from dataclasses import dataclass
from typing import Literal

ALIGNED_SIZE = 112
DetectorName = Literal["mtcnn", "yunet"]


@dataclass(frozen=True)
class CropSettings:
    kind: Literal["box", "aligned"]  # a square around the detector's box, or the five-point template
    size: int
    margin: float = 0.0  # box crops: the side is (1 + margin) times the box's longer side
    detector: DetectorName = "mtcnn"

    def __str__(self) -> str:
        if self.kind == "aligned":
            return f"five-point aligned, {self.size} px"
        return f"{self.detector} box, margin {self.margin:g}, {self.size} px"

    def frames_like(self, other: "CropSettings") -> bool:
        """Whether both frame a face alike. Aligned crops do, whatever the detector."""
        if self.kind == other.kind == "aligned":
            return self.size == other.size
        return self == other
