"""Writes that leave either the old file or the whole new one."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(destination: Path) -> Iterator[Path]:
    """Yield a path beside `destination` that replaces it once the block has finished."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    temporary = destination.with_name(f".{destination.name}.{os.getpid()}.tmp")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(destination)
    except OSError as error:
        if error.filename in (None, str(temporary)):
            error.filename = str(destination)
        raise
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_folder(destination: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `destination` once the block has finished."""
    target = destination.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as scratch:
        draft, earlier = Path(scratch) / "new", Path(scratch) / "earlier"
        draft.mkdir()
        yield draft
        try:
            if target.exists():
                target.rename(earlier)
            draft.rename(target)
        finally:
            if earlier.exists() and not target.exists():
                earlier.rename(target)


def write_text(destination: Path, text: str) -> None:
    with atomic_path(destination) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(destination: Path, content: object) -> None:
    write_text(destination, json.dumps(content, indent=2, allow_nan=False) + "\n")
