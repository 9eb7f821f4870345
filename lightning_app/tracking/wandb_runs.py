"""Weights & Biases: online when the user is logged in, else offline, and never a prompt."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lightning_app.errors import CommandError
from lightning_app.runs.folder import Run
from lightning_app.runs.records import Config, Results, WandbSettings

if TYPE_CHECKING:
    from lightning.pytorch.loggers import WandbLogger

    from lightning_app.reports.tables import Table

PUBLIC_SERVER = "https://api.wandb.ai"
STEP = "trainer/global_step"
TRAINING_JOB, RESULTS_JOB = "fit", "results"
CIRCUMSTANCES = ("synthetic", "trained_on_synthetic", "selected_on", "scored", "as_published")


def effective_mode(settings: WandbSettings) -> Any:
    mode = os.environ.get("WANDB_MODE", "online") if settings.mode == "auto" else settings.mode
    return "offline" if mode == "online" and not logged_in() else mode


def logged_in() -> bool:
    from requests.utils import get_netrc_auth

    server = os.environ.get("WANDB_BASE_URL", PUBLIC_SERVER)
    return bool(os.environ.get("WANDB_API_KEY") or get_netrc_auth(server))


def quiet_wandb() -> Any:
    """The wandb package, without its error reports and chatter unless the user asks for them."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")
    import wandb

    return wandb


def wandb_logger(run: Run, config: Config) -> "WandbLogger | None":
    """The run's one W&B run, whichever attempt or command this is. None if W&B is disabled."""
    settings, record = WandbSettings(**config.get("wandb", {})), run.record
    if record.wandb_id is None:  # a retest
        return None
    labels = {"protocol": record.protocol, "variant": settings.variant or run.name}
    experiment = _opened(settings, run.folder, record.wandb_id, run.name, TRAINING_JOB, config | labels)
    if experiment is None:
        return None
    from lightning.pytorch.loggers import WandbLogger

    experiment.define_metric("*", step_metric=STEP, step_sync=True)
    return WandbLogger(experiment=experiment, save_dir=run.folder)


def log_results(run: Run, config: Config, results: Results) -> None:
    """Add a tested run's figures and result tables to its W&B run."""
    if (logger := wandb_logger(run, config)) is None:
        return
    from lightning_app.reports.results import results_tables
    from lightning_app.tasks import TASKS

    task = TASKS[results.task]
    keys = [*(metric.key for metric in task.metrics), *task.counts, "threshold"]
    summary = {name: getattr(results, name) for name in CIRCUMSTANCES}
    for name, figures in results.test_sets.items():
        prefix = "test" if len(results.test_sets) == 1 else f"test/{name}"
        summary |= {f"{prefix}/{key}": figures[key] for key in keys if figures.get(key) is not None}
    logger.experiment.summary.update(summary)
    _finish_with_tables(logger.experiment, results_tables([results]))


def log_study(folder: Path, wandb_id: str, config: Config, tables: Sequence["Table"]) -> None:
    """Put a study's tables in a W&B run of their own, in the group of its cells."""
    settings = WandbSettings(**config["wandb"])
    settings = replace(settings, tags=[*settings.tags, RESULTS_JOB])
    if experiment := _opened(settings, folder, wandb_id, f"{folder.name} results", RESULTS_JOB, config):
        _finish_with_tables(experiment, tables)


def _opened(settings: WandbSettings, folder: Path, wandb_id: str, name: str, job: str, config: Config) -> Any:
    if (mode := effective_mode(settings)) == "disabled":
        return None
    wandb = quiet_wandb()
    try:
        return wandb.init(
            name=name,
            id=wandb_id,
            resume="allow",
            dir=folder,
            project=settings.project,
            entity=settings.entity,
            group=settings.group,
            job_type=job,
            tags=settings.tags,
            config=config,
            allow_val_change=True,
            mode=mode,
            settings={"console": "off"},
        )
    except (wandb.Error, ValueError) as error:  # its settings raise pydantic's errors
        raise CommandError(
            f"W&B could not start a run: {' '.join(str(error).split())}\n"
            "Check the --wandb options, or pass --wandb.mode offline or disabled."
        ) from error


def _finish_with_tables(experiment: Any, tables: Sequence["Table"]) -> None:
    """A W&B table has no caption, so the titles and notes, with their caveats, get a table of their own."""
    wandb = quiet_wandb()
    logged, captions = {}, []
    for number, table in enumerate(tables, 1):
        key = "results" if number == 1 else f"results_{number}"
        logged[key] = wandb.Table(list(table.columns), table.text_rows)
        captions += [[key, line] for line in (table.title, *table.notes)]
    experiment.log(logged | {"results_notes": wandb.Table(["Table", "Note"], captions)})
    experiment.finish()
