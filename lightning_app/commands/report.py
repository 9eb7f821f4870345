"""`livefair report`: one self-contained HTML page for runs or a study."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from lightning_app.errors import CommandError
from lightning_app.runs import DEFAULT_RUNS, newest_with_siblings
from lightning_app.terminal import print_json

PAGE = "report.html"
MAX_POINTS = 5000


def main(argv: Sequence[str]) -> None:
    options = _parser().parse_intermixed_args(argv)
    if not 0 <= (options.tsne_points or 0) <= MAX_POINTS:
        raise CommandError(f"--tsne_points must lie between 0 and {MAX_POINTS}.")
    if options.faces and options.tsne_points == 0:
        raise CommandError("--faces draws faces on the t-SNE, which --tsne_points 0 leaves out.")
    folders = [_folder(name, options.runs) for name in options.names]
    if not folders:
        newest, *siblings = newest_with_siblings(options.runs)
        folders = [newest.folder, *(run.folder for run in siblings if run.tested)]
    out = options.out or (folders[0] if len(folders) == 1 else Path())
    out = out / PAGE if out.is_dir() else out
    if out.suffix.lower() not in (
        ".html",
        ".htm",
    ):  # so that a slip cannot replace a score file or a checkpoint
        raise CommandError(f"--out must be a folder that exists or an .html file, not {out}.")

    from lightning_app.reports.page import write_report

    write_report(folders, out, options.tsne_points, options.faces, options.root)
    if options.json:
        print_json({"report": str(out)})
    else:
        print(out)


def _folder(name: Path, runs: Path) -> Path:
    for folder in (name, runs / name):
        if folder.is_dir():
            return folder
    raise CommandError(f"{name} is not a folder. Name the folder of a run or of a study.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="livefair report",
        description="Write one HTML page for tested runs or a study. Without RUN: those that `test` takes.",
    )
    parser.add_argument("names", nargs="*", type=Path, metavar="RUN", help="a run's folder, or a study's")
    parser.add_argument(
        "--out", type=Path, help=f"the page (default: {PAGE} in a lone RUN's folder, else here)"
    )
    parser.add_argument("--runs", type=Path, default=DEFAULT_RUNS, help="where runs are (default: runs)")
    parser.add_argument("--root", type=Path, help="where the prepared data is, if it has moved")
    parser.add_argument("--faces", action="store_true", help="draw some faces on the t-SNE")
    parser.add_argument(
        "--tsne_points", type=int, metavar="N", help="images in each t-SNE; 0 leaves it out (default: 400)"
    )
    parser.add_argument("--json", action="store_true", help="print the page's path as JSON")
    return parser
