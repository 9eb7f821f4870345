"""`livefair report`: one self-contained HTML page for runs, studies, audits or score files."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from lightning_app.commands.options import KINDS, add_run_options, command_parser, finite_number, task_name
from lightning_app.errors import CommandError
from lightning_app.reports.terminal import print_json
from lightning_app.runs.folder import PAGE_FILE, located, newest_with_siblings

MAX_POINTS = 5000


def main(argv: Sequence[str]) -> None:
    options = _parser().parse_intermixed_args(argv)
    if not 0 <= (options.tsne_points or 0) <= MAX_POINTS:
        raise CommandError(f"--tsne_points must lie between 0 and {MAX_POINTS}.")
    if options.faces and options.tsne_points == 0:
        raise CommandError("--faces draws faces on the t-SNE, which --tsne_points 0 leaves out.")
    paths = [located(name, options.runs) for name in options.names]
    if missing := [path for path in paths if not path.exists()]:
        raise CommandError(f"{missing[0]} does not exist. Name a run, a study, an audit or a score file.")
    of_files = (options.kind, options.dev, options.threshold, options.higher_is)
    if any(value is not None for value in of_files) and not any(path.is_file() for path in paths):
        raise CommandError("--kind, --dev, --threshold and --higher_is are for score files.")
    if not paths:
        newest, *siblings = newest_with_siblings(options.runs)
        paths = [newest.folder, *(run.folder for run in siblings if run.tested)]
    out = options.out or (paths[0] if len(paths) == 1 and paths[0].is_dir() else Path())
    out = out / PAGE_FILE if out.is_dir() else out
    if out.suffix.lower() not in (".html", ".htm"):  # a slip must not replace scores or a checkpoint
        raise CommandError(f"--out must be a folder that exists or an .html file, not {out}.")

    from lightning_app.reports.page import write_report
    from lightning_app.reports.score_files import ScoreOptions
    from lightning_app.tasks import TASKS

    name = task_name(options.kind, options.higher_is is not None)
    said = ScoreOptions(TASKS[name] if name else None, options.dev, options.threshold, options.higher_is)
    write_report(paths, out, options.tsne_points, options.faces, options.root, said)
    if options.json:
        print_json({"report": str(out)})
    else:
        print(out)


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(
        "report",
        "Write one HTML page for runs, studies, audits or score files. Without RUN: those that `test` takes.",
        json="the page's path",
    )
    add = parser.add_argument
    add("names", nargs="*", type=Path, metavar="RUN", help="a run, a study, an audit or a score file")
    add("--out", type=Path, help=f"the page (default: {PAGE_FILE} in a lone RUN's folder, else here)")
    add_run_options(parser, root=True)
    add("--faces", action="store_true", help="draw some faces on the t-SNE")
    add("--tsne_points", type=int, metavar="N", help="images in each t-SNE; 0 leaves it out (default: 400)")
    files = parser.add_argument_group("for score files")
    files.add_argument("--kind", choices=KINDS, help="default: as the labels and columns show")
    source = files.add_mutually_exclusive_group()
    source.add_argument("--dev", type=Path, metavar="FILE", help="other scores, which set the threshold")
    source.add_argument("--threshold", type=finite_number, help="a threshold that you have chosen")
    files.add_argument("--higher_is", choices=["live", "attack"], help="what a high score means")
    return parser
