"""How far groups' figures lie apart. Each function takes one value per group, in percent, for two or more."""

from collections.abc import Sequence

import numpy as np


def accuracy_spread(accuracies: Sequence[float]) -> dict[str, float | None]:
    """STD under both conventions, and SER: the worst error over the best, or None if the best is zero."""
    return {
        "std": float(np.std(accuracies, ddof=1)),
        "std_population": float(np.std(accuracies)),
        "ser": (100 - min(accuracies)) / (100 - max(accuracies)) if max(accuracies) < 100 else None,
    }


def fpr_bias(rates: Sequence[float], global_fpr: float) -> float:
    """The PCT paper's BFW figure, whose 1 / K stands outside the root."""
    return float(np.linalg.norm(np.subtract(rates, np.mean(rates))) / len(rates) / global_fpr)


def fairness_discrepancy_rate(fmr: Sequence[float], fnmr: Sequence[float]) -> float:
    """FDR, from 0 to 1; 1 is fairest."""
    return float(1 - (np.ptp(fmr) + np.ptp(fnmr)) / 200)


def inequity_rate(fmr: Sequence[float], fnmr: Sequence[float]) -> float | None:
    """1 is fairest. None if any rate is zero."""
    return (max(fmr) / min(fmr) * max(fnmr) / min(fnmr)) ** 0.5 if min(*fmr, *fnmr) > 0 else None


def garbe(fmr: Sequence[float], fnmr: Sequence[float]) -> float | None:
    """The mean of the two rates' Gini coefficients, from 0 to 1; 0 is fairest. None if either is all zero."""
    return (_gini(fmr) + _gini(fnmr)) / 2 if any(fmr) and any(fnmr) else None


def _gini(rates: Sequence[float]) -> float:
    return float(np.abs(np.subtract.outer(rates, rates)).sum() / (2 * (len(rates) - 1) * sum(rates)))
