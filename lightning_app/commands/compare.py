"""`livefair compare`: paired differences of two runs, audits or score files."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lightning_app.commands.options import KINDS, add_run_options, command_parser, finite_number, task_name
from lightning_app.reports.terminal import print_json
from lightning_app.runs.folder import located


def main(argv: Sequence[str]) -> None:
    options = _parser().parse_args(argv)
    from lightning_app.reports.comparing import Side, compare
    from lightning_app.reports.comparison_tables import comparison_tables
    from lightning_app.reports.tables import print_tables
    from lightning_app.tasks import TASKS

    name = task_name(options.kind, any(options.higher_is))
    paths = [located(path, options.runs) for path in (options.a, options.b)]
    a, b = map(Side, paths, options.dev, options.threshold, options.higher_is)
    comparison = compare(a, b, TASKS[name] if name else None)
    if options.json:
        print_json(comparison._asdict())
    else:
        print_tables(comparison_tables(comparison))


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(
        "compare",
        "Give B's figures minus A's on the same samples, with paired 95% intervals by subject.",
        json="the differences",
    )
    for name in "ab":
        parser.add_argument(name, type=Path, metavar=name.upper(), help="a run, an audit or a score file")
    add_run_options(parser)
    files = parser.add_argument_group("for two score files")
    files.add_argument("--kind", choices=KINDS, help="default: as their labels and columns show")
    each: dict[str, Any] = {"nargs": 2, "default": [None, None], "metavar": ("OF_A", "OF_B")}
    source = files.add_mutually_exclusive_group()
    source.add_argument("--dev", type=Path, help="other scores, which set the thresholds", **each)
    source.add_argument("--threshold", type=finite_number, help="thresholds that you have chosen", **each)
    files.add_argument("--higher_is", choices=["live", "attack"], help="live or attack", **each)
    return parser
