"""`demo`: generate synthetic data, then run the real commands on it for both models."""

import argparse
import io
import shlex
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

from datamodules.atomic import write_text
from datamodules.sources.catalogue import SOURCES
from lightning_app.commands.options import command_parser
from lightning_app.errors import CommandError
from lightning_app.reports.terminal import say

CONFIGS = {"liveness": "fas_demo.yaml", "recognition": "fr_demo.yaml"}
LIVENESS_CROPS = ("--frames", 2, "--size", 96)
CLAIM_FILE = "livefair-demo.txt"
CLAIM = "`livefair demo` made this folder. Its faces are drawn, and its results are synthetic.\n"


def main(argv: list[str]) -> None:
    out = _parser().parse_args(argv).out
    _claim(out)
    _generate_and_prepare(out)
    runs = {task: out / "runs" / task for task in CONFIGS}
    models, samples = out / "models", out / "samples"
    for task, run in runs.items():
        placement = ("--resume", run, "--data.root", out / "data", "--wandb.mode", "disabled")
        _run("fit", "--config", CONFIGS[task], *placement)
        _run("test", run, "--trainer.devices", 1)
        if task == "liveness":
            _run("test", run, "--trainer.devices", 1, "--data.test", "[partial_attacks]")
        if not (models / task).exists():  # the user may have calibrated it since
            _run("export", run, "--out", models / task, quietly=True)
    report = out / "report.html"
    _run("report", *runs.values(), "--out", report, quietly=True)
    print("\nEvery number above is synthetic: it shows that the parts work, not how they do on real faces.")
    print("Try the exported models:")
    print(f"  {_typed('predict', models / 'liveness', samples / 'live.jpg', samples / 'attack.jpg')}")
    for other in ("person_a_2.jpg", "person_b.jpg"):
        print(f"  {_typed('verify', models / 'recognition', samples / 'person_a_1.jpg', samples / other)}")
    print(f"Report: {report}")


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(
        "demo",
        "Generate synthetic faces and attacks, then prepare, fit, test, export and report a "
        "small model of each kind. Nothing is downloaded or uploaded. A second run keeps finished work.",
    )
    parser.add_argument("--out", type=Path, default=Path("demo"), help="where all of it goes (default: demo)")
    return parser


def _claim(out: Path) -> None:
    """Work only in a new or empty folder, or in one that an earlier demo claimed."""
    if (out / CLAIM_FILE).is_file():
        return
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise CommandError(f"{out} exists and is not from `livefair demo`. Name a new folder with --out.")
    write_text(out / CLAIM_FILE, CLAIM)


def _generate_and_prepare(out: Path) -> None:
    from datamodules.demo.datasets import DATASETS, write_samples
    from datamodules.demo.writing import generate_once

    say(f"Generating synthetic videos and photos in {out}")
    generate_once(out / "samples", write_samples)
    for name, (reader, write) in DATASETS.items():
        source = out / "sources" / name
        generate_once(source, write)
        crops = LIVENESS_CROPS if SOURCES[reader].task == "liveness" else ()
        _run("prepare", reader, source, "--root", out / "data", "--name", name, *crops, quietly=True)


def _run(command: str, *arguments: object, quietly: bool = False) -> None:
    """Show a command as a user would type it, and run it in this process, so that imports are paid once."""
    say(f"$ {_typed(command, *arguments)}")
    with redirect_stdout(io.StringIO() if quietly else sys.stdout):
        import_module(f"{__package__}.{command}").main([str(argument) for argument in arguments])


def _typed(*words: object) -> str:
    return shlex.join(["livefair", *map(str, words)])
