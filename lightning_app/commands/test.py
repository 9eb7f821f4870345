"""`test`: score runs on their test sets and print the per-protocol table."""

import argparse
import json
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

from lightning_app.commands.options import add_run_options, command_parser
from lightning_app.errors import CommandError
from lightning_app.reports.terminal import print_json
from lightning_app.runs.classes import plugin_files
from lightning_app.runs.config_files import Layer, configs_among, layers_of, options_among
from lightning_app.runs.folder import Run, newest_with_siblings
from lightning_app.runs.records import Results

OTHER_OPTIONS = """\
LightningCLI's options work too, after the runs: --config, --data.X, --model.X, --trainer.X, and
--as_published. Results under other settings or another checkpoint go to a folder of their own.
"""


def main(argv: list[str]) -> None:
    # Runs come first; what follows the first option could be that option's value.
    first_option = next((place for place, word in enumerate(argv) if word.startswith("-")), len(argv))
    options, overrides = _parser().parse_known_args(argv[first_option:])
    names = [Path(name) for name in argv[:first_option]]
    while overrides and not overrides[0].startswith("-"):  # as in `test --json RUN`
        names.append(Path(overrides.pop(0)))
    layers, ckpt_path = layers_of(overrides), options.ckpt_path
    if ckpt_path and len(names) > 1:
        raise CommandError("--ckpt_path goes with one run at most.")
    if not names and ckpt_path not in (None, "best", "last"):
        names = [Path(ckpt_path)]
    kept: list[Results] = []
    if not names:
        newest, *siblings = newest_with_siblings(options.runs)
        names = [newest.folder]
        for run in siblings:
            if not layers and not ckpt_path and (current := _current_results(run)):
                kept.append(current)
            else:
                names.append(run.folder)

    from lightning_app.reports.results import mean_results, results_tables
    from lightning_app.reports.tables import print_tables
    from lightning_app.runs.trained import TrainedRun
    from lightning_app.training.scoring import score_run

    trained = [TrainedRun.find(name, options.runs, ckpt_path=ckpt_path) for name in names]
    scored: list[Results | None]
    if len(names) > 1 and _may_start_ranks(layers):
        scored = [_in_subprocess(name, options, overrides) for name in names]
    else:
        scored = [score_run(one, layers, options.runs) for one in trained]
    if None in scored:  # not the first rank
        return
    results = sorted([*filter(None, scored), *kept], key=lambda one: one.protocol)
    if options.json:
        print_json({"runs": list(map(asdict, results)), "mean": mean_results(results)})
    else:
        print_tables(results_tables(results))


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(
        "test",
        "Without RUN: the newest run, and the newest finished run of each other protocol\n"
        "with the same settings.",
        json="the metrics",
        epilog=OTHER_OPTIONS,
    )
    parser.usage = "livefair test [RUN ...] [options]"
    add_run_options(parser)
    parser.add_argument("--ckpt_path", help="a checkpoint file, `best` or `last`")
    return parser


def _current_results(run: Run) -> Results | None:
    """None if the run has to be scored, or scored again."""
    from lightning_app.runs.staleness import is_stale

    if not run.tested or (stale := is_stale(run)):
        return None
    unchecked = ["Its data could not be opened, so these are the saved figures."] if stale is None else []
    return replace(run.results, notes=[*run.results.notes, *unchecked])


def _may_start_ranks(layers: list[Layer]) -> bool:
    """Under torchrun and srun they are there already."""
    import torch

    from lightning_app.training.hardware import launcher_layout

    asked = bool(configs_among(layers)) or "trainer.devices" in options_among(layers)
    return not launcher_layout() and (asked or torch.cuda.device_count() > 1)


def _in_subprocess(name: Path, options: argparse.Namespace, overrides: list[str]) -> Results:
    """DDP starts the whole command line again for each rank, so each Trainer needs its own."""
    arguments = [
        str(name),
        f"--runs={options.runs}",
        *overrides,
        *(f"--plugin={file}" for file in plugin_files),
    ]
    if options.ckpt_path:
        arguments.append(f"--ckpt_path={options.ckpt_path}")
    command = [sys.executable, "-m", "lightning_app", "test", *arguments, "--json"]
    finished = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if finished.returncode:
        raise CommandError(f"Testing {name} failed.")
    return Results(**json.loads(finished.stdout)["runs"][0])
