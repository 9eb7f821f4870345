"""The W&B workspace that compares loss terms across a study's variants."""

import hashlib
import re
from typing import Any

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from lightning_app.errors import CommandError
from lightning_app.tasks import TASKS
from lightning_app.tracking.uploads import STEP
from lightning_app.tracking.wandb_runs import TRAINING_JOB

TERMS = {
    "ls": "L_ls",
    "dual": "L_dual",
    "sc": "L_sc",
    "trip": "L_trip",
    "tran": "L_tran",
    "identity": "PCT identity",
    "race": "PCT race",
}
DEV = {"auc": "Dev AUC (%)", "eer": "Dev EER (%)", "log_loss": "Dev log-loss"}
MOST_LINES = 100


def sections() -> list[workspaces.Section]:
    def lines(prefix: str, titles: dict[str, str]) -> list[panels.LinePlot]:
        return [panels.LinePlot(title=title, x=STEP, y=[f"{prefix}/{key}"]) for key, title in titles.items()]

    metrics = {metric.key: metric for task in TASKS.values() for metric in task.metrics if metric.in_overview}
    titles = {
        key: f"{m.heading}, target-tuned" if m.target_tuned else m.heading for key, m in metrics.items()
    }
    tables = [panels.WeavePanelSummaryTable(table_name=name) for name in ("results", "results_notes")]
    contents: dict[str, list[Any]] = {
        "Test results": [
            panels.BarPlot(title=title, metrics=[f"test/{key}"]) for key, title in titles.items()
        ],
        "Loss terms, raw": lines("loss", TERMS),
        "Loss terms, weighted": lines("loss", {"total": "Total"}) + lines("loss_weighted", TERMS),
        "Dev set": lines("dev", DEV),
        "Result tables": tables,
    }
    return [workspaces.Section(name=name, panels=inside, is_open=True) for name, inside in contents.items()]


def loss_workspace(entity: str, project: str, group: str | None) -> workspaces.Workspace:
    """Runs are grouped by protocol and variant, so each line is a mean over seeds."""
    if group and not re.fullmatch(r"[\w .+-]+", group):  # the library's filters garble quotes and "="
        raise CommandError(f"A workspace cannot select the group {group!r}. Use letters, digits and . _ + -")
    filters = f"Metric('JobType') == '{TRAINING_JOB}'"
    if group:
        filters += f" and Metric('Group') == '{group}'"
    grouping: list[Any] = [workspaces.Config("protocol"), workspaces.Config("variant")]
    workspace = workspaces.Workspace(
        entity=entity,
        project=project,
        name=f"Loss terms: {group or 'all runs'}".replace("+", " "),  # it takes a plus for an emoji
        sections=sections(),
        settings=workspaces.WorkspaceSettings(x_axis=STEP, max_runs=MOST_LINES),
        runset_settings=workspaces.RunsetSettings(
            filters=filters,
            groupby=grouping if group else [workspaces.Metric("Group"), *grouping],
        ),
    )
    # A name that follows from the group lets any machine find this view again, with no local record of it.
    workspace._internal_name = f"nw-{hashlib.sha256((group or '').encode()).hexdigest()[:11]}-v"
    return workspace


def publish(wanted: workspaces.Workspace) -> tuple[str, bool]:
    """Save the view, and return its address and whether it is new. Sections that its users added stay."""
    try:
        saved = workspaces.Workspace.from_url(wanted.url)
    except ValueError as error:
        if not str(error).startswith("Workspace `"):  # anything but "not found" could end in a second view
            raise CommandError(f"W&B could not open the workspace: {error}") from error
        return wanted.save().url, True
    ours = {section.name for section in wanted.sections}
    saved.sections = [*wanted.sections, *(section for section in saved.sections if section.name not in ours)]
    return saved.save().url, False
