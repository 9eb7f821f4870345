"""`calibrate`: set an exported model's threshold for a target error rate."""

import argparse
from dataclasses import replace
from pathlib import Path

from lightning_app.commands.options import add_runtime_options, command_parser
from lightning_app.reports.terminal import print_json

RATES = {
    "apcer": "attacks accepted, of the worst attack type",
    "bpcer": "live faces rejected",
    "fmr": "pairs of different people matched",
}


def main(argv: list[str]) -> None:
    options = _parser().parse_args(argv)
    from lightning_app.export.calibration import calibrate
    from lightning_app.export.model_card import error_tables
    from lightning_app.inference.model_folder import open_model
    from lightning_app.reports.tables import print_tables

    [rate] = [name for name in RATES if getattr(options, name) is not None]
    model = open_model(options.model)
    about, previous = model.about, model.about.threshold
    measurements = calibrate(
        model,
        options.prepared,
        rate,  # type: ignore[arg-type]
        getattr(options, rate),
        worst_group=options.worst_group,
        equalise=options.equalise,
        by=options.by,
        runtime=options.runtime,
        precision=options.precision,
    )
    if options.json:
        threshold = {"threshold": about.threshold, "threshold_source": about.threshold_source}
        print_json(threshold | {"previous_threshold": previous, "measurements": measurements})
    else:
        print_tables(error_tables(replace(about, measurements=measurements)))


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(
        "calibrate",
        "Set a model's threshold so that an error rate on your data stays within a target.",
        json="the threshold and its errors",
    )
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="an exported model; it is updated")
    add("prepared", type=Path, metavar="PREPARED", help="a prepared dataset of people it was not trained on")
    target = parser.add_mutually_exclusive_group(required=True)
    for rate, meaning in RATES.items():
        target.add_argument(f"--{rate}", type=float, metavar="PERCENT", help=meaning)
    add("--worst_group", action="store_true", help="meet the target in every group")
    add("--equalise", action="store_true", help="even out the groups' false match rates; with --fmr")
    add(
        "--by",
        nargs="+",
        default=[],
        metavar="COLUMN",
        help="the columns that give the groups (default: group)",
    )
    add_runtime_options(parser)
    return parser
