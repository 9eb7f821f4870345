"""`export`: a run becomes a self-contained model folder."""

import argparse
from dataclasses import asdict
from pathlib import Path

from lightning_app.commands.options import add_run_options, command_parser
from lightning_app.reports.terminal import print_json, say


def main(argv: list[str]) -> None:
    options = _parser().parse_args(argv)
    from lightning_app.export.exporting import export
    from lightning_app.export.model_card import checks_table, error_tables
    from lightning_app.reports.tables import print_tables
    from lightning_app.runs.trained import TrainedRun

    trained = TrainedRun.find(options.run, options.runs, options.root)
    model = export(trained, options.out, int8=options.int8, detector=options.detector)
    if options.json:
        print_json({"folder": str(options.out)} | asdict(model.about))
    else:
        print_tables([checks_table(model.about), *error_tables(model.about)])
    say(f"The model is in {options.out}")


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(
        "export",
        "Write a run's network, crop, threshold and model card to one folder, and check it "
        "against the checkpoint. The run's prepared training data must be at hand.",
        json="the model's description",
    )
    add = parser.add_argument
    add("run", type=Path, metavar="RUN", help="a run's folder or name, or a checkpoint file")
    add("--out", type=Path, required=True, metavar="MODEL", help="a new folder, or an export to replace")
    add_run_options(parser, root=True)
    add(
        "--int8",
        type=Path,
        nargs="?",
        const=True,
        default=False,
        metavar="PREPARED",
        help="add an int8 network, with ranges from this prepared dataset or else the training data",
    )
    add(
        "--detector", choices=["mtcnn", "yunet"], help="for recognition models (default: the training data's)"
    )
    return parser
