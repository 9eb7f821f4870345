"""Cross-validated verification accuracy: each fold is decided at the threshold that is best on the others."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

FOLDS = 10
ROUNDING = 1e-6  # of a gap's width, so that a score at its midpoint is accepted on every scale
DISTANCES = np.arange(0, 4, 0.01)  # LFW's and RFW's grid of squared distances, 2 - 2 cos
COSINE_LIMIT = 1.01  # half precision overshoots 1
GRID_SPAN = 0.1  # of cosine between the classes' means: 20 steps of the grid


class FoldDecisions(NamedTuple):
    """One group's pairs."""

    rows: np.ndarray  # positions in the table
    genuine: np.ndarray
    correct: np.ndarray

    @property
    def accuracy(self) -> float:
        """Both classes weigh the same, or rejecting everyone would score 99.8 on all pairs."""
        sides = (self.genuine, ~self.genuine)
        shares = (np.count_nonzero(self.correct & side) / np.count_nonzero(side) for side in sides)
        return float(50 * sum(shares))


def fold_decisions(table: pd.DataFrame, groups: Mapping[str, np.ndarray]) -> dict[str, FoldDecisions | str]:
    """For each group's rows of a checked table: their decisions, or the reason why there are none."""
    decisions: dict[str, FoldDecisions | str] = {}
    for name, rows in groups.items():
        score, genuine = table["score"].to_numpy()[rows], table["label"].to_numpy()[rows]
        fold = table["fold"].array.codes[rows] if "fold" in table else _dealt_folds(score, genuine)
        if lack := _lack(genuine, fold, "fold" in table):
            decisions[name] = f"Group {name!r} has {lack}."
        else:
            decisions[name] = FoldDecisions(rows, genuine, _held_out_matches(score, genuine, fold) == genuine)
    return decisions


def grid_accuracy(table: pd.DataFrame, decided: FoldDecisions) -> float | None:
    """The published procedure to the letter. None unless the pairs are of the kind that it was made for."""
    if "fold" not in table or not 0.45 <= decided.genuine.mean() <= 0.55:
        return None
    score, genuine = table["score"].to_numpy()[decided.rows], decided.genuine
    if np.abs(score).max() > COSINE_LIMIT or score[genuine].mean() - score[~genuine].mean() < GRID_SPAN:
        return None
    fold = pd.factorize(table["fold"].array.codes[decided.rows])[0]
    first_match = DISTANCES.searchsorted(2 - 2 * score, side="right")  # it matches from this step on
    steps, folds = len(DISTANCES) + 1, fold.max() + 1
    gains = np.bincount(fold * steps + first_match, np.where(genuine, 1, -1), folds * steps)
    gains = gains.reshape(folds, steps).cumsum(axis=1)[:, :-1]
    best = (gains.sum(axis=0) - gains).argmax(axis=1)  # the lowest distance wins a tie
    correct = (first_match <= best[fold]) == genuine
    return float(100 * np.mean(np.bincount(fold, correct) / np.bincount(fold)))


def _dealt_folds(score: np.ndarray, genuine: np.ndarray) -> np.ndarray:
    """Random folds with equal shares of each class. They follow the scores' ranks, not the rows' order."""
    fold, random = np.empty(len(score), np.int8), np.random.default_rng(0)
    for rows in (np.flatnonzero(genuine), np.flatnonzero(~genuine)):
        fold[rows[score[rows].argsort()]] = random.permutation(len(rows)) % FOLDS
    return fold


def _lack(genuine: np.ndarray, fold: np.ndarray, has_folds: bool) -> str | None:
    sides = {"genuine": fold.compress(genuine), "impostor": fold.compress(~genuine)}
    for kind, folds in sides.items():
        if not len(folds):
            return f"no {kind} pairs"
    if not has_folds and len(fold) < FOLDS:
        return f"{len(fold)} pairs, too few for {FOLDS} folds"
    for kind, folds in sides.items():
        if folds.min() == folds.max():
            return f"{kind} pairs in only one fold, so no other can set that fold's threshold"
    return None


def _held_out_matches(score: np.ndarray, genuine: np.ndarray, fold: np.ndarray) -> np.ndarray:
    folds = np.flatnonzero(np.bincount(fold))
    rows = [np.flatnonzero(fold == number) for number in folds]
    classes = [_Classes.of(score[own], genuine[own]) for own in rows]
    thresholds = np.empty(folds[-1] + 1)
    thresholds[folds] = _best_thresholds(_Classes.of(score, genuine), classes)
    return score >= thresholds[fold]


class _Classes(NamedTuple):
    """Sorted scores."""

    genuine: np.ndarray
    impostor: np.ndarray

    @classmethod
    def of(cls, score: np.ndarray, genuine: np.ndarray) -> "_Classes":
        return cls(np.sort(score.compress(genuine)), np.sort(score.compress(~genuine)))

    def errors(self, cuts: np.ndarray) -> np.ndarray:
        """Genuine pairs rejected and impostors accepted, (2, cuts)."""
        accepted = len(self.impostor) - self.impostor.searchsorted(cuts)
        return np.stack([self.genuine.searchsorted(cuts), accepted])


def _best_thresholds(whole: _Classes, folds: list[_Classes]) -> np.ndarray:
    """For each fold, the middle of the gap that is most accurate on the others. The strictest wins a tie."""
    # Only a genuine pair that comes straight after an impostor can start a best run of accepted scores.
    first = np.diff(whole.impostor.searchsorted(whole.genuine), prepend=-1) > 0
    cuts = np.append(whole.genuine[first], np.inf)[::-1]
    errors, best = whole.errors(cuts), []
    for fold in folds:
        rejected, accepted = errors - fold.errors(cuts)
        genuine, impostors = len(whole.genuine) - len(fold.genuine), len(whole.impostor) - len(fold.impostor)
        best.append(cuts[(rejected * impostors + accepted * genuine).argmin()])  # whole numbers tie exactly

    low, high = np.full(len(folds), -np.inf), np.full(len(folds), np.inf)
    for number, fold in enumerate(folds):
        others = np.arange(len(folds)) != number
        for scores in fold:
            padded, position = np.concatenate([[-np.inf], scores, [np.inf]]), scores.searchsorted(best)
            np.maximum(low, padded[position], out=low, where=others)
            np.minimum(high, padded[position + 1], out=high, where=others)
    return low * (0.5 + ROUNDING) + high * (0.5 - ROUNDING)
