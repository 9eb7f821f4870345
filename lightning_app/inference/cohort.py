"""Score normalisation that evens out false matches, with no group label or group estimate."""

import base64
from dataclasses import dataclass
from typing import Self, TypedDict

import numpy as np

NEAREST_SHARE = 0.25
DEVIATIONS = 2.0  # false matches come from the upper tail of those cosines


class StoredCohort(TypedDict):
    """It lies in model.json, so that it and its threshold change in one write."""

    centres: str  # base64 of little-endian float16
    count: int
    strength: float
    usual: float
    nearest_share: float
    deviations: float


@dataclass(frozen=True, eq=False)
class Cohort:
    """Faces in a crowded part of the embedding space match strangers more easily, so they need more.

    A pair's score is its cosine less the mean of the two faces' offsets.
    """

    centres: np.ndarray  # (K, D) unit vectors, as many from each group
    strength: float = 1.0
    usual: float = 0.0  # the mean crowding, so that scores stay near their cosines
    nearest_share: float = NEAREST_SHARE
    deviations: float = DEVIATIONS

    def offsets(self, vectors: np.ndarray, own_centres: np.ndarray | None = None) -> np.ndarray:
        """(N,) for unit vectors (N, D). No face counts a centre that it is part of; -1 is none."""
        cosines = vectors @ self.centres.T
        if own_centres is not None:
            members = np.flatnonzero(own_centres >= 0)
            cosines[members, own_centres[members]] = -1
        count = max(1, round(self.nearest_share * len(self.centres)))
        nearest = np.partition(cosines, -count, axis=1)[:, -count:]
        crowding = nearest.mean(axis=1) + self.deviations * nearest.std(axis=1)
        return self.strength * (crowding - self.usual)

    def stored(self) -> StoredCohort:
        centres = base64.b64encode(self.centres.astype("<f2").tobytes()).decode()
        return StoredCohort(
            centres=centres,
            count=len(self.centres),
            strength=self.strength,
            usual=self.usual,
            nearest_share=self.nearest_share,
            deviations=self.deviations,
        )

    @classmethod
    def read(cls, stored: StoredCohort) -> Self:
        """Raises `ValueError`, `TypeError` or `KeyError` if it is damaged."""
        centres = np.frombuffer(base64.b64decode(stored["centres"]), "<f2").reshape(stored["count"], -1)
        # A cohort that names no statistic was fitted with the mean of the nearest twentieth.
        share, deviations = float(stored.get("nearest_share", 0.05)), float(stored.get("deviations", 0))
        numbers = float(stored["strength"]), float(stored["usual"]), share, deviations
        if not np.isfinite([centres.sum(dtype=float), *numbers]).all() or not 0 < share < 1:
            raise ValueError("unusable cohort")
        return cls(centres.astype(np.float32), *numbers)


def normalised(cosines: np.ndarray, first_offsets: np.ndarray, second_offsets: np.ndarray) -> np.ndarray:
    """Above -1, which stands for a refusal."""
    return (cosines - (first_offsets + second_offsets) / 2).clip(-0.999, 1)
