"""Errors at every threshold, from one sort. A score equal to the threshold is accepted. Rates are percent."""

import math
from typing import Self

import numpy as np
import pandas as pd


class Curve:
    """How many positives and negatives have each distinct score, in rising order.

    Cut `k` accepts `scores[k:]`, so there is one more cut than there are scores.
    """

    def __init__(self, scores: np.ndarray, positives: np.ndarray, negatives: np.ndarray) -> None:
        self.scores = scores
        self._positives = positives
        self.rejected = np.concatenate([[0], positives.cumsum()])  # positives below each cut
        stopped = np.concatenate([[0], negatives.cumsum()])
        self.positives, self.negatives = self.rejected[-1], stopped[-1]
        self.accepted = self.negatives - stopped  # negatives at or above each cut

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        """From a checked score table with both classes."""
        score, label = table["score"].to_numpy(), table["label"].to_numpy()
        scores, counts = np.unique(score, return_counts=True)
        positives = np.bincount(scores.searchsorted(np.sort(score[label])), minlength=len(scores))
        return cls(scores, positives, counts - positives)

    @property
    def false_accept_rates(self) -> np.ndarray:
        return 100 * self.accepted / self.negatives

    @property
    def false_reject_rates(self) -> np.ndarray:
        return 100 * self.rejected / self.positives

    @property
    def auc(self) -> float:
        """The chance that a positive outscores a negative; a tie counts half."""
        lost = (self._positives * (self.accepted[:-1] + self.accepted[1:])).sum() / 2
        return float(100 * (1 - lost / (self.positives * self.negatives)))

    @property
    def eer_cut(self) -> int:
        """Where the two rates are closest; the highest such cut. Counts are compared, so ties are exact."""
        gaps = np.abs(self.accepted * self.positives - self.rejected * self.negatives)
        return len(gaps) - 1 - int(gaps[::-1].argmin())

    @property
    def eer(self) -> float:
        cut = self.eer_cut
        return float(50 * (self.accepted[cut] / self.negatives + self.rejected[cut] / self.positives))

    @property
    def min_hter(self) -> float:
        return float((self.false_accept_rates + self.false_reject_rates).min() / 2)

    def threshold(self, cut: int) -> float:
        """Midway between the scores on either side of a cut."""
        low = self.scores[cut - 1] if cut else -math.inf
        return threshold_between(low, self.scores[cut] if cut < len(self.scores) else math.inf)

    def wrong_way(self, name: str, cure: str) -> list[str]:
        """A warning if negatives outscore positives."""
        if (auc := self.auc) >= 50:
            return []
        return [
            f"The {name} scores seem to point the wrong way: their AUC is {auc:.2f}%, below chance. {cure}"
        ]


def threshold_between(low: float, high: float) -> float:
    """The midpoint, which rejects `low` and accepts `high`. Infinity stands for no score on that side."""
    if high == math.inf:
        return math.nextafter(low, high)
    middle = low / 2 + high / 2
    return float(middle if middle > low else high)


def percent(errors: int, total: int) -> float | None:
    return 100 * errors / total if total else None
