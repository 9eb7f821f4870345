"""`export`: a run becomes a self-contained model folder."""

import argparse
from dataclasses import asdict
from pathlib import Path

from lightning_app.errors import CommandError
from lightning_app.runs import DEFAULT_RUNS, Run, run_of_checkpoint
from lightning_app.terminal import print_json, say


def main(argv: list[str]) -> None:
    options = _parser().parse_args(argv)
    run, checkpoint = _source(options.run, options.runs)
    from lightning_app.inference.exporting import export
    from lightning_app.inference.model_card import checks_table, error_tables
    from lightning_app.reports.tables import print_tables

    model = export(
        checkpoint, run, options.out, root=options.root, int8=options.int8, detector=options.detector
    )
    if options.json:
        print_json({"folder": str(options.out)} | asdict(model.about))
    else:
        print_tables([checks_table(model.about), *error_tables(model.about)])
    say(f"The model is in {options.out}")


def _source(name: str, runs: Path) -> tuple[Run | None, Path]:
    if Path(name).is_file():
        return run_of_checkpoint(Path(name)), Path(name)
    for run in (Run(Path(name)), Run(runs / name)):
        if run.exists:
            return run, run.checkpoint
    raise CommandError(f"{name} is neither a run folder nor a checkpoint. `livefair fit` makes one.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="livefair export",
        description="Write a run's network, crop, threshold and model card to one folder, and check it "
        "against the checkpoint. The run's prepared training data must be at hand.",
    )
    parser.add_argument("run", metavar="RUN", help="a run's folder or name, or a checkpoint file")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="MODEL", help="a new folder, or an export to replace"
    )
    parser.add_argument("--runs", type=Path, default=DEFAULT_RUNS, help="where runs are (default: runs)")
    parser.add_argument("--root", type=Path, help="where the run's prepared data is now, if it has moved")
    parser.add_argument(
        "--int8",
        type=Path,
        nargs="?",
        const=True,
        default=False,
        metavar="PREPARED",
        help="add an int8 network, with ranges from this prepared dataset or else the training data",
    )
    parser.add_argument(
        "--detector", choices=["mtcnn", "yunet"], help="for recognition models (default: the training data's)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    return parser
