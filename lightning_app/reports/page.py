"""One self-contained HTML page for runs, studies, audits or score files."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lightning_app.errors import CommandError
from lightning_app.reports.audit_sections import file_sections, folder_sections
from lightning_app.reports.entries import caveat_labels
from lightning_app.reports.rendering import write_page, write_sections
from lightning_app.reports.score_files import ScoreOptions
from lightning_app.reports.sections import MapOptions, Section, comparison_section, run_section
from lightning_app.reports.seed_charts import SeedChart, variants_by_seed
from lightning_app.reports.tables import Table
from lightning_app.reports.terminal import progress_bar, say
from lightning_app.runs.changes import changed_settings
from lightning_app.runs.folder import Run

STUDY_FILE = "study.json"
STALE = "Out of date: the samples or labels have changed since it was tested. Run `livefair test` again."
MAP_POINTS = 400
MAX_MAPS = 8  # each runs a model, so a large study has them only on request


class Study(NamedTuple):
    title: str
    tables: list[Table]
    charts: list[SeedChart]
    runs: dict[str, Run]  # by path within the study


def write_report(
    paths: Sequence[Path],
    out: Path,
    points: int | None = None,
    faces: bool = False,
    root: Path | None = None,
    of_files: ScoreOptions | None = None,
) -> None:
    """`points` bounds each t-SNE; None picks a bound."""
    paths = list(dict.fromkeys(path.resolve() for path in paths))
    audits = {
        path: file_sections(path, of_files or ScoreOptions()) if path.is_file() else folder_sections(path)
        for path in paths
        if path.is_file() or Run(path).is_audit
    }
    if len(paths) == len(audits) == 1:
        write_sections(out, audits[paths[0]])
        return
    folders = [path for path in paths if path not in audits]
    sections, runs, repeats = [], {}, set()
    for folder in folders:
        if not (folder / STUDY_FILE).is_file():
            runs[str(folder) if folder.name in runs else folder.name] = Run(folder)
            continue
        study = _read_study(folder)
        prefix = f"{folder.name}/" if len(folders) > 1 else ""
        tested = {prefix + name: run for name, run in study.runs.items() if run.tested}
        untested = [name for name, run in study.runs.items() if not run.tested]
        notes = [f"{', '.join(untested)} {'have' if untested[1:] else 'has'} no results."] if untested else []
        if other_seeds := _other_seeds(tested):
            notes.append(
                "Runs that differ only in their seed are all in the tables; the first has a section."
            )
        pictures = (
            {"Variants across seeds": list(map(variants_by_seed, study.charts))} if study.charts else {}
        )
        sections.append(Section(study.title, notes=notes, tables=study.tables, pictures=pictures))
        runs |= tested
        repeats |= other_seeds
    results = {name: replace(run.results, run=name) for name, run in runs.items()}
    stale = [name for name, run in runs.items() if _is_stale(run, root)]
    for name in stale:
        say(f"{name}: {STALE}")
        results[name] = replace(results[name], notes=[STALE, *results[name].notes])
    title = next(iter(runs)) if len(runs) == 1 else f"{len(runs)} runs"
    if len(sections) == 1:
        title = sections[0].title
    if audits:
        title = f"{len(paths)} reports"

    detailed = [name for name in runs if name not in repeats]
    notes = ["This page shows faces. Check the dataset's terms before you share it."] if faces else []
    notes += [f"{name}: {STALE}" for name in stale]
    if points is None and len(detailed) > MAX_MAPS and not faces:
        points = 0
        notes.append(
            f"With over {MAX_MAPS} runs there is no t-SNE. Pass --tsne_points, or report fewer runs."
        )
    options = MapOptions(MAP_POINTS if points is None else points, faces, root)
    details = []
    with progress_bar("Reporting") as show:
        for done, name in enumerate(detailed):
            show(done, len(detailed))
            details.append(run_section(runs[name], results[name], options))
    if len(runs) > 1:
        sections.append(comparison_section(list(results.values()), details))
    for section in details:
        for note in section.notes:
            say(f"{section.title}: {note}")

    names = [path.name for path in audits]
    for path, own in audits.items():
        name = path.name if names.count(path.name) == 1 else str(path)
        details += [replace(own[0], title=name), *(replace(s, title=f"{name}: {s.title}") for s in own[1:])]
    write_page(out, title, caveat_labels(results.values()), notes, sections + details)


def _is_stale(run: Run, root: Path | None) -> bool | None:
    from lightning_app.runs.staleness import is_stale  # it imports Lightning, which audits do without

    return is_stale(run, root)


def _read_study(folder: Path) -> Study:
    path = folder / STUDY_FILE
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        runs = {name: Run(folder / name) for name in content["runs"]}
        charts = [SeedChart(**chart) for chart in content.get("charts", [])]
        study = Study(str(content["title"]), [Table(**table) for table in content["tables"]], charts, runs)
    except (ValueError, KeyError, TypeError) as error:
        raise CommandError(
            f"{path} is damaged ({error}). Run `livefair ablate` again to rewrite it."
        ) from error
    if outside := [name for name in runs if Path(name).is_absolute() or ".." in Path(name).parts]:
        raise CommandError(f"{path} names a run outside its folder: {outside[0]!r}.")
    return study


def _other_seeds(runs: dict[str, Run]) -> set[str]:
    """The runs that repeat an earlier one with another seed."""
    recipes: list[dict] = []
    repeats = set()
    for name, run in runs.items():
        config = run.config
        differences = (changed_settings(config, earlier) for earlier in recipes)
        if any(
            [key for key in keys if not key.startswith("wandb.")] == ["seed_everything"]
            for keys in differences
        ):
            repeats.add(name)
        else:
            recipes.append(config)
    return repeats
