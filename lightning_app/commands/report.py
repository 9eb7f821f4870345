"""`livefair report`: one self-contained HTML page for runs or a study."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from lightning_app.commands.options import add_run_options, command_parser
from lightning_app.errors import CommandError
from lightning_app.reports.terminal import print_json
from lightning_app.runs.folder import located, newest_with_siblings

PAGE = "report.html"
MAX_POINTS = 5000


def main(argv: Sequence[str]) -> None:
    options = _parser().parse_intermixed_args(argv)
    if not 0 <= (options.tsne_points or 0) <= MAX_POINTS:
        raise CommandError(f"--tsne_points must lie between 0 and {MAX_POINTS}.")
    if options.faces and options.tsne_points == 0:
        raise CommandError("--faces draws faces on the t-SNE, which --tsne_points 0 leaves out.")
    folders = [located(name, options.runs) for name in options.names]
    if missing := [folder for folder in folders if not folder.is_dir()]:
        raise CommandError(f"{missing[0]} is not a folder. Name the folder of a run or of a study.")
    if not folders:
        newest, *siblings = newest_with_siblings(options.runs)
        folders = [newest.folder, *(run.folder for run in siblings if run.tested)]
    out = options.out or (folders[0] if len(folders) == 1 else Path())
    out = out / PAGE if out.is_dir() else out
    if out.suffix.lower() not in (".html", ".htm"):  # a slip must not replace scores or a checkpoint
        raise CommandError(f"--out must be a folder that exists or an .html file, not {out}.")

    from lightning_app.reports.page import write_report

    write_report(folders, out, options.tsne_points, options.faces, options.root)
    if options.json:
        print_json({"report": str(out)})
    else:
        print(out)


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(
        "report",
        "Write one HTML page for tested runs or a study. Without RUN: those that `test` takes.",
        json="the page's path",
    )
    add = parser.add_argument
    add("names", nargs="*", type=Path, metavar="RUN", help="a run's folder, or a study's")
    add("--out", type=Path, help=f"the page (default: {PAGE} in a lone RUN's folder, else here)")
    add_run_options(parser, root=True)
    add("--faces", action="store_true", help="draw some faces on the t-SNE")
    add("--tsne_points", type=int, metavar="N", help="images in each t-SNE; 0 leaves it out (default: 400)")
    return parser
