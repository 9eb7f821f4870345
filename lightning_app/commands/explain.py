"""`explain`: draw what a trained model attends to in the user's faces."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from lightning_app.errors import CommandError
from lightning_app.runs import DEFAULT_RUNS, Run
from lightning_app.terminal import print_json, say

FOLDER = "explanations"
MAX_INPUTS = 1000


def main(argv: list[str]) -> None:
    options = _parser().parse_intermixed_args(argv)
    run = next((Run(one) for one in (options.run, options.runs / options.run) if Run(one).exists), None)
    if run is None and not options.run.is_file():
        raise CommandError(f"{options.run} is neither a run's folder nor a checkpoint.")
    out = options.out or (run.folder if run else Path()) / FOLDER

    from lightning_app.checkpoints import load_checkpoint
    from lightning_app.explanations.explaining import SUFFIX, explain
    from lightning_app.reports.tables import cell_text

    inputs = _files(options.inputs, SUFFIX)
    outcome = explain(load_checkpoint(run.checkpoint if run else options.run), inputs, out)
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
    from lightning_app.inference.inputs import expanded

    files = [Path(str(one)) for one in expanded(inputs) if not str(one).endswith(own_suffix)]
    if not 0 < len(files) <= MAX_INPUTS:
        raise CommandError(f"Found {len(files):,} images and videos; `explain` takes 1 to {MAX_INPUTS:,}.")
    return list(dict.fromkeys(files))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="livefair explain",
        description="Draw LDCformer's Grad-CAM, LE and SE maps and mixed images, or PCT's attention.",
    )
    add = parser.add_argument
    add("run", type=Path, metavar="RUN", help="a run's folder, or a checkpoint")
    add("inputs", type=Path, nargs="+", metavar="INPUT", help="an image, a video or a folder of them")
    add("--out", type=Path, help=f"where the pictures go (default: {FOLDER}, in RUN)")
    add("--runs", type=Path, default=DEFAULT_RUNS, help="where runs are (default: runs)")
    add("--json", action="store_true", help="print each input's picture and score as JSON")
    return parser
