"""Replacing a model folder whole, or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lightning_app.inference.model_folder import CARD_FILE, DESCRIPTION_FILE, FIXED_FILES, description_in
from modules.errors import ModelError


@contextmanager
def replacing(destination: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `destination` once the block has finished."""
    _check_replaceable(destination)
    target = destination.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as scratch:
        draft, earlier = Path(scratch) / "new", Path(scratch) / "earlier"
        draft.mkdir()
        yield draft
        _check_replaceable(destination)  # again: an export can take long
        try:
            if target.exists():
                target.rename(earlier)
            draft.rename(target)
        finally:
            if earlier.exists() and not target.exists():
                earlier.rename(target)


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
