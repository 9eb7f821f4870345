"""Verification metrics on generated pairs, against the customary loop over thresholds.

Both sides compute ten-fold accuracy, AUC, EER, subgroup FPRs under both impostor groupings, and each group's
errors at one threshold. The baseline has scikit-learn's ROC curve and NumPy over a grid of 400 thresholds.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import isolated, seconds
from benchmarks.results import Result, Target
from modules.metrics.verification import verification_metrics

SHAPES = {"RFW": (24_000, 4, 10), "BFW": (924_000, 8, 5)}  # pairs, groups, folds
PEOPLE_PER_GROUP = 100


def generated_pairs(pairs: int, groups: int, folds: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    people = groups * PEOPLE_PER_GROUP
    genuine = random.random(pairs) < 0.3
    first = random.integers(people, size=pairs)
    second = np.where(genuine, first, (first + random.integers(1, people, size=pairs)) % people)
    names = np.array([f"group_{n}" for n in range(groups)])
    return pd.DataFrame(
        {
            "label": genuine.astype(int),
            "score": random.normal(0.1 + 0.45 * genuine, 0.12).clip(-1, 1),
            "group": names[first // PEOPLE_PER_GROUP],
            "group_b": names[second // PEOPLE_PER_GROUP],
            "fold": first % folds + 1,
            "subject": first,
            "subject_b": second,
        }
    )


def looped_accuracy(cosine: np.ndarray, genuine: np.ndarray, fold: np.ndarray) -> float:
    """Each fold at the best of 400 distances on the others. The tests use this as their reference too."""
    distance, thresholds = 2 - 2 * cosine, np.arange(0, 4, 0.01)
    accuracies = []
    for held_out in (fold == number for number in np.unique(fold)):
        others, truth = distance[~held_out], genuine[~held_out]
        best = thresholds[np.argmax([np.mean((others < threshold) == truth) for threshold in thresholds])]
        accuracies.append(np.mean((distance[held_out] < best) == genuine[held_out]))
    return float(100 * np.mean(accuracies))


def looped_metrics(table: pd.DataFrame) -> dict:
    from sklearn.metrics import auc, roc_curve

    accuracies = [
        looped_accuracy(pairs["score"].to_numpy(), pairs["label"].to_numpy() == 1, pairs["fold"].to_numpy())
        for _, pairs in table[table["group"] == table["group_b"]].groupby("group")
    ]
    fpr, tpr, _ = roc_curve(table["label"], table["score"])
    result = {
        "ave": np.mean(accuracies),
        "auc": 100 * auc(fpr, tpr),
        "eer": fpr[np.abs(fpr + tpr - 1).argmin()],
    }
    impostors, grid = table[table["label"] == 0], 1 - np.arange(0, 4, 0.01) / 2
    for grouping, pairs in enumerate([impostors, impostors[impostors["group"] == impostors["group_b"]]]):
        scores = pairs["score"].to_numpy()
        overall = np.array([np.mean(scores >= threshold) for threshold in grid])
        for target in (1e-1, 1e-2, 1e-3, 1e-4):
            threshold = grid[overall <= target].min()
            result[grouping, target] = (pairs["score"] >= threshold).groupby(pairs["group"]).mean()
            if (grouping, target) == (0, 1e-3):
                result["shared"] = (
                    (table["score"] >= threshold).groupby([table["group"], table["label"]]).mean()
                )
    return result


def time_metrics(shape: tuple[int, int, int], looped: bool) -> tuple[float, float]:
    """Seconds, and the AUC in percent. Accuracy differs by definition: ours balances the classes."""
    table, metrics = generated_pairs(*shape), looped_metrics if looped else verification_metrics
    return seconds(lambda: metrics(table)), metrics(table)["auc"]


def results(scratch: Path, tiny: bool) -> Iterator[Result]:
    for name, shape in ({"tiny": (2000, 4, 10)} if tiny else SHAPES).items():
        (baseline, expected), (ours, auc) = (
            isolated(time_metrics, shape, looped).split() for looped in (True, False)
        )
        if not np.isclose(auc, expected):
            raise RuntimeError(f"The two sides disagree on the AUC: {auc} and {expected}.")
        yield Result("verification metrics", shape[0], "pairs", ours, baseline, Target(10), f"{name}-sized")
