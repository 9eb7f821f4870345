"""`ablate`: run a study's grid of protocols, variants and seeds, and print its table."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lightning_app.commands.options import add_run_options, command_parser
from lightning_app.errors import CommandError
from lightning_app.reports.terminal import print_json, say
from lightning_app.runs.config_files import PACKAGED, as_options, layers_of

if TYPE_CHECKING:
    from lightning_app.studies.plan import Plan

OTHER_OPTIONS = """\
`fit`'s options work too, after STUDY: --config, --data.X, --model.X, --trainer.X, --wandb.X. They apply
to every cell, under the study's own settings. Repeat a command to continue it.

packaged studies:
"""


def main(argv: list[str]) -> int:
    options, overrides = _parser().parse_known_args(argv)
    if min(options.devices_per_cell, options.cells_per_device) < 1:
        raise CommandError("--devices_per_cell and --cells_per_device must be 1 or more.")
    if options.root:
        overrides.append(f"--data.root={options.root}")
    if options.as_published:
        overrides.append("--as_published")

    from lightning_app.studies.definition import read_study

    study = read_study(options.study).narrowed(options.variants, options.protocols, options.seeds)
    name = f"{study.name}_as_published" if options.as_published else study.name
    folder = options.out or options.runs / name

    from lightning_app.studies.plan import plan_study

    plan = plan_study(study, layers_of(overrides), folder.resolve(), options.devices_per_cell)
    if options.dry_run:
        _show_plan(plan, options.json)
        return 0
    return _run(plan, options)


def _show_plan(plan: "Plan", as_json: bool) -> None:
    from lightning_app.reports.tables import Table, print_tables
    from lightning_app.studies.folder import agreed_facts

    agreed_facts(plan)
    cells = _described(plan)
    for cell in cells:
        cell["state"] = cell["state"].replace("failed", "no data")
    if as_json:
        print_json({"study": plan.study.name, "folder": str(plan.folder), "cells": cells})
    else:
        rows = [[cell["name"], cell["state"], " ".join(as_options(cell["settings"]))] for cell in cells]
        title = f"{plan.study.title}: {len(cells)} cells in {plan.folder}"
        print_tables([Table(title, ["Cell", "State", "Its own settings"], rows)])
    for problem in dict.fromkeys(plan.problems.values()):
        say(problem)


def _run(plan: "Plan", options: argparse.Namespace) -> int:
    from lightning_app.reports.tables import print_tables
    from lightning_app.studies.costs import study_costs
    from lightning_app.studies.differences import seed_charts
    from lightning_app.studies.folder import claimed, read_record, write_results
    from lightning_app.studies.rows import study_rows
    from lightning_app.studies.scheduler import device_slots, run_cells
    from lightning_app.studies.tables import run_table, study_tables
    from lightning_app.tracking.shareable import shareable
    from lightning_app.tracking.wandb_runs import log_study

    without_data = [cell for cell in plan.cells if plan.state(cell) == "failed"]
    if len(without_data) == len(plan.cells):
        raise CommandError("\n".join(dict.fromkeys(plan.problems.values())))
    for problem in dict.fromkeys(plan.problems[cell] for cell in without_data):
        folds = dict.fromkeys(
            cell.fold or cell.variant for cell in without_data if plan.problems[cell] == problem
        )
        say(f"Leaving out {', '.join(folds)}: {problem}")
    slots = device_slots(
        plan.shared["trainer"]["accelerator"], options.devices_per_cell, options.cells_per_device
    )
    with claimed(plan):
        ran = run_cells(plan, slots)
        rows = study_rows(plan)
        costs = study_costs(plan) if plan.study.costs else {}
        tables = study_tables(plan, rows, costs)
        write_results(plan, tables, run_table(plan, rows), seed_charts(plan, rows))
        if options.json:
            about = {"study": plan.study.name, "folder": str(plan.folder), "cells": _described(plan)}
            results = {"rows": [row.as_json() for row in rows], "costs": costs}
            print_json(about | results | {"tables": list(map(asdict, tables))})
        else:
            print_tables(tables)
        if ran and any(row.runs for row in rows):
            shared = study_tables(plan, study_rows(plan, shareable), costs)
            log_study(plan.folder, read_record(plan.folder)["wandb_id"], plan.shared, shared)
    say(f"The tables are in {plan.folder} (results.md, .csv, .tex). Next: livefair report {plan.folder}")
    if failed := [cell for cell in plan.cells if plan.state(cell) == "failed"]:
        raise CommandError(
            f"{len(failed)} of {len(plan.cells)} cells have no result, such as {failed[0].name}: "
            f"{plan.problems[failed[0]]}\nThe logs are in {plan.folder / 'cells'}. "
            "Repeat the command to try those cells again."
        )
    return 0


def _described(plan: "Plan") -> list[dict[str, Any]]:
    return [
        {
            "name": cell.name,
            "variant": cell.variant,
            "protocol": cell.fold,
            "seed": cell.seed,
            "settings": cell.settings,
            "run": str(cell.run.folder),
            "state": plan.state(cell),
            "problem": plan.problems.get(cell),
        }
        for cell in plan.cells
    ]


def _parser() -> argparse.ArgumentParser:
    names = sorted(
        (path.stem for path in (PACKAGED / "studies").glob("*.yaml")), key=lambda n: (n[:3], len(n), n)
    )
    parser = command_parser(
        "ablate",
        "Train and test every cell of a study, one per GPU, and print its table.",
        json="the cells and results",
        epilog=OTHER_OPTIONS + "\n".join(f"  {name}" for name in names),
    )
    add = parser.add_argument
    add("study", metavar="STUDY", help="a packaged study, or a YAML file")
    add("--root", type=Path, help="where the prepared data is (default: data)")
    add("--seeds", nargs="+", metavar="SEED", help="such as 0 1 2 (default: the study's, or 0)")
    add("--variants", nargs="+", metavar="NAME", help="only these variants")
    add("--protocols", "--data.protocol", nargs="+", metavar="NAME", help="these instead of the study's")
    add("--devices_per_cell", type=int, default=1, metavar="N", help="GPUs for each cell (default: 1)")
    add("--cells_per_device", type=int, default=1, metavar="N", help="cells that share them (default: 1)")
    add(
        "--as_published", action="store_true", help="select on the test set and score frames, as in the paper"
    )
    add_run_options(parser)
    add("--out", type=Path, help="the study's folder (default: its name, in --runs)")
    add("--dry_run", action="store_true", help="check the settings and the data, and list the cells")
    return parser
