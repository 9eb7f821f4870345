"""`explain`: draw what a trained model attends to in the user's faces."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from lightning_app.commands.options import add_run_options, command_parser
from lightning_app.errors import CommandError
from lightning_app.reports.terminal import print_json, say

FOLDER = "explanations"
MAX_INPUTS = 1000


def main(argv: list[str]) -> None:
    options = _parser().parse_intermixed_args(argv)
    from lightning_app.explanations.explaining import SUFFIX, explain
    from lightning_app.reports.tables import cell_text
    from lightning_app.runs.trained import TrainedRun

    trained = TrainedRun.find(options.run, options.runs)
    out = options.out or (trained.run.folder if trained.run else Path()) / FOLDER
    outcome = explain(trained, _files(options.inputs, SUFFIX), out)
    for result in outcome["inputs"]:
        if result["problem"]:
            say(cell_text(f"{result['input']}: {result['problem']}"))
    pictures = list(filter(None, [*(result["picture"] for result in outcome["inputs"]), outcome["mixed"]]))
    if options.json:
        print_json(outcome)
    elif pictures:
        print("\n".join(map(cell_text, pictures)))
    if not pictures:
        raise CommandError("No input held a readable face, so nothing was drawn.")


def _files(inputs: Sequence[Path], own_suffix: str) -> list[Path]:
    from datamodules.inputs import expanded

    files = [Path(str(one)) for one in expanded(inputs) if not str(one).endswith(own_suffix)]
    if not 0 < len(files) <= MAX_INPUTS:
        raise CommandError(f"Found {len(files):,} images and videos; `explain` takes 1 to {MAX_INPUTS:,}.")
    return list(dict.fromkeys(files))


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(
        "explain",
        "Draw LDCformer's Grad-CAM, LE and SE maps and mixed images, or PCT's attention.",
        json="each input's picture and score",
    )
    add = parser.add_argument
    add("run", type=Path, metavar="RUN", help="a run's folder, or a checkpoint")
    add("inputs", type=Path, nargs="+", metavar="INPUT", help="an image, a video or a folder of them")
    add("--out", type=Path, help=f"where the pictures go (default: {FOLDER}, in RUN)")
    add_run_options(parser)
    return parser
