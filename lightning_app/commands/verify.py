"""`verify`: decide whether two images or videos show the same person."""

import argparse
from dataclasses import asdict
from pathlib import Path

from lightning_app.commands.options import (
    NOT_ACCEPTED,
    add_decision_options,
    command_parser,
    warn_if_synthetic,
)
from lightning_app.reports.terminal import print_json


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    from lightning_app.commands.output import line
    from lightning_app.inference.api import LivenessModel, Outcome, RecognitionModel

    how = {"runtime": options.runtime, "precision": options.precision}
    model = RecognitionModel(options.model, threshold=options.threshold, **how)
    warn_if_synthetic(options.model, model.about.training)
    gate = None
    if options.liveness:
        gate = LivenessModel(options.liveness, **how)
        warn_if_synthetic(options.liveness, gate.about.training)
    result = model.verify(options.a, options.b, liveness=gate, enrolled=options.enrolled)
    if options.json:
        print_json(asdict(result))
    else:
        detail = result.detail or f"threshold {result.threshold:.4f}"
        print(line(result.outcome, result.score, f"{result.a}  {result.b}", detail))
    if result.outcome is Outcome.UNREADABLE:
        return 1
    return NOT_ACCEPTED if options.strict and not result.accepted else 0


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(
        "verify",
        "Give a pair one outcome: match, no match, attack, retake, no face, several faces or unreadable.",
        json="the result",
    )
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="an exported recognition model")
    add("a", metavar="A", help="an image or a video")
    add("b", metavar="B", help="another")
    add("--liveness", type=Path, metavar="MODEL", help="an exported liveness model that both must pass")
    add(
        "--enrolled", action="store_true", help="A is a trusted reference, such as an ID: it need not be live"
    )
    add_decision_options(parser, "the outcome is match", strict=True)
    return parser
