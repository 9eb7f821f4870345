"""`livefair evaluate`: metrics of any system's score file."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lightning_app.commands.options import finite_number
from lightning_app.errors import CommandError
from lightning_app.reports.terminal import print_json, say

NO_THRESHOLD = "HTER, APCER, BPCER and ACER need a threshold: pass --dev FILE or --threshold."


def main(argv: Sequence[str]) -> None:
    options = _parser().parse_args(argv)
    from lightning_app.reports.results import results_tables
    from lightning_app.reports.score_files import given_threshold, read_scores
    from lightning_app.reports.tables import print_tables
    from lightning_app.runs.records import Results
    from lightning_app.tasks import TASKS

    task = TASKS[options.task]
    own = {options.own_option: getattr(options, options.own_option)}
    threshold = given_threshold(options.threshold)
    if threshold and own.get("fmr") is not None:
        raise CommandError("--threshold and --fmr both set the threshold. Pass one of them.")
    table = read_scores(options.file, task.layout)
    dev = read_scores(options.dev, task.layout) if options.dev else None
    figures = task.measure(table, dev, threshold=threshold, **own)
    figures |= task.intervals(table, figures)
    if options.json:
        for warning in figures["warnings"]:
            say(f"warning: {warning}")
        print_json(figures)
    else:
        notes = [] if "threshold" in figures else [NO_THRESHOLD]
        print_tables(results_tables([Results(task.name, {options.file.name: figures}, notes=notes)]))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="livefair evaluate", description="Compute metrics, in percent, from any system's score file."
    )
    kinds = parser.add_subparsers(dest="kind", required=True)
    columns = "label (live or attack) and score; optionally attack, subject, group and dataset"
    pad = _add_kind(kinds, "pad", "anti-spoofing errors", columns)
    pad.set_defaults(task="liveness", own_option="higher_is")
    meaning = "what a high score means (default: live)"
    pad.add_argument("--higher_is", choices=["live", "attack"], default="live", help=meaning)
    columns = "label (1 same person, 0 not) and score; optionally group, group_b, fold, subject and subject_b"
    verification = _add_kind(kinds, "verification", "verification accuracy and fairness", columns)
    verification.set_defaults(task="recognition", own_option="fmr")
    verification.add_argument(
        "--fmr",
        type=finite_number,
        metavar="PERCENT",
        help="the shared threshold's FMR (default: the lowest of 0.1, 1 and 10 that the pairs can support)",
    )
    return parser


def _add_kind(kinds: Any, name: str, summary: str, columns: str) -> argparse.ArgumentParser:
    parser = kinds.add_parser(name, help=summary, description=f"Compute {summary} from a score file.")
    parser.add_argument("file", type=Path, metavar="FILE", help=f"a CSV file with the columns {columns}")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--dev", type=Path, metavar="FILE", help="other scores, which set the threshold")
    source.add_argument("--threshold", type=finite_number, help="a threshold that you have already chosen")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    return parser
