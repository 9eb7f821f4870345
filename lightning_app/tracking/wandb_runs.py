"""What `fit`, `test` and `ablate` send to W&B."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lightning_app.reports.tables import Table
from lightning_app.runs.folder import Run
from lightning_app.runs.records import Config, Results, WandbSettings
from lightning_app.tasks import TASKS
from lightning_app.tracking.shareable import CIRCUMSTANCES, headline_numbers, shareable_tables
from lightning_app.tracking.uploads import Upload

TRAINING_JOB, RESULTS_JOB = "fit", "results"


def run_upload(run: Run, config: Config) -> Upload | None:
    """To the run's one W&B run, whichever attempt or command this is."""
    settings, record = WandbSettings(**config.get("wandb", {})), run.record
    if record.wandb_id is None:  # a retest
        return None
    labels = {"protocol": record.protocol, "variant": settings.variant or run.name}
    return _upload(settings, run.folder, record.wandb_id, run.name, TRAINING_JOB, config | labels)


def log_results(run: Run, config: Config, results: Results) -> None:
    """Add a tested run's figures and result tables to its W&B run."""
    if (upload := run_upload(run, config)) is None:
        return
    summary = {name: getattr(results, name) for name in CIRCUMSTANCES}
    for name, figures in results.test_sets.items():
        prefix = "test" if len(results.test_sets) == 1 else f"test/{name}"
        summary |= {
            f"{prefix}/{key}": one for key, one in headline_numbers(TASKS[results.task], figures).items()
        }
    upload.send("summary", summary)
    _finish_with_tables(upload, shareable_tables(results))


def log_study(folder: Path, wandb_id: str, config: Config, tables: Sequence[Table]) -> None:
    """Put tables of `shareable` results in a W&B run of their own, in the group of the study's cells."""
    settings = WandbSettings(**config["wandb"])
    settings = replace(settings, tags=[*settings.tags, RESULTS_JOB])
    if upload := _upload(settings, folder, wandb_id, f"{folder.name} results", RESULTS_JOB, config):
        _finish_with_tables(upload, tables)


def _upload(
    settings: WandbSettings, folder: Path, wandb_id: str, name: str, job: str, config: Config
) -> Upload | None:
    """None where W&B is plainly disabled. Only the client can tell whether its own files disable it."""
    if (os.environ.get("WANDB_MODE") if settings.mode == "auto" else settings.mode) == "disabled":
        return None
    place = {"mode": settings.mode, "project": settings.project, "entity": settings.entity, "dir": folder}
    labels = {"id": wandb_id, "name": name, "group": settings.group, "job_type": job}
    return Upload(place | labels | {"tags": settings.tags or None, "config": config})


def _finish_with_tables(upload: Upload, tables: Sequence[Table]) -> None:
    """A W&B table has no caption, so the titles and notes, with their caveats, get a table of their own."""
    logged, captions = {}, []
    for number, table in enumerate(tables, 1):
        key = "results" if number == 1 else f"results_{number}"
        logged[key] = [list(table.columns), table.text_rows]
        captions += [[key, line] for line in (table.title, *table.notes)]
    upload.send("tables", logged | {"results_notes": [["Table", "Note"], captions]})
    upload.finish(0)
