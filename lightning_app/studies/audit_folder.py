"""Replacing an audit's folder whole, and never anything else."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from datamodules.atomic import atomic_folder
from lightning_app.errors import CommandError
from lightning_app.runs.folder import PAGE_FILE, RESULTS_FILE, Run

LITTER = (".DS_Store", "Thumbs.db")


@contextmanager
def replacing_audit(destination: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `destination` once the block has finished."""
    _check_replaceable(destination)
    with atomic_folder(destination) as draft:
        yield draft
        _check_replaceable(destination)  # again: an audit can take long


def _check_replaceable(path: Path) -> None:
    if not path.exists():
        return
    if not path.is_dir() or path.samefile(Path.cwd()):
        raise CommandError(f"{path} is a file or the current folder. Give --out a new folder.")
    run, ours = Run(path), set()
    if run.is_audit:
        ours = {path / RESULTS_FILE, path / PAGE_FILE, run.dev_scores.parent}
        ours |= set(map(run.test_scores, run.results.test_sets))
    if other := next((e for e in path.rglob("*") if e not in ours and e.name not in LITTER), None):
        raise CommandError(
            f"{path} holds {other.relative_to(path)}, which is no part of an audit. Give --out a new folder."
        )
