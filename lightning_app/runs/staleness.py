"""Whether a run's results still describe its data."""

from pathlib import Path

import numpy as np
import pandas as pd

from datamodules.errors import DataError
from datamodules.evaluation_sets import EvaluationSet
from datamodules.face_data import FaceDataModule
from datamodules.overlap import OverlapError
from lightning_app.errors import CommandError
from lightning_app.runs.folder import Run
from lightning_app.runs.trained import TrainedRun
from lightning_app.tasks import TASKS
from modules.errors import ModelError

DESCRIBING = ["sample", "label", "attack", "subject", "subject_b", "group", "group_b"]


def is_stale(run: Run, root: Path | None = None) -> bool | None:
    """None if that cannot be told, as when the data or the checkpoint is gone."""
    try:
        trained = TrainedRun.find(run.folder, root=root)
        settings = run.config["data"]["init_args"] | {"root": trained.data_root}  # a retest has its own
        return bool(stale_scores(run, trained.data(**settings)))
    except OverlapError:
        return True
    except (CommandError, DataError, ModelError):
        return None


def stale_scores(run: Run, data: FaceDataModule) -> list[Path]:
    """The run's score files whose samples or labels are no longer those of `data`."""
    results = run.results
    sets = {run.dev_scores: data.dev_set} | {run.test_scores(one.name): one for one in data.test_sets}
    content = data.scored_content()

    def is_current(path: Path) -> bool:
        if results.content:
            return results.content.get(path.stem) == content.get(path.stem)
        return path in sets and _lists_the_same(path, sets[path], data.task)

    return [
        path for path in (run.dev_scores, *map(run.test_scores, results.test_sets)) if not is_current(path)
    ]


def _lists_the_same(path: Path, scored: EvaluationSet, task: str) -> bool:
    """Results of format version 1 have no digests, but their score files hold names and labels."""
    if not path.is_file():
        return False
    blank = np.ones(len(scored) if TASKS[task].scores_are_probabilities else (len(scored), 1))
    before, now = pd.read_csv(path, dtype=str, keep_default_na=False), scored.score_table(blank)
    columns = before.columns.intersection(now.columns).intersection(DESCRIBING)
    return np.array_equal(before[columns], now[columns].astype(str))
