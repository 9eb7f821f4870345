"""`livefair audit`: a model's errors by group on prepared data, in plain words and on one page."""

import argparse
import shutil
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from lightning_app.commands.options import add_runtime_options, command_parser
from lightning_app.reports.tables import NOTE_WIDTH, cell_text
from lightning_app.reports.terminal import print_json
from lightning_app.runs.folder import PAGE_FILE

DEFAULT_AUDITS = Path("audits")


def main(argv: Sequence[str]) -> None:
    options = _parser().parse_args(argv)
    from lightning_app.inference.model_folder import open_model
    from lightning_app.reports.audit_sections import notices
    from lightning_app.studies.auditing import audit

    model = open_model(options.model)
    out = options.out or DEFAULT_AUDITS / f"{model.path.resolve().name}_on_{options.prepared.resolve().name}"
    results = audit(model, options.prepared, options.by, out, options.runtime, options.precision)
    assert results.audit
    if options.json:
        print_json(asdict(results) | {"report": str(out / PAGE_FILE)})
        return
    for sentences in (results.audit["findings"], notices(results)):
        print("".join(f"{_fitted(sentence)}\n" for sentence in sentences))
    print(f"The page, with curves and tables, is {out / PAGE_FILE}")


def _fitted(sentence: str) -> str:
    if not sys.stdout.isatty():
        return cell_text(sentence)
    width = min(shutil.get_terminal_size().columns, NOTE_WIDTH)
    return textwrap.fill(cell_text(sentence), width, subsequent_indent="  ")


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(
        "audit",
        "Measure a model's errors by group, and write score files, metrics.json and report.html.",
        json="the figures",
    )
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="an exported or imported model")
    add("prepared", type=Path, metavar="PREPARED", help="a prepared dataset of people it was not trained on")
    meaning = "the data's columns that name groups, taken alone and crossed (default: group)"
    add("--by", nargs="+", action="extend", default=[], metavar="COLUMN", help=meaning)
    add(
        "--out", type=Path, metavar="DIR", help="a new folder or an audit (default: audits/MODEL_on_PREPARED)"
    )
    add_runtime_options(parser)
    return parser
