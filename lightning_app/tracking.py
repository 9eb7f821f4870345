"""Weights & Biases: online when the user is logged in, else offline, and never a prompt."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from lightning_app.runs import Run

if TYPE_CHECKING:
    from lightning.pytorch.loggers import WandbLogger

PUBLIC_SERVER = "https://api.wandb.ai"


@dataclass
class WandbSettings:
    """Weights & Biases. Only settings and numbers are sent, never an image.

    Args:
        mode: `auto` follows WANDB_MODE if it is set; otherwise online if logged in, else offline.
        project: The W&B project.
        entity: The W&B user or team.
        group: Groups runs, as of one study.
        tags: The run's tags.
    """

    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str = "livefair"
    entity: str | None = None
    group: str | None = None
    tags: list[str] = field(default_factory=list)

    def effective_mode(self) -> Any:
        mode = os.environ.get("WANDB_MODE", "online") if self.mode == "auto" else self.mode
        return "offline" if mode == "online" and not logged_in() else mode


def logged_in() -> bool:
    from requests.utils import get_netrc_auth

    server = os.environ.get("WANDB_BASE_URL", PUBLIC_SERVER)
    return bool(os.environ.get("WANDB_API_KEY") or get_netrc_auth(server))


def wandb_logger(run: Run, config: dict[str, Any]) -> "WandbLogger | None":
    """The run's one W&B run, whichever attempt or command this is. None if W&B is disabled."""
    settings = WandbSettings(**config.get("wandb", {}))
    mode = settings.effective_mode()
    if mode == "disabled":
        return None
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")
    import wandb
    from lightning.pytorch.loggers import WandbLogger

    experiment = wandb.init(
        name=run.name,
        id=run.record["wandb_id"],
        resume="allow",
        dir=run.folder,
        project=settings.project,
        entity=settings.entity,
        group=settings.group,
        tags=settings.tags,
        config=config | {"protocol": run.record["protocol"]},
        allow_val_change=True,
        mode=mode,
        settings={"console": "off"},
    )
    experiment.define_metric("*", step_metric="trainer/global_step", step_sync=True)
    return WandbLogger(experiment=experiment, save_dir=run.folder)


def log_results(run: Run, config: dict[str, Any], metrics: dict[str, Any]) -> None:
    """Add a tested run's figures and result tables to its W&B run."""
    if (logger := wandb_logger(run, config)) is None:
        return
    from lightning_app.reports.results import results_tables

    for name, figures in metrics["test_sets"].items():
        prefix = "test" if len(metrics["test_sets"]) == 1 else f"test/{name}"
        numbers = {
            f"{prefix}/{key}": value for key, value in figures.items() if isinstance(value, int | float)
        }
        logger.experiment.summary.update(numbers)
    for number, table in enumerate(results_tables([metrics])):
        rows = table.text_rows
        logger.log_table("results" if number == 0 else f"results_{number + 1}", list(table.columns), rows)
    logger.experiment.finish()
