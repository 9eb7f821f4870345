"""From score tables to a run's score files and metrics.json."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from datamodules.tables import write_table
from lightning_app.runs import Run
from modules.metrics import pad, verification

if TYPE_CHECKING:
    from datamodules.face_data import FaceDataModule
    from lightning_app.checkpoints import Checkpoint


def dev_metrics(task: str, table: pd.DataFrame) -> dict[str, float]:
    return (pad if task == "liveness" else verification).dev_metrics(table)


def write_results(
    run: Run,
    checkpoint: "Checkpoint",
    data: "FaceDataModule",
    tables: Sequence[pd.DataFrame],
    notes: list[str],
) -> dict[str, Any]:
    """`tables` are the dev set's and then each test set's. Scores are saved first, whatever follows."""
    dev, *tests = tables
    files = [run.score_file(f"test_{scored.name}") for scored in data.test_sets]
    for path, table in zip([run.score_file("dev"), *files], tables, strict=True):
        write_table(path, table)
    measure = pad.pad_metrics if data.task == "liveness" else verification.verification_metrics
    # Weights that the target picked stay target-picked, whatever sets the threshold now.
    selected_on = "target" if checkpoint.about["selected_on"] == "target" else data.selected_on
    stores = [store for scored in data.test_sets for store in scored.stores]
    if unscored := len(data.dev_set.unscored):
        notes = [*notes, f"{unscored} dev samples have no face and did not count towards the threshold."]
    metrics = {
        "run": run.name,
        "task": data.task,
        "protocol": data.protocol_name,
        "synthetic": checkpoint.synthetic or any(store.synthetic for store in stores),
        "selected_on": selected_on,
        "scored": data.scored,
        "as_published": checkpoint.about["selected_on"] == data.selected_on == "target"
        and data.scored == "frames",
        "checkpoint": {
            "file": checkpoint.path.name,
            "epoch": checkpoint.content["epoch"],
            "step": checkpoint.content["global_step"],
        },
        "dev": dev_metrics(data.task, dev),
        "notes": notes,
        "test_sets": {
            scored.name: _with_context(measure(table, dev), scored, path.relative_to(run.folder).as_posix())
            for scored, table, path in zip(data.test_sets, tests, files, strict=True)
        },
    }
    run.write_metrics(metrics)
    return metrics


def _with_context(figures: dict[str, Any], scored: Any, score_file: str) -> dict[str, Any]:
    notes = [*figures.get("notes", []), *scored.notes]
    return figures | {"scores": score_file, "unscored": scored.unscored, "notes": notes}
