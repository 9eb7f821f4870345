"""A score file as a score table."""

from pathlib import Path

import pandas as pd

from datamodules.tables import numbers, read_table
from modules.metrics.score_table import Layout, checked


def read_scores(path: Path, layout: Layout) -> pd.DataFrame:
    return checked(read_all_columns(path), layout, str(path))


def read_all_columns(path: Path) -> pd.DataFrame:
    """Unchecked, and so with the samples' names."""
    table = read_table(path, ["label", "score"])
    return table.assign(score=numbers(table["score"], path))
