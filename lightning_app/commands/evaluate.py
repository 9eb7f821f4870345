"""`livefair evaluate`: metrics of any system's score file."""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lightning_app.terminal import print_json, say

NO_THRESHOLD = "HTER, APCER, BPCER and ACER need a threshold: pass --dev FILE or --threshold."


def main(argv: Sequence[str]) -> None:
    options = _parser().parse_args(argv)
    from lightning_app.reports.results import results_tables
    from lightning_app.reports.tables import print_tables

    figures = _figures(options)
    if options.json:
        for warning in figures["warnings"]:
            say(f"warning: {warning}")
        print_json(figures)
        return
    notes = [] if "threshold" in figures else [NO_THRESHOLD]
    task = "liveness" if options.kind == "pad" else "recognition"
    print_tables(results_tables([{"task": task, "notes": notes, "test_sets": {options.file.name: figures}}]))


def _figures(options: argparse.Namespace) -> dict[str, Any]:
    from lightning_app.errors import CommandError
    from lightning_app.reports.score_files import read_scores
    from modules.metrics.intervals import pad_intervals, verification_intervals
    from modules.metrics.pad import pad_metrics
    from modules.metrics.score_table import PAD, VERIFICATION
    from modules.metrics.thresholds import Threshold
    from modules.metrics.verification import verification_metrics

    layout = PAD if options.kind == "pad" else VERIFICATION
    threshold = None if options.threshold is None else Threshold(options.threshold, "Given with --threshold.")
    if threshold and layout is VERIFICATION and options.fmr is not None:
        raise CommandError("--threshold and --fmr both set the threshold. Pass one of them.")
    table = read_scores(options.file, layout)
    dev = read_scores(options.dev, layout) if options.dev else None
    if layout is PAD:
        figures = pad_metrics(table, dev, threshold=threshold, higher_is=options.higher_is)
        return figures | pad_intervals(table, figures)
    figures = verification_metrics(table, dev, threshold=threshold, fmr=options.fmr)
    return figures | verification_intervals(table, figures)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="livefair evaluate", description="Compute metrics, in percent, from any system's score file."
    )
    kinds = parser.add_subparsers(dest="kind", required=True)
    pad = _add_kind(
        kinds,
        "pad",
        "anti-spoofing errors",
        "label (live or attack) and score; optionally attack, subject, group and dataset",
    )
    pad.add_argument(
        "--higher_is",
        choices=["live", "attack"],
        default="live",
        help="what a high score means (default: live)",
    )
    verification = _add_kind(
        kinds,
        "verification",
        "verification accuracy and fairness",
        "label (1 same person, 0 not) and score; optionally group, group_b, fold, subject and subject_b",
    )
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


def finite_number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value
