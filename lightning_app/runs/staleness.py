"""Whether a run's results still describe its data."""

from pathlib import Path

import numpy as np
import pandas as pd

from datamodules.errors import DataError, NotPreparedError
from datamodules.evaluation_sets import EvaluationSet
from datamodules.face_data import FaceDataModule
from lightning_app.errors import CommandError
from lightning_app.runs.folder import Run
from lightning_app.runs.trained import TrainedRun
from lightning_app.tasks import TASKS
from modules.errors import ModelError

DESCRIBING = ["sample", "label", "attack", "subject", "subject_b", "group", "group_b"]


def is_stale(run: Run, root: Path | None = None) -> bool | None:
    """None if that cannot be told, as when the data or the checkpoint is gone."""
    try:
        return not describes(run, TrainedRun.find(run.folder, root=root).tested_data())
    except (CommandError, ModelError, NotPreparedError):
        return None
    except DataError:  # it could not be tested like this, so it has changed
        return True


def describes(run: Run, data: FaceDataModule) -> bool:
    """Whether the run's results were computed from the samples and labels that `data` holds."""
    results = run.results
    if results.content:
        return results.content.items() <= data.scored_content().items()
    sets = {run.dev_scores: data.dev_set} | {run.test_scores(one.name): one for one in data.test_sets}
    files = [run.dev_scores, *map(run.test_scores, results.test_sets)]
    return all(path in sets and _lists_the_same(path, sets[path], data.task) for path in files)


def _lists_the_same(path: Path, scored: EvaluationSet, task: str) -> bool:
    """Results of format version 1 have no digests, but their score files hold names and labels."""
    if not path.is_file():
        return False
    blank = TASKS[task].blank_outputs(len(scored))
    before, now = pd.read_csv(path, dtype=str, keep_default_na=False), scored.score_table(blank)
    columns = before.columns.intersection(now.columns).intersection(DESCRIBING)
    return np.array_equal(before[columns], now[columns].astype(str))
