"""`import`: another maker's network becomes a model folder."""

import argparse
import math
import shlex
from dataclasses import asdict
from pathlib import Path

from datamodules.liveness_settings import LIVENESS_SETTINGS
from lightning_app.commands.options import command_parser
from lightning_app.errors import CommandError
from lightning_app.reports.terminal import print_json, say

MODELS = Path("models")


def main(argv: list[str]) -> None:
    options = _parser().parse_args(argv)
    _check_numbers(options)
    from lightning_app.export.import_options import GraphOptions
    from lightning_app.export.importing import Maker, import_model
    from lightning_app.export.model_card import origin_tables
    from lightning_app.export.sface import import_sface
    from lightning_app.reports.tables import print_tables

    source = Path(options.source)
    out = options.out or MODELS / source.stem
    graph = GraphOptions(**{name: getattr(options, name) for name in GraphOptions._fields})
    if options.source.lower() == "sface":
        if needless := graph.given + (["--licence"] if options.licence else []):
            raise CommandError(f"SFace's settings are known. Leave {needless[0]} out.")
        model = import_sface(options.file, out, options.detector)
    elif options.file:
        raise CommandError("--file goes with the name sface. Give any other file on its own.")
    else:
        model = import_model(
            source, out, Maker(source.name, options.licence), graph, options.detector or "mtcnn"
        )
    if options.json:
        print_json({"folder": str(out)} | asdict(model.about))
    else:
        print_tables(origin_tables(model.about))
    folder = shlex.quote(str(out))
    say(f"The {model.about.task} model is in {out}")
    say(f"Confirm its makers' figures on labelled data with `livefair audit {folder} PREPARED`.")
    if model.about.threshold is None:
        say(f"It has no threshold until `livefair calibrate {folder} PREPARED`.")
    else:
        say(f"Threshold: {model.about.threshold:.6g}. {model.about.threshold_source}")


def _check_numbers(options: argparse.Namespace) -> None:
    for name, values in (("mean", options.mean), ("std", options.std)):
        if values is not None and (len(values) not in (1, 3) or not all(map(math.isfinite, values))):
            raise CommandError(f"--{name} takes one number, or one for each of the three channels.")
    if options.std and min(options.std) <= 0:
        raise CommandError("--std must be above 0.")
    for name in ("size", "margin"):
        value, (_, lowest, highest, _) = getattr(options, name), LIVENESS_SETTINGS[name]
        if value is not None and not lowest <= value <= highest:
            raise CommandError(f"--{name} must be from {lowest} to {highest}.")


def _column_or_end(text: str) -> int | str:
    return int(text) if text.isdecimal() else text.lower()


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(
        "import",
        "Make a model folder from another maker's recogniser or liveness model.",
        json="the model's description",
    )
    add = parser.add_argument
    add("source", metavar="FILE_OR_NAME", help="an ONNX file, arcface_torch or AdaFace weights, or sface")
    add(
        "--out", type=Path, metavar="MODEL", help="a new folder, or a model to replace (default: models/NAME)"
    )
    add("--file", type=Path, help="with sface: its ONNX file, instead of a download")
    add("--licence", "--license", metavar="TEXT", help="of the weights, for the card (default: unknown)")
    add("--detector", choices=["mtcnn", "yunet"], help="default: yunet for sface, else mtcnn")
    add = parser.add_argument_group("what an ONNX graph does not show").add_argument
    add("--size", type=int, metavar="PIXELS", help="the input's side, if the graph leaves it open")
    add("--colour", "--color", type=str.lower, choices=["rgb", "bgr"], help="default: rgb")
    add(
        "--mean",
        type=float,
        nargs="+",
        help="taken from pixels of 0 to 255: one value, or three in its order",
    )
    add("--std", type=float, nargs="+", help="what they are then divided by")
    add("--output", metavar="NAME", help="which of several outputs to use")
    add("--live", type=_column_or_end, help="liveness: the live class, from 0; for a lone score, high or low")
    add("--margin", type=float, help=f"liveness: {LIVENESS_SETTINGS['margin'].meaning}")
    return parser
