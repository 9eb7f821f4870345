"""`dashboard`: create or update the W&B workspace for loss-term ablations."""

import argparse
from pathlib import Path

from lightning_app.commands.options import add_run_options, command_parser
from lightning_app.errors import CommandError
from lightning_app.reports.terminal import print_json
from lightning_app.runs.config_files import read_yaml
from lightning_app.runs.records import WandbSettings
from lightning_app.tracking.account import logged_in, project_name, quiet_wandb


def main(argv: list[str]) -> None:
    options = _parser().parse_args(argv)
    settings = _settings_of(options.study, options.runs)
    project = project_name(options.project or settings.project)
    if not options.dry_run and not logged_in():
        raise CommandError(
            "A workspace lives on the W&B server, and you are not logged in. Run `wandb login`, or see "
            "what it would hold with --dry_run. `livefair report` needs no account."
        )
    wandb = quiet_wandb()
    from lightning_app.tracking.dashboard import loss_workspace, publish, sections

    if options.dry_run:
        layout = {
            section.name: [getattr(panel, "title", "a table") for panel in section.panels]
            for section in sections()
        }
        if options.json:
            print_json({"project": project, "group": settings.group, "sections": layout})
        else:
            print("\n".join(f"{name}: {'; '.join(titles)}" for name, titles in layout.items()))
        return
    try:
        if not (entity := options.entity or settings.entity or wandb.Api().default_entity):
            raise CommandError("Your W&B account has no default team. Name one with --entity.")
        url, created = publish(loss_workspace(entity, project, settings.group))
    except CommandError:
        raise
    except Exception as error:  # wandb and wandb-workspaces share no base class for the server's refusals
        raise CommandError(f"W&B did not save the workspace: {' '.join(str(error).split())}") from error
    if options.json:
        print_json({"url": url, "created": created})
    else:
        print(f"{'Created' if created else 'Updated'} {url}")


def _settings_of(study: str | None, runs: Path) -> WandbSettings:
    """A study's folder knows where its runs went. Any other name is taken as a group's."""
    from lightning_app.studies.folder import SHARED_CONFIG

    for path in (Path(study) / SHARED_CONFIG, runs / study / SHARED_CONFIG) if study else ():
        if path.is_file():
            return WandbSettings(**read_yaml(path).get("wandb", {}))
    if study and Path(study).name != study:
        raise CommandError(f"{study} is not a study's folder. Name one, or a W&B group.")
    return WandbSettings(group=study)


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(
        "dashboard",
        "Build the W&B workspace that compares loss terms across variants, or update it.",
        json="the workspace's address",
    )
    add = parser.add_argument
    add("study", nargs="?", metavar="STUDY", help="a study's folder or a W&B group (default: all runs)")
    add("--project", "--wandb.project", help="the W&B project (default: the study's, wandb's, or livefair)")
    add("--entity", "--wandb.entity", help="the W&B user or team (default: the study's, or yours)")
    add_run_options(parser)
    add("--dry_run", action="store_true", help="list the panels, without contacting W&B")
    return parser
