"""Writes that leave either the old file or the whole new one."""

import json
import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

UNFINISHED_SUFFIX, LOCK_FILE = ".livefair-unfinished", "lock"
STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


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
    """Yield an empty folder that replaces `destination` once the block has finished.

    It lies in plain sight beside `destination`, since SIGKILL leaves it there. The next writer clears it.
    """
    from datamodules.locks import locked  # filelock is slow to import, and every command imports this file

    target = destination.resolve()
    scratch = target.with_name(target.name + UNFINISHED_SUFFIX)
    draft, earlier = scratch / "new", scratch / "earlier"

    def clear() -> None:
        if earlier.exists() and not target.exists():  # it was stopped between the two renames
            earlier.rename(target)
        for folder in filter(Path.exists, (draft, earlier)):
            shutil.rmtree(folder)

    with _unwinding_when_stopped(), locked(scratch, "livefair", LOCK_FILE):
        try:
            clear()
            draft.mkdir()
            yield draft
            if target.exists():
                target.rename(earlier)
            draft.rename(target)
        finally:
            clear()
            with suppress(OSError):  # another writer has come, or the system keeps an open file
                (scratch / LOCK_FILE).unlink()
                scratch.rmdir()


@contextmanager
def _unwinding_when_stopped() -> Iterator[None]:
    """Let `finally` blocks run on the signals that would end the process on the spot."""

    def stop(number: int, frame: object) -> None:
        raise SystemExit(128 + number)

    may_handle = threading.current_thread() is threading.main_thread()
    numbers = [number for number in STOP_SIGNALS if may_handle and signal.getsignal(number) is signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def write_text(destination: Path, text: str) -> None:
    with atomic_path(destination) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(destination: Path, content: object) -> None:
    write_text(destination, json.dumps(content, indent=2, allow_nan=False) + "\n")
