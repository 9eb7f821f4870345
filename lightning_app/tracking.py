"""Weights & Biases: online when the user is logged in, else offline, and never a prompt."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from lightning_app.errors import CommandError
from lightning_app.runs import Run

if TYPE_CHECKING:
    from lightning.pytorch.loggers import WandbLogger

    from lightning_app.reports.tables import Table

PUBLIC_SERVER = "https://api.wandb.ai"
DEFAULT_PROJECT = "livefair"
STEP = "trainer/global_step"
TRAINING_JOB, RESULTS_JOB = "fit", "results"


@dataclass
class WandbSettings:
    """Weights & Biases. Only settings and numbers are sent, never an image.

    Args:
        mode: `auto` follows WANDB_MODE if it is set; otherwise online if logged in, else offline.
        project: The W&B project.
        entity: The W&B user or team.
        group: Groups runs, as of one study.
        tags: The run's tags.
        variant: What `dashboard` groups the run under. `ablate` sets it.
    """

    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str = DEFAULT_PROJECT
    entity: str | None = None
    group: str | None = None
    tags: list[str] = field(default_factory=list)
    variant: str | None = None

    def effective_mode(self) -> Any:
        mode = os.environ.get("WANDB_MODE", "online") if self.mode == "auto" else self.mode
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


def wandb_logger(run: Run, config: dict[str, Any]) -> "WandbLogger | None":
    """The run's one W&B run, whichever attempt or command this is. None if W&B is disabled."""
    settings, record = WandbSettings(**config.get("wandb", {})), run.record
    labels = {"protocol": record["protocol"], "variant": settings.variant or run.name}
    experiment = _opened(settings, run.folder, record["wandb_id"], run.name, TRAINING_JOB, config | labels)
    if experiment is None:
        return None
    from lightning.pytorch.loggers import WandbLogger

    experiment.define_metric("*", step_metric=STEP, step_sync=True)
    return WandbLogger(experiment=experiment, save_dir=run.folder)


def log_results(run: Run, config: dict[str, Any], metrics: dict[str, Any]) -> None:
    """Add a tested run's figures and result tables to its W&B run."""
    if (logger := wandb_logger(run, config)) is None:
        return
    from lightning_app.reports.results import results_tables

    summary = {name: metrics[name] for name in ("synthetic", "selected_on", "scored", "as_published")}
    for name, figures in metrics["test_sets"].items():
        prefix = "test" if len(metrics["test_sets"]) == 1 else f"test/{name}"
        summary |= {f"{prefix}/{key}": one for key, one in figures.items() if isinstance(one, int | float)}
    logger.experiment.summary.update(summary)
    _finish_with_tables(logger.experiment, results_tables([metrics]))


def log_study(folder: Path, wandb_id: str, config: dict[str, Any], tables: Sequence["Table"]) -> None:
    """Put a study's tables in a W&B run of their own, in the group of its cells."""
    settings = WandbSettings(**config["wandb"])
    settings = replace(settings, tags=[*settings.tags, RESULTS_JOB])
    if experiment := _opened(settings, folder, wandb_id, f"{folder.name} results", RESULTS_JOB, config):
        _finish_with_tables(experiment, tables)


def _opened(
    settings: WandbSettings, folder: Path, wandb_id: str, name: str, job: str, config: dict[str, Any]
) -> Any:
    if (mode := settings.effective_mode()) == "disabled":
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
