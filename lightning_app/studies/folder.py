"""A study's folder: who may use it, and what is written there."""

import json
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from datamodules.atomic import write_json, write_text
from datamodules.locks import locked
from lightning_app.errors import CommandError
from lightning_app.reports.tables import Table
from lightning_app.runs.changes import changed_settings, flat_settings
from lightning_app.runs.config_files import read_yaml
from lightning_app.runs.folder import Run
from lightning_app.studies.definition import slug

if TYPE_CHECKING:
    from lightning_app.reports.seed_charts import SeedChart
    from lightning_app.studies.plan import Plan

RECORD, SHARED_CONFIG = "record.json", "shared.yaml"
SHARED_FACTS = "the shared settings"
NAMED_SETTINGS = 4


def abridged(names: Sequence[str]) -> str:
    more = len(names) - NAMED_SETTINGS
    return ", ".join(names[:NAMED_SETTINGS]) + (f" and {more} more" if more > 0 else "")


def read_record(folder: Path) -> dict[str, Any]:
    """`facts` as in `Plan`, the `wandb_id` of the results, and the `costs` measured so far."""
    path = folder / RECORD
    if not path.is_file():
        if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
            raise CommandError(f"{folder} is taken, and is not a study's folder. Choose another with --out.")
        return {"facts": {}, "wandb_id": secrets.token_hex(8), "costs": {}}
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        return record | {"facts": dict(record["facts"]), "costs": dict(record["costs"])}
    except (ValueError, KeyError, TypeError) as error:
        raise CommandError(f"{path} is damaged ({error}). Restore it, or choose another --out.") from error


def update_record(folder: Path, **entries: Any) -> None:
    write_json(folder / RECORD, read_record(folder) | entries)


def agreed_facts(plan: "Plan") -> dict[str, Any]:
    """The folder's facts joined with the plan's. Raises if results made under others would be mixed in."""
    now = json.loads(json.dumps(plan.facts, default=str))
    before = read_record(plan.folder)["facts"]
    if not _holds_work(plan.folder, "*"):
        return now
    if now[SHARED_FACTS].keys() != before.get(SHARED_FACTS, {}).keys():
        before[SHARED_FACTS] = _as_of_today(plan.folder, now[SHARED_FACTS]) | before.get(SHARED_FACTS, {})
    unused = {
        f"variant {name}" for name in plan.study.variants if not _holds_work(plan.folder, f"{slug(name)}.*")
    }
    for part in (part for part in now if part in before and part not in unused):
        # Version 1 counted a test set's images, and had no digest of the content.
        earlier = {name: one for name, one in now[part].items() if name == "content"} | before[part]
        earlier.pop("images", None)
        if changed := changed_settings(earlier, now[part]):
            raise CommandError(
                f"{plan.folder} holds results for which {part} differed, in {abridged(changed)}. "
                "Repeat the earlier command, or choose another folder with --out."
            )
    return before | now


@contextmanager
def claimed(plan: "Plan") -> Iterator[None]:
    agreed_facts(plan)  # before anything is created
    with locked(plan.folder, "ablate"):
        update_record(plan.folder, facts=agreed_facts(plan))
        write_text(plan.folder / SHARED_CONFIG, yaml.safe_dump(plan.shared, sort_keys=False))
        yield


def write_results(
    plan: "Plan", tables: Sequence[Table], by_run: Table, charts: Sequence["SeedChart"]
) -> None:
    folder = plan.folder
    for stale in folder.glob("results_[0-9]*.csv"):
        stale.unlink()
    for number, table in enumerate(tables, 1):
        write_text(folder / ("results.csv" if number == 1 else f"results_{number}.csv"), table.csv())
    write_text(folder / "results.md", "\n".join(table.markdown() for table in tables))
    write_text(folder / "results.tex", "\n".join(table.latex() for table in tables))
    write_text(folder / "runs.csv", by_run.csv())
    runs = [cell.run.folder.relative_to(folder).as_posix() for cell in plan.cells if not cell.is_auxiliary]
    write_json(
        folder / "study.json",
        {
            "title": plan.study.title,
            "tables": list(map(asdict, tables)),
            "runs": runs,
            "charts": [chart._asdict() for chart in charts],
        },
    )


def _as_of_today(folder: Path, names: Iterable[str]) -> dict[str, Any]:
    """The folder's shared settings, with those that livefair has gained since at the values of that time."""
    from lightning_app.runs.checkpoints import loadable_sections
    from lightning_app.runs.settings import Settings

    stored = read_yaml(folder / SHARED_CONFIG)
    config = Settings(stored | loadable_sections(stored, version=1)).resolved
    return {name: value for name, value in flat_settings(config) if name in names}


def _holds_work(folder: Path, cells: str) -> bool:
    """Settings under which nothing was saved, such as a batch too large for the GPU, may be corrected."""
    return any(run.kept_checkpoint or run.tested for run in map(Run, folder.glob(f"cells/{cells}")))
