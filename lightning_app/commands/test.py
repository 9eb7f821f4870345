"""`test`: score runs on their test sets and print the per-protocol table."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from lightning_app.errors import CommandError
from lightning_app.runs import DEFAULT_RUNS, Run, newest_with_siblings, run_of_checkpoint
from lightning_app.terminal import print_json

OTHER_OPTIONS = """\
LightningCLI's options work too, after the runs: --config, --data.X, --model.X, --trainer.X, and
--as_published. Results under other settings or another checkpoint go to a folder of their own.
"""


def main(argv: list[str]) -> None:
    # Runs come first; what follows the first option could be that option's value.
    first_option = next((place for place, word in enumerate(argv) if word.startswith("-")), len(argv))
    options, overrides = _parser().parse_known_args(argv[first_option:])
    names = argv[:first_option]
    while overrides and not overrides[0].startswith("-"):  # as in `test --json RUN`
        names.append(overrides.pop(0))
    runs: list[Run | None] = [Run(_folder(name, options.runs)) for name in names]
    if options.ckpt_path and len(runs) > 1:
        raise CommandError("--ckpt_path goes with one run at most.")
    if not runs and options.ckpt_path and options.ckpt_path not in ("best", "last"):
        runs = [run_of_checkpoint(Path(options.ckpt_path))]
    kept: list[Run] = []
    if not runs:
        newest, *siblings = newest_with_siblings(options.runs)
        kept = [run for run in siblings if run.tested and not overrides and not options.ckpt_path]
        runs = [newest, *(run for run in siblings if run not in kept)]

    from lightning_app.reports.results import mean_results, results_tables
    from lightning_app.reports.tables import print_tables
    from lightning_app.testing import test_run, uses_several_devices

    results: list[dict[str, Any] | None]
    if len(runs) > 1 and uses_several_devices(overrides):
        extra = ["--ckpt_path", options.ckpt_path] if options.ckpt_path else []
        results = [_in_subprocess([str(run.folder), *extra, *overrides]) for run in runs if run]
    else:
        results = [test_run(run, options.ckpt_path, overrides, options.runs) for run in runs]
    if None in results:  # not the first rank
        return
    metrics = sorted(
        [*filter(None, results), *(run.metrics for run in kept)], key=lambda one: one["protocol"]
    )
    if options.json:
        print_json({"runs": metrics, "mean": mean_results(metrics)})
    else:
        print_tables(results_tables(metrics))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="livefair test",
        usage="livefair test [RUN ...] [options]",
        description="Without RUN: the newest run, and the newest finished run of each other protocol\n"
        "with the same settings.",
        epilog=OTHER_OPTIONS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--runs", type=Path, default=DEFAULT_RUNS, help="where runs are (default: runs)")
    parser.add_argument("--ckpt_path", help="a checkpoint file, `best` or `last`")
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")
    return parser


def _folder(name: str, runs: Path) -> Path:
    for folder in (Path(name), runs / name):
        if Run(folder).exists:
            return folder
    raise CommandError(f"{name} is not a run folder. For a checkpoint file, use --ckpt_path.")


def _in_subprocess(arguments: list[str]) -> dict[str, Any]:
    """DDP starts the whole command line again for each rank, so each Trainer needs its own."""
    command = [sys.executable, "-m", "lightning_app", "test", *arguments, "--json"]
    finished = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if finished.returncode:
        raise CommandError(f"Testing {arguments[0]} failed.")
    return json.loads(finished.stdout)["runs"][0]
