"""Ten-fold verification accuracy as LFW and RFW define it, from one histogram instead of a threshold loop."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from modules.metrics.score_table import parts

FOLDS = 10
DISTANCES = np.arange(0, 4, 0.01)  # the customary grid of squared distances, 2 - 2 cos
COSINE_LIMIT = 1.01  # half precision overshoots 1


class FoldDecisions(NamedTuple):
    """One group's pairs, each decided at the threshold that is best on the group's other folds."""

    rows: np.ndarray  # positions in the table
    fold: np.ndarray  # numbered from 0
    correct: np.ndarray

    @property
    def accuracy(self) -> float:
        return float(100 * np.mean(np.bincount(self.fold, self.correct) / np.bincount(self.fold)))


def are_cosines(table: pd.DataFrame) -> bool:
    return bool(table["score"].abs().max() <= COSINE_LIMIT)


def fold_decisions(table: pd.DataFrame) -> dict[str, FoldDecisions | str]:
    """Each group's decisions in a checked table, or the reason why it has none."""
    score, label = table["score"].to_numpy(), table["label"].to_numpy()
    if are_cosines(table):
        first_match = _grid_position(2 - 2 * score)
    else:
        grid = np.quantile(-score, np.linspace(0, 1, len(DISTANCES)), method="lower")
        first_match = grid.searchsorted(-score, side="right")
    decisions: dict[str, FoldDecisions | str] = {}
    for name, rows in parts(table, "group"):
        genuine = label[rows]
        fold = _renumbered(table["fold"].array.codes[rows]) if "fold" in table else _blocks(len(rows))
        if genuine.all() or not genuine.any():
            decisions[name] = f"Group {name!r} has no {'impostor' if genuine[0] else 'genuine'} pairs."
        elif "fold" not in table and len(rows) < FOLDS:
            decisions[name] = f"Group {name!r} has {len(rows)} pairs, too few for {FOLDS} folds."
        elif not fold.any():
            decisions[name] = f"Group {name!r} has one fold, so no other can set its threshold."
        else:
            decisions[name] = FoldDecisions(rows, fold, _held_out(first_match[rows], genuine, fold))
    return decisions


def _grid_position(distance: np.ndarray) -> np.ndarray:
    """The number of grid steps at or below each distance; several times faster than a binary search."""
    nearest = np.rint(distance * 100).astype(np.intp).clip(0, len(DISTANCES) - 1)
    return nearest + (DISTANCES[nearest] <= distance)


def _renumbered(codes: np.ndarray) -> np.ndarray:
    return (np.bincount(codes) > 0).cumsum()[codes] - 1


def _blocks(pairs: int) -> np.ndarray:
    """Contiguous folds; the first ones take the remainder."""
    return np.repeat(np.arange(FOLDS), pairs // FOLDS + (np.arange(FOLDS) < pairs % FOLDS))


def _held_out(first_match: np.ndarray, genuine: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """Whether each pair is decided correctly. A pair matches at grid steps from `first_match` on."""
    steps, folds = len(DISTANCES) + 1, fold.max() + 1
    # Matching a pair gains one correct decision if it is genuine, and loses one if not.
    gains = np.bincount(fold * steps + first_match, 2.0 * genuine - 1, folds * steps)
    gains = gains.reshape(folds, steps).cumsum(axis=1)[:, :-1]
    best = (gains.sum(axis=0) - gains).argmax(axis=1)  # the lowest distance wins a tie
    return (first_match <= best[fold]) == genuine
