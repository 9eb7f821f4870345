"""Replacing a model folder whole, or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from datamodules.atomic import atomic_folder
from lightning_app.inference.model_folder import CARD_FILE, DESCRIPTION_FILE, FIXED_FILES, description_in
from modules.errors import ModelError


@contextmanager
def replacing(destination: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `destination` once the block has finished."""
    _check_replaceable(destination)
    with atomic_folder(destination) as draft:
        yield draft
        _check_replaceable(destination)  # again: an export can take long


def _check_replaceable(path: Path) -> None:
    if not path.exists():
        return
    if not path.is_dir() or path.samefile(Path.cwd()):
        raise ModelError(f"{path} is a file or the current folder. Give --out a new folder.")
    ours = (DESCRIPTION_FILE, CARD_FILE, *FIXED_FILES) if description_in(path) else ()
    for entry in sorted(path.iterdir()):
        if not entry.is_file() or entry.name not in (*ours, ".DS_Store", "Thumbs.db"):
            raise ModelError(
                f"{path} holds {entry.name}, which is no part of an export. Give --out a new folder."
            )
