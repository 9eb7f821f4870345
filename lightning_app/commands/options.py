"""Command-line options that several commands share."""

import argparse
import math
from collections.abc import Mapping
from pathlib import Path

from lightning_app.errors import CommandError
from lightning_app.reports.terminal import say
from lightning_app.runs.folder import DEFAULT_RUNS

NOT_ACCEPTED = 3  # the exit status under --strict; 1 and 2 are taken by errors
KINDS = {"pad": "liveness", "verification": "recognition"}  # of score files


def command_parser(name: str, description: str, json: str = "", epilog: str = "") -> argparse.ArgumentParser:
    """`json` says what --json prints. An `epilog` lists options that are parsed elsewhere."""
    parser = argparse.ArgumentParser(f"livefair {name}", description=description, epilog=epilog)
    if epilog:
        parser.formatter_class, parser.allow_abbrev = argparse.RawDescriptionHelpFormatter, False
    if json:
        parser.add_argument("--json", action="store_true", help=f"print {json} as JSON")
    return parser


def finite_number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def task_name(kind: str | None, has_direction: bool) -> str | None:
    """What --kind and --higher_is say of a score file's task."""
    if has_direction and kind == "verification":
        raise CommandError("--higher_is is for anti-spoofing scores. For verification, negate distances.")
    return KINDS["pad"] if has_direction else KINDS.get(kind or "")


def add_run_options(parser: argparse.ArgumentParser, root: bool = False) -> None:
    parser.add_argument("--runs", type=Path, default=DEFAULT_RUNS, help="where runs are (default: runs)")
    if root:
        parser.add_argument("--root", type=Path, help="where the prepared data is now, if it has moved")


def add_runtime_options(parser: argparse.ArgumentParser) -> None:
    add, runtimes = parser.add_argument, ["cuda", "openvino", "torch", "onnxruntime"]
    add("--runtime", choices=runtimes, help="default: the fastest that is installed")
    add("--precision", choices=["32", "16", "int8"], help="default: 16 where the hardware has it, else 32")


def add_decision_options(parser: argparse.ArgumentParser, accepted: str, strict: bool) -> None:
    add_runtime_options(parser)
    parser.add_argument("--threshold", type=float, help="use this instead of the model's")
    meaning = f"exit with status {NOT_ACCEPTED} unless {accepted} (default: {'on' if strict else 'off'})"
    parser.add_argument("--strict", action=argparse.BooleanOptionalAction, default=strict, help=meaning)


def warn_if_synthetic(folder: object, training: Mapping[str, object]) -> None:
    if training["synthetic"]:
        say(f"note: {folder} was trained on synthetic data. Its decisions on real faces mean nothing.")
