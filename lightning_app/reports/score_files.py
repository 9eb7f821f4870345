"""A score file as a checked score table."""

from pathlib import Path

import pandas as pd

from datamodules.tables import numbers, read_table
from modules.metrics.score_table import Layout, checked


def read_scores(path: Path, layout: Layout) -> pd.DataFrame:
    table = read_table(path, ["label", "score"])
    return checked(table.assign(score=numbers(table["score"], path)), layout, str(path))
