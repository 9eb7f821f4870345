"""`verify`: decide whether two images or videos show the same person."""

import argparse
from dataclasses import asdict
from pathlib import Path

from lightning_app.errors import CommandError
from lightning_app.inference.options import NOT_ACCEPTED, add_decision_options, warn_if_synthetic
from lightning_app.terminal import print_json


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    if options.enrolled and not options.liveness:
        raise CommandError("--enrolled says which input --liveness checks. Pass --liveness MODEL too.")
    from lightning_app.inference.api import LivenessModel, Outcome, RecognitionModel
    from lightning_app.inference.output import line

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
    parser = argparse.ArgumentParser(
        prog="livefair verify",
        description="Give a pair one outcome: match, no match, attack, no face, several faces or unreadable.",
    )
    parser.add_argument("model", type=Path, metavar="MODEL", help="an exported recognition model")
    parser.add_argument("a", metavar="A", help="an image or a video")
    parser.add_argument("b", metavar="B", help="another")
    parser.add_argument(
        "--liveness", type=Path, metavar="MODEL", help="an exported liveness model that both must pass"
    )
    parser.add_argument(
        "--enrolled", action="store_true", help="A is a trusted reference photo, so only B must be live"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_decision_options(parser, "the outcome is match")
    return parser
