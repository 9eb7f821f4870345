"""Command-line options that the commands on exported models share."""

import argparse

from lightning_app.terminal import say

NOT_ACCEPTED = 3  # the exit status under --strict; 1 and 2 are taken by errors


def add_runtime_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--runtime",
        choices=["cuda", "openvino", "torch", "onnxruntime"],
        help="default: the fastest that is installed",
    )
    parser.add_argument(
        "--precision", choices=["32", "16", "int8"], help="default: 16 where the hardware has it, else 32"
    )


def add_decision_options(parser: argparse.ArgumentParser, accepted: str) -> None:
    add_runtime_options(parser)
    parser.add_argument("--threshold", type=float, help="use this instead of the model's")
    parser.add_argument(
        "--strict", action="store_true", help=f"exit with status {NOT_ACCEPTED} unless {accepted}"
    )


def warn_if_synthetic(folder: object, training: dict) -> None:
    if training["synthetic"]:
        say(f"note: {folder} was trained on synthetic data. Its decisions on real faces mean nothing.")
