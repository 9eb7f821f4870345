"""One writer to a folder at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from datamodules.errors import DataError


@contextmanager
def locked(folder: Path, command: str, file: str = ".lock") -> Iterator[None]:
    """Hold `folder`, which is made if need be. The system frees it however the process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / file).acquire(timeout=0)
    except Timeout:
        raise DataError(f"Another `{command}` is using {folder}. Stop it or let it finish.") from None
    with lock:
        yield
