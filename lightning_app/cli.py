"""The command line. Each command's module is imported only when it runs, so `--help` is instant."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from lightning_app.runs.classes import load_plugins
from lightning_app.tracking.uploads import exit_after_uploads
from lightning_app.training.process import set_up_process

COMMANDS = {
    "demo": "generate synthetic data, then prepare, fit and test both models",
    "prepare": "turn a download or your own folder into training data",
    "fit": "train a model",
    "test": "print a run's metrics on its test sets",
    "evaluate": "compute metrics from any system's score file",
    "compare": "give the paired differences of two runs, audits or score files",
    "ablate": "run a study: protocols x variants x seeds",
    "report": "write one HTML page for runs, studies, audits or score files",
    "dashboard": "build the W&B workspace for loss-term ablations",
    "explain": "draw what a model attends to",
    "export": "turn a run into a self-contained model folder",
    "import": "make a model folder from another maker's network",
    "calibrate": "set a model's threshold for a target error rate",
    "audit": "measure a model's errors by group, in plain words and on one page",
    "predict": "decide whether faces are live",
    "verify": "decide whether two faces are the same person",
    "doctor": "check torch, the GPUs, data and weights",
}
TRAINING_COMMANDS = ("demo", "fit", "test", "ablate")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return the exit status."""
    argv = sys.argv[1:] if argv is None else list(argv)
    parser = argparse.ArgumentParser(
        prog="livefair",
        description="Train, evaluate and ship face anti-spoofing and fair face recognition models.",
        epilog="Run `livefair COMMAND --help` for a command's options. "
        "Any command takes --plugin FILE.py, which imports your own classes.",
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    command = parser.parse_args(argv[:1] or ["--help"]).command
    shared = argparse.ArgumentParser(f"livefair {command}", add_help=False, allow_abbrev=False)
    shared.add_argument("--plugin", type=Path, action="append", default=[], metavar="FILE.py")
    options, arguments = shared.parse_known_args(argv[1:])
    if command in TRAINING_COMMANDS:
        set_up_process()

    def run() -> int | None:
        load_plugins(options.plugin)
        return import_module(f"lightning_app.commands.{command}").main(arguments)

    return exit_after_uploads(run)
