"""Failures to detect a face. They have no score, so they come as counts beside the score table.

The counts are a table with the columns `group`; `samples` and `undetected` (videos or images); and `attempts`
and `lost` (live samples or genuine pairs, and those of them that lack a face).
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from modules.metrics.curve import percent
from modules.metrics.score_table import categories

COUNTS = ["samples", "undetected", "attempts", "lost"]


def counts_by_group(detection: pd.DataFrame) -> dict[str, pd.Series]:
    """Under the names that a checked score table gives the groups."""
    sums = detection[COUNTS].groupby(categories(detection["group"]), observed=True).sum()
    return {str(name): counts for name, counts in sums.iterrows()}


def detection_figures(counts: pd.Series, figures: Mapping[str, Any], rate: str) -> dict[str, Any]:
    """What to add to `figures`. Their rejection `rate` gets a twin that rejects lost attempts too."""
    samples, undetected, attempts, lost = (int(counts[column]) for column in COUNTS)
    added = {"samples": samples, "undetected": undetected, "failure_to_detect": percent(undetected, samples)}
    if rate not in figures:
        return added
    inclusive = figures[rate]
    if lost == attempts > 0:
        inclusive = 100.0
    elif lost and inclusive is not None:
        inclusive += (100 - inclusive) * lost / attempts
    return added | {f"{rate}_with_undetected": inclusive}
