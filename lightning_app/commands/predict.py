"""`predict`: decide whether the faces in images, videos and folders are live."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from datamodules.atomic import atomic_path
from lightning_app.commands.options import (
    NOT_ACCEPTED,
    add_decision_options,
    command_parser,
    warn_if_synthetic,
)
from lightning_app.errors import CommandError
from lightning_app.reports.terminal import progress_bar, say

if TYPE_CHECKING:
    from lightning_app.inference.results import Prediction


def main(argv: list[str]) -> int:
    options = _parser().parse_intermixed_args(argv)
    form = _format(options)
    from datamodules.inputs import expanded
    from lightning_app.commands.output import FORMATS
    from lightning_app.inference.api import LivenessModel, Outcome

    model = LivenessModel(
        options.model, runtime=options.runtime, precision=options.precision, threshold=options.threshold
    )
    warn_if_synthetic(options.model, model.about.training)
    inputs = list(expanded(options.inputs))
    predictions = model.predict_many(
        inputs,
        every_frame=options.every_frame,
        largest_face=options.largest_face,
        per_frame=options.per_frame,
    )
    counts: Counter[Outcome] = Counter()
    # On a terminal the results themselves show the progress.
    hidden = options.per_frame or (not options.out and sys.stdout.isatty())
    with nullcontext(lambda *_: None) if hidden else progress_bar("predict") as show_progress:

        def counted() -> Iterator["Prediction"]:
            for prediction in predictions:
                counts[prediction.outcome] += 1
                show_progress(counts.total(), len(inputs))
                yield prediction

        _write(FORMATS[form](counted()), options.out)
    totals = ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in Outcome if counts[outcome])
    say(f"{totals} (threshold {model.threshold:.6g}; {model.runtime})")
    if set(counts) <= {Outcome.UNREADABLE}:
        raise CommandError("No input could be read. Check the paths; each result gives its cause.")
    return NOT_ACCEPTED if options.strict and set(counts) != {Outcome.LIVE} else 0


def _format(options: argparse.Namespace) -> str:
    if options.out is None:
        return options.format or "text"
    form = options.out.suffix.lower().removeprefix(".")
    if form not in ("csv", "json") or options.format not in (None, form) or options.out.is_dir():
        raise CommandError(f"--out must name a .{options.format or 'csv or .json'} file, not {options.out}.")
    return form


def _write(pieces: Iterator[str], out: Path | None) -> None:
    if out is None:
        for piece in pieces:
            print(piece, end="", flush=True)
        return
    with atomic_path(out) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.writelines(pieces)


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(
        "predict", "Give each input one outcome: live, attack, retake, no face, several faces or unreadable."
    )
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="an exported liveness model")
    add("inputs", nargs="+", metavar="INPUT", help="images, videos and folders of them")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", dest="format", action="store_const", const="json", help="print JSON")
    form.add_argument("--csv", dest="format", action="store_const", const="csv", help="print CSV")
    add("--out", type=Path, metavar="FILE", help="write a .csv or .json file instead")
    add("--every_frame", action="store_true", help="score all of a video's frames, not evenly spaced ones")
    add("--per_frame", action="store_true", help="give a result for each frame scored")
    add("--largest_face", action="store_true", help="of several faces, score the largest")
    add_decision_options(parser, "every input is live", strict=False)
    return parser
